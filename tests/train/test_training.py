import errno
import json
import shutil
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from helpers import (
    BACKENDS,
    QUICK,
    RELEASED,
    SSDC,
    assert_close,
    error_of,
    needs,
    settings_of,
    ssdc,
)
from safetensors.numpy import load_file

from ssdc import api
from ssdc.config.settings import SettledTrain
from ssdc.model import file
from ssdc.train.loop import Trainer
from ssdc.train.schedule import rate_at


def losses(run):
    return [line["loss"] for line in run.history]


def logged(folder):
    path = Path(folder, "metrics.jsonl")
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def interrupted(words, how):
    hear_ctrl_c = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a shell's background jobs ignore it
    command = [*SSDC, "train", *words, "out=broken"]
    process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=hear_ctrl_c)
    while not logged("broken") and process.poll() is None:
        time.sleep(0.005)
    process.send_signal(how)
    assert "Traceback" not in process.communicate()[1]
    return process.returncode


def test_a_run_learns_and_writes_its_files(trained):
    assert trained.map > 0.6
    assert [line["epoch"] for line in logged(trained.folder)] == [1, 2, 3, 4, 5]
    pictures = {"curves.png", "precision_recall.png", "confusion.png", "samples.jpg"}
    assert {path.name for path in trained.folder.iterdir()} >= {"config.yaml", "last.safetensors", *pictures}
    assert api.evaluate(trained.best).map == trained.map


@pytest.mark.parametrize("name", BACKENDS)
def test_a_model_scores_the_same_on_each_backend(trained, name):
    assert api.evaluate(trained.best, f"backend={name}").map == pytest.approx(trained.map, abs=0.002)


@pytest.mark.parametrize("name", BACKENDS)
def test_runs_repeat_whatever_the_worker_count(name):
    assert losses(api.train(*QUICK, f"backend={name}", "train.workers=0")) == losses(
        api.train(*QUICK, f"backend={name}", "train.workers=2")
    )


@pytest.mark.parametrize("name", BACKENDS)
@pytest.mark.parametrize(("how", "status"), [(signal.SIGKILL, -9), (signal.SIGINT, 130)])
def test_a_stopped_run_resumes_to_the_very_same_weights(name, how, status):
    words = (*QUICK, f"backend={name}", "train.epochs=5", "dataset.train_images=96", "train.freeze=stage1")
    words += ("train.optimizer=muon", "train.average=0.2", "augment.mosaic.prob=0.5", "augment.quarter_turns=true")
    assert interrupted(words, how) == status
    assert len(logged("broken")) < 5
    ssdc("train", "resume=broken")
    ssdc("train", *words, "out=whole")
    resumed, whole = (load_file(f"{folder}/last.safetensors") for folder in ("broken", "whole"))
    assert {key: value.tobytes() for key, value in resumed.items()} == {
        key: value.tobytes() for key, value in whole.items()
    }
    assert [line["loss"] for line in logged("broken")] == [line["loss"] for line in logged("whole")]


@needs("mxnet", "torch")
def test_a_run_resumes_on_the_other_backend():
    words = (*QUICK, "train.schedule=step", "train.precision=float32", "backend=mxnet")
    api.train(*words, "train.epochs=1", "out=a")
    assert losses(api.train("resume=a", "backend=torch", "train.epochs=2")) == pytest.approx(
        losses(api.train(*words)), rel=0.01
    )


def test_resuming_before_the_first_epoch_and_after_the_last():
    first = api.train(*QUICK, "out=a")
    assert api.train(*QUICK, "out=a", "resume=a").history == first.history
    Path("a/last.safetensors").unlink()
    assert losses(api.train("resume=a")) == losses(first)
    assert error_of(api.train, "resume=a", "data_shape=96").code == "conflict"
    assert error_of(api.train, *QUICK, "out=a").code == "exists"


@pytest.mark.parametrize("word", ["train.epochs=null", "~train.epochs", "train.lr=null", "train.eval_every=null"])
def test_unsetting_a_value_on_resuming_keeps_the_runs_own(word):
    shutil.copytree(RELEASED / "run", "a")
    settings = file.load(api.train("resume=a", word).folder / "last.safetensors").settings
    assert (settings.train.epochs, settings.train.lr, settings.train.eval_every) == (40, 0.02, 13)


def test_a_full_disk_leaves_the_last_good_checkpoint(monkeypatch):
    api.train(*QUICK, "train.epochs=1", "out=a")
    before, write = Path("a/last.safetensors").read_bytes(), Path.write_bytes

    def short_of_room(path, content):
        write(path, content[:100_000])
        if len(content) > 100_000:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", short_of_room)
    assert error_of(api.train, "resume=a", "train.epochs=2").exit_status == 1
    assert Path("a/last.safetensors").read_bytes() == before
    assert not list(Path("a").glob(".part*"))


def test_a_loss_that_is_not_finite_names_the_images():
    error = error_of(
        api.train, *QUICK, "train.optimizer=sgd", "train.lr=1e30", "train.warmup=0", "train.freeze_statistics=true"
    )
    assert (error.code, error.exit_status, error.note.count(".png")) == ("diverged", 1, 8)


def test_running_out_of_memory_names_a_batch_size(monkeypatch):
    def exhausted(*_):
        raise MemoryError

    monkeypatch.setattr(Trainer, "train_epoch", exhausted)
    assert "train.batch_size=4" in error_of(api.train, *QUICK).help


@pytest.mark.parametrize("name", BACKENDS)
def test_frozen_layers_stay_bit_identical(trained, name):
    tuned = api.train(
        f"init={trained.best}", *QUICK[1:], "data_shape=96", f"backend={name}", "train.freeze=stage1|stage3_2"
    )
    before, after = load_file(trained.best), load_file(tuned.best)
    assert {key for key in before if np.array_equal(before[key], after[key])} == {
        key for key in before if key.startswith(("stage1", "stage3_2"))
    }
    assert error_of(api.train, *QUICK, "train.freeze=nothing").code == "freeze"


@pytest.mark.parametrize("name", BACKENDS)
@pytest.mark.parametrize(
    "options",
    [
        "recipe=caffe train.accumulate=2",
        "recipe=mxnet_ssd data_shape=[64,96] eval.metric=coco",
        "loss.share_location=false loss.mining_type=NONE loss.use_prior_for_matching=false loss.code_type=CORNER",
        "loss.map_object_to_agnostic=true loss.conf_loss_type=LOGISTIC loss.background_label_id=-1",
        "loss.assigner=TASK_ALIGNED loss.conf_loss_type=VARIFOCAL loss.loc_loss_type=GIOU loss.mining_type=NONE",
        "loss.assigner=NEAREST loss.conf_loss_type=FOCAL augment.vertical_flip=true train.schedule=linear",
        "loss.mining_type=HARD_EXAMPLE loss.nms_param.top_k=99 augment.resize.resize_mode=FIT_LARGE_SIZE_AND_PAD",
    ],
)
def test_options_train_and_their_models_open(name, options):
    run = api.train(*QUICK, f"backend={name}", *options.split())
    assert np.isfinite(losses(run)).all()
    assert api.evaluate(run.best, f"backend={name}").map == run.map


@needs("mxnet")
def test_the_native_loss_trains():
    first, *_, last = losses(api.train(*QUICK, "loss.native=true", "train.epochs=6"))
    assert last < first


@pytest.mark.parametrize("name", BACKENDS)
def test_one_image_over_a_multiple_of_the_batch_trains_with_batch_norm_on_a_single_cell(name):
    run = api.train(*QUICK, f"backend={name}", "dataset.train_images=9", "data_shape=32", "network.fit_anchors=false")
    assert np.isfinite(losses(run)).all()


def test_early_stopping():
    assert (
        len(
            api.train(
                *QUICK, "train.epochs=9", "train.lr=1e-12", "train.freeze_statistics=true", "train.patience=2"
            ).history
        )
        == 3
    )


@pytest.mark.parametrize(
    ("recipe", "rates"),
    [("caffe", {79_999: 1e-3, 80_000: 1e-4, 100_000: 1e-5}), ("mxnet_ssd", {0: 4e-3, 40_000: 4e-4, 80_000: 4e-5})],
)
def test_the_reference_schedules(recipe, rates):
    train = SettledTrain(
        **vars(settings_of("network=tiny", f"recipe={recipe}").train) | {"backbone_lr_mult": 1, "eval_every": 1}
    )
    assert {step: rate_at(step, 120_000, train) for step in rates} == pytest.approx(rates)


TOGETHER = (
    *QUICK,
    "backend=torch",
    "train.freeze_statistics=true",
    "train.precision=float32",
    "train.optimizer=sgd",
    "dataset.val_images=7",
)


@needs("torch")
@pytest.mark.parametrize("launcher", ["own", "torchrun"])
def test_two_processes_match_one(launcher, unused_port):
    if launcher == "own":
        ssdc("train", *TOGETHER, "device=[cpu:0,cpu:1]", "out=two")
    else:
        torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
        subprocess.run(
            [*torchrun, f"--master-port={unused_port}", "-m", "ssdc", "train", *TOGETHER, "out=two"],
            check=True,
            timeout=200,
        )
    one = api.train(*TOGETHER)
    assert [line["loss"] for line in logged("two")] == pytest.approx(losses(one), rel=1e-4)
    assert api.evaluate("two/last.safetensors").map == pytest.approx(logged("two")[-1]["map"], abs=1e-4)
    two = load_file("two/last.safetensors")
    for name, value in file.load(one.folder / "last.safetensors").weights.items():
        assert_close(two[name], value, 1e-2)


@needs("torch")
@pytest.mark.skipif(sys.platform != "linux", reason="finds a child through /proc")
def test_a_lost_process_ends_the_run_ready_to_resume():
    process = subprocess.Popen([*SSDC, "train", *TOGETHER, "device=[cpu:0,cpu:1]", "train.epochs=999", "out=two"])
    while not logged("two") and process.poll() is None:
        time.sleep(0.02)
    subprocess.run(
        ["kill", "-9", Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()[-1]], check=True
    )
    assert process.wait(60) == 1
    epochs = len(file.load_progress(Path("two/last.safetensors")).history) + 1
    assert len(api.train("resume=two", "device=cpu", f"train.epochs={epochs}").history) == epochs
