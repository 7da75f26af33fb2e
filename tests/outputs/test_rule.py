"""Nothing of the user's is replaced unasked, and nothing old goes before its replacement is whole."""

import errno
import json
import shutil
from pathlib import Path

import pytest
from helpers import QUICK, RELEASED, error_of, needs, write_tree, write_video

from ssdc import api, files, outputs, runs
from ssdc.model import file
from ssdc.train.loop import Trainer

MODEL, IMAGE = RELEASED / "run/best.safetensors", RELEASED / "shapes.png"
TRAIN = (*QUICK, "train.epochs=1")
THEIRS = b"the user's own"


def contents(folder):
    """All but ssdc's hidden files."""
    names = [name for name in outputs.files_under(Path(folder)) if not str(name).startswith(".")]
    return {str(name): Path(folder, name).read_bytes() for name in names}


def detect(source, **options):
    return lambda *words: list(api.detect(MODEL, [source], *words, **options))


def draw_video(*words):
    return detect(write_video("v.mp4"), draw="o")(*words)


def draw_bitmap(*words):
    return detect(write_tree("in", {"a.bmp": (40, 30)}), draw="o")(*words)


def import_symbol(*words):
    symbol = api.compile("network=tiny").save() / "deploy-symbol.json"
    return api.import_model(symbol, None, "data_shape=128", "out=o", *words)


def train(*words):
    return api.train(*TRAIN, "out=o", *words)


def sweep(*words):
    return api.sweep("network=tiny", "num_classes=1,2", "out=o", *words, command="compile")


REPEATABLE = [
    ("shapes.png", detect(IMAGE, draw="o")),
    ("a.bmp", draw_bitmap),
    ("v.mp4", draw_video),
    ("detections.json", detect(IMAGE, save="o")),
    ("detections.txt", detect(IMAGE, save="o", format="ilsvrc")),
    ("comp4_det_test_disc.txt", detect(IMAGE, save="o", format="voc")),
    ("samples.jpg", lambda *words: api.evaluate(MODEL, *words, save="o")),
    ("preview.jpg", lambda *words: api.preview_data(*QUICK, *words, out="o", images=2)),
    ("a.svg", lambda *words: api.inspect("network=tiny", *words).plot_anchors("o/a.svg")),
    ("g.png", lambda *words: api.inspect("network=tiny", *words).plot_graph("o/g.png")),
    pytest.param("m.onnx", lambda *words: api.export(MODEL, *words, out="o/m.onnx"), marks=needs("onnx")),
    ("m-info.json", lambda *words: api.export(MODEL, *words, to="mxnet", out="o/m")),
    ("anchors.npy", lambda *words: api.compile("network=tiny", "out=o", *words).save()),
]


def assert_replaces_only_when_asked(name, command):
    write_tree("o", {name: THEIRS, "notes.txt": THEIRS})
    error = error_of(command)
    assert (error.code, error.where) == ("exists", f"o/{name}")
    assert "overwrite=true" in error.help
    assert contents("o") == {name: THEIRS, "notes.txt": THEIRS}
    command("overwrite=true")
    assert contents("o")[name] != THEIRS == contents("o")["notes.txt"]


@pytest.mark.parametrize(("name", "command"), REPEATABLE)
def test_a_command_replaces_its_own_output_and_the_users_only_when_asked(name, command):
    assert_replaces_only_when_asked(name, command)
    command()
    edited = Path("o", name).read_bytes() + b" "
    Path("o", name).write_bytes(edited)
    assert error_of(command).code == "exists"
    assert Path("o", name).read_bytes() == edited


@pytest.mark.parametrize(
    ("name", "command"), [("curves.png", train), ("network.yaml", import_symbol), ("results.csv", sweep)]
)
def test_a_run_replaces_the_users_file_only_when_asked(name, command):
    assert_replaces_only_when_asked(name, command)


@pytest.mark.parametrize(("name", "command"), [("config.yaml", train), ("sweep.json", sweep), ("multirun.yaml", sweep)])
def test_a_file_is_not_taken_for_a_run_by_its_name(name, command):
    write_tree("o", {name: "[]"})
    assert error_of(command).where == f"o/{name}"


def test_different_output_of_ssdcs_own_is_replaced_wherever_its_folder_has_moved():
    detect(IMAGE, save="a")()
    before = contents(Path("a").rename("b"))
    detect(IMAGE, save="b", threshold=0.1)()
    assert contents("b") != before


def test_a_link_or_a_folder_in_the_way_is_kept():
    write_tree("o", {"detections.txt/a": THEIRS})
    Path("o/detections.json").symlink_to("nowhere")
    assert error_of(detect(IMAGE, save="o")).code == "exists"
    assert error_of(detect(IMAGE, save="o", format="ilsvrc"), "overwrite=true").code == "exists"


def test_a_drawing_never_replaces_its_source():
    source = write_tree("o", {"a.png": (40, 30)})
    assert "being read" in error_of(detect(source, draw="o"), "overwrite=true").message


def test_files_that_belong_together_are_replaced_together(monkeypatch):
    api.export(MODEL, to="mxnet", out="o/m")
    before, write = contents("o"), Path.write_bytes

    def short_of_room(path, content):
        if path.suffix == ".params":
            raise OSError(errno.ENOSPC, "No space left on device")
        write(path, content)

    monkeypatch.setattr(Path, "write_bytes", short_of_room)
    error = error_of(api.export, MODEL, "detect.nms_threshold=0.1", to="mxnet", out="o/m")
    assert (error.code, error.where) == ("write", "o/m-0000.params")
    assert contents("o") == before
    assert not list(Path("o").glob(f"{files.SCRATCH}*"))


def test_converting_again_leaves_nothing_stale_and_keeps_the_users_files():
    api.convert_data(*QUICK[1:], to="voc", out="o")
    write_tree("o", {"notes.txt": THEIRS})
    assert "overwrite=true" in error_of(api.convert_data, *QUICK[1:], to="coco", out="o").help
    assert error_of(api.convert_data, "dataset.root=o", "overwrite=true", to="coco", out="o").code == "exists"
    api.convert_data(*QUICK[1:], "overwrite=true", to="coco", out="o")
    assert contents("o") == contents(api.convert_data(*QUICK[1:], to="coco", out="fresh")) | {"notes.txt": THEIRS}


def stop_in_epoch(monkeypatch, stop, how):
    train_epoch = Trainer.train_epoch

    def stopping(trainer, epoch):
        if epoch == stop:
            raise how
        return train_epoch(trainer, epoch)

    monkeypatch.setattr(Trainer, "train_epoch", stopping)


@pytest.mark.parametrize("epoch", [1, 2])
def test_a_run_stays_whole_until_its_replacement_has_finished(monkeypatch, epoch):
    before = contents(shutil.copytree(RELEASED / "run", "o"))
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        stop_in_epoch(patch, epoch, KeyboardInterrupt)
        api.train("init=o/best.safetensors", *QUICK[1:], "out=o", "overwrite=true")
    assert contents("o") == before
    run = api.train("resume=o")
    assert (run.folder, len(run.history)) == (Path("o"), 2)
    assert file.load_progress(Path("o/last.safetensors")).history == run.history
    assert contents("o").keys() == set(runs.TRAINING_FILES) - {runs.EVENTS}
    assert not Path("o", runs.REPLACEMENT).exists()


def test_a_replacement_that_comes_to_nothing_leaves_the_old_run_to_resume(monkeypatch):
    shutil.copytree(RELEASED / "run", "o")
    with monkeypatch.context() as patch:
        stop_in_epoch(patch, 1, MemoryError)
        assert error_of(train, "overwrite=true").code == "out-of-memory"
    assert len(api.train("resume=o").history) == 40


@pytest.mark.parametrize("words", [(*TRAIN, "out=o"), ("resume=o",)], ids=["new", "resumed"])
def test_of_two_runs_that_race_for_a_folder_the_later_is_refused(monkeypatch, words):
    if "resume=o" in words:
        shutil.copytree(RELEASED / "run", "o")
    start_trainer, finished = Trainer.__init__, {}

    def let_the_other_finish(trainer, start):
        monkeypatch.setattr(Trainer, "__init__", start_trainer)
        finished.update(contents(api.train(*words).folder))
        start_trainer(trainer, start)

    monkeypatch.setattr(Trainer, "__init__", let_the_other_finish)
    assert error_of(api.train, *words).code == "exists"
    assert contents("o") == finished


def test_resuming_replaces_a_released_runs_pictures_and_not_the_users():
    write_tree(shutil.copytree(RELEASED / "run", "o"), {"curves.png": "drawn by 0.1.0, which kept no ledger"})
    api.export("o/best.safetensors", to="mxnet")
    api.train("resume=o")
    Path("o/samples.jpg").write_bytes(THEIRS)
    assert error_of(api.train, "resume=o").where == "o/samples.jpg"
    api.train("resume=o", "overwrite=true")
    assert Path("o/samples.jpg").read_bytes() != THEIRS


def test_a_sweep_stays_whole_until_its_replacement_has_results():
    def run(*words):
        return api.sweep("network=tiny", "out=o", *words, command="compile")

    (old,) = run("num_classes=choice(1)").trials
    notes = write_tree(old.folder, {"notes.txt": THEIRS}) / "notes.txt"
    before = contents("o")
    assert run("num_classes=choice(0)", "overwrite=true").failed
    assert contents("o") == before
    (new,) = run("num_classes=choice(2)", "overwrite=true").trials
    assert Path(new.folder).parent == Path("o").absolute()
    assert new.folder in Path("o/results.csv").read_text()
    assert "num_classes=choice(2)" in json.loads(Path("o/sweep.json").read_text())["words"]
    assert list(notes.parent.iterdir()) == [notes]
