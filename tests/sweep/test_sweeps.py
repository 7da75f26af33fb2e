import csv
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest
from helpers import QUICK, SSDC, error_of, installed, needs, ssdc, write_tree

from ssdc import api
from ssdc.compare.trials import Trial, pareto_front
from ssdc.sweep import results
from ssdc.sweep.trial import Runner

WORDS = (*QUICK, "train.epochs=1", "out=s")


def rows():
    path = Path("s/results.csv")
    return list(csv.DictReader(path.read_text(encoding="utf-8").splitlines())) if path.exists() else []


def test_a_grid_outlives_its_impossible_trials():
    result = ssdc("train", "-m", *WORDS, "network.backbone.stage1.filters=8,0", "seed=1,2", status=1)
    assert [(row["network.backbone.stage1.filters"], row["seed"], row["status"]) for row in rows()] == [
        ("8", "1", "ok"),
        ("8", "2", "ok"),
        ("0", "1", "failed"),
        ("0", "2", "failed"),
    ]
    assert all(Path(row["folder"], "best.safetensors").exists() == bool(row["map"]) for row in rows())
    assert "out-of-range" in rows()[2]["reason"]
    assert "2 of 4 trials failed" in result.stderr
    assert "To repeat it: ssdc train network=tiny" in result.stdout
    assert Path("s/results.png").exists()


@needs("optuna", "joblib")
def test_optuna_under_joblib():
    search = ("hydra/sweeper=optuna", "hydra/launcher=joblib", "hydra.sweeper.n_trials=4", "hydra.launcher.n_jobs=2")
    ssdc("train", "-m", *WORDS, *search, "train.lr=tag(log,interval(0.0003,0.01))")
    assert len({float(row["train.lr"]) for row in rows() if row["status"] == "ok"}) == 4


@needs("optuna")
def test_a_failure_is_not_a_score():
    ssdc(
        "train", "-m", *WORDS, "hydra/sweeper=optuna", "hydra.sweeper.n_trials=2", "train.lr=interval(-2,-1)", status=1
    )
    assert [(row["status"], row["map"]) for row in rows()] == [("failed", "")] * 2


@needs("optuna")
@pytest.mark.parametrize(("search", "key"), [("recipe", "train.lr"), ("network", "data_shape")])
def test_the_ready_searches(search, key):
    words = [word for word in WORDS if not word.startswith("data_shape")]
    ssdc("train", "-m", *words, f"search={search}", "hydra.sweeper.n_trials=2", "hydra.sweeper.sampler.seed=2")
    assert len({row[key] for row in rows() if row["status"] == "ok"}) == 2


@needs("submitit")
def test_submitit_runs_a_sweep():
    ssdc("train", "-m", *WORDS, "hydra/launcher=submitit_local", "seed=1,2")
    assert [row["status"] for row in rows()] == ["ok", "ok"]


@needs("submitit")
def test_the_job_script_for_slurm():
    for name in ("srun", "sbatch"):
        Path(name).write_text('#!/bin/sh\ncp "$1" submitted\nexit 1\n')
        Path(name).chmod(0o755)
    slurm = ("hydra/launcher=submitit_slurm", "hydra.launcher.partition=gpus", "hydra.launcher.cpus_per_task=8")
    ssdc(
        "train",
        "-m",
        *WORDS,
        *slurm,
        "seed=1,2,3",
        status=1,
        env=os.environ | {"PATH": f"{Path.cwd()}:{os.environ['PATH']}"},
    )
    script = Path("submitted").read_text()
    assert all(f"#SBATCH {line}" in script for line in ("--partition=gpus", "--cpus-per-task=8", "--array=0-2"))


@pytest.mark.skipif(not (installed("ray") and os.environ.get("SSDC_TEST_RAY")), reason="set SSDC_TEST_RAY=1 to run")
def test_ray_in_a_namespace_with_only_loopback():
    isolated = ["unshare", "--net", "--map-root-user", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    command = [*isolated, *SSDC, "train", "-m", *WORDS, "hydra/launcher=ray", "seed=1,2"]
    subprocess.run(command, check=True, timeout=300, env=os.environ | {"RAY_USAGE_STATS_ENABLED": "0"})
    assert [row["status"] for row in rows()] == ["ok", "ok"]


def test_a_killed_sweep_continues():
    process = subprocess.Popen([*SSDC, "train", "-m", *WORDS, "seed=1,2"])
    while not rows() and process.poll() is None:
        time.sleep(0.01)
    process.kill()
    (first,) = rows()
    written = Path(first["folder"], "log.txt").stat().st_mtime_ns
    ssdc("train", "-m", "resume=s")
    assert [row["status"] for row in rows()] == ["ok", "ok"]
    assert Path(first["folder"], "log.txt").stat().st_mtime_ns == written
    assert error_of(api.sweep, *WORDS, "train.epochs=3", "seed=1,2").code == "exists"


@pytest.mark.skipif(sys.platform != "linux", reason="finds a child through /proc")
def test_a_trial_killed_for_memory_is_recorded():
    process = subprocess.Popen([*SSDC, "train", "-m", *WORDS, "seed=1,2"])
    while not (
        Path("s").is_dir() and (children := Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text())
    ):
        time.sleep(0.01)
    os.kill(int(children), 9)
    assert process.wait(100) == 1
    assert [(row["status"], "memory" in row["reason"]) for row in rows()] == [("failed", True), ("ok", False)]


def test_inspect_compares_in_one_table_and_leaves_nothing():
    printed = ssdc("inspect", "-m", "network=tiny,mobilenet,nosuch", "data_shape=[128,160]", "--json", status=1).stdout
    assert [(trial["swept"], trial["figures"].get("anchors")) for trial in json.loads(printed)] == [
        ({"network": "tiny"}, 1680),
        ({"network": "mobilenet"}, 496),
        ({"network": "nosuch"}, None),
    ]
    assert not list(Path().iterdir())


def test_compile_sweeps():
    ssdc("compile", "-m", "network=tiny", "num_classes=1,2", "out=s")
    assert len(list(Path("s").glob("*/deploy-symbol.json"))) == 2


def test_a_mistake_that_all_trials_share_is_reported_once():
    assert error_of(api.sweep, *WORDS, "train.lrr=1,2").code == "unknown-key"
    assert not Path("s").exists()


@pytest.mark.skipif(installed("ray"), reason="needs a plugin that is missing")
def test_a_missing_plugin_gives_its_install_command():
    assert 'pip install ".[ray]"' in error_of(api.sweep, *WORDS, "hydra/launcher=ray").help


def test_only_formulas_are_escaped(tmp_path):
    results.record(Trial(str(tmp_path / "s/0"), {"a": "=1+1", "b": "-1", "c": "é"}, "ok"), tmp_path / "s")
    assert Path("s/results.csv").read_bytes().startswith("a,b,c,map,status,folder,reason\r\n'=1+1,-1,é,".encode())


def test_trials_side_by_side_hold_different_gpus(tmp_path):
    runner = Runner("train", [], {}, tmp_path, 2, ["gpu:0", "gpu:1"])
    with runner.share() as first, runner.share() as second:
        assert (first["device"], second["device"]) == ("gpu:0", "gpu:1")


def test_the_pareto_front():
    trials = [
        Trial("", {}, "ok", figures={"map": score, "macs": macs})
        for score, macs in [(0.9, 5), (0.7, 1), (0.6, 2), (0.8, 9)]
    ]
    assert pareto_front(trials) == [trials[1], trials[0]]


@pytest.mark.parametrize("damage", [('"ok"', '"ok'), ("status", "state"), ("0.5", '"0.5"'), ("macs", "cost")])
def test_a_damaged_record_is_named(tmp_path, damage):
    trial, record = (
        Trial(str(tmp_path / "s/0"), {"a": "1"}, "ok", figures={"map": 0.5, "macs": 9}),
        Path("s/0/trial.json"),
    )
    results.record(trial, tmp_path / "s")
    assert results.read_all(tmp_path / "s") == [trial]
    record.write_text(record.read_text().replace(*damage))
    assert error_of(results.read_all, Path("s")).where == str(record)


def test_a_sweep_that_is_saved_wrongly_is_not_resumed():
    saved = {"command": "train", "fixed": {}, "config_dir": "", "config": "", "words": None}
    assert error_of(api.sweep, f"resume={write_tree('s', {'sweep.json': json.dumps(saved)})}").code == "no-run"
