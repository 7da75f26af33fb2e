import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from helpers import RELEASED, error_of
from typer.testing import CliRunner

from ssdc import api
from ssdc.cli.commands import app
from ssdc.cli.terminal import out
from ssdc.data.seen import Seen
from ssdc.model import file


def copy_run(name, changes, scores):
    folder = Path(shutil.copytree(RELEASED / "run", name))
    config = (folder / "config.yaml").read_text()
    (folder / "config.yaml").write_text(config.replace(*changes) if changes else config)
    lines = [{"epoch": epoch, "seconds": 10 * epoch, "loss": 1, "map": value} for epoch, value in enumerate(scores, 1)]
    (folder / "metrics.jsonl").write_text("".join(f"{json.dumps(line)}\n" for line in lines))


def test_a_folder_of_runs_shows_what_differs_the_best_first():
    copy_run("runs/[red]a", None, [0.5, 0.4])
    copy_run("runs/$b$", ("gamma: 0.1", "gamma: 0.5"), [0.1, 0.2, 0.7])
    copy_run("runs/just begun", None, [])
    with out.capture() as printed:
        assert CliRunner().invoke(app, ["compare", "runs", "runs/[red]a/best.safetensors"]).exit_code == 0
    rows = [line.split() for line in printed.get().splitlines()]
    assert rows[0] == ["Run", "train.gamma", "mAP", "MACs", "Params", "Seconds"]
    assert [(*row[:3], row[-1]) for row in rows[2:4]] == [
        ("runs/$b$", "0.5", "0.700", "30"),
        ("runs/[red]a", "0.1", "0.500", "20"),
    ]
    assert rows[4][:3] == ["runs/just", "begun", "0.1"]
    assert Path("compare.png").exists()


def test_the_figures_are_those_of_the_run(trained):
    (row,) = api.compare(trained.folder).to_json()
    own = {key: value for key, value in trained.to_json().items() if key != "model"}
    assert row == {"run": str(trained.folder), "settings": {}, **own}


def test_runs_that_were_scored_on_different_images_get_a_warning(trained, caplog):
    model = file.load(trained.best)
    for name, validated in (("a", b"images"), ("b", b"images"), ("c", b"others")):
        shutil.copytree(trained.folder, name)
        file.save(replace(model, past=Seen(validated=frozenset([validated]))), Path(name, "last.safetensors"))
    api.compare("a", "b")
    assert "different images" not in caplog.text
    api.compare("a", "c")
    assert "different images" in caplog.text


@pytest.mark.parametrize("line", ["{", "[]", '{"epoch": 1}', '{"epoch": 1, "seconds": "1", "loss": 1}'])
def test_what_is_no_run_is_named(line):
    copy_run("a", None, [])
    Path("a/metrics.jsonl").write_text(line)
    assert error_of(api.compare, "a").where == "a/metrics.jsonl"
    assert error_of(api.compare, "a", "nowhere").where == "nowhere"
