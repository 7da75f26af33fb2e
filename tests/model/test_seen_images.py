"""A model knows by their content which images it was trained on, and is scored on the others."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from data.scenes import clips_of, stems, write_clips
from helpers import RELEASED, needs, ssdc
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

from ssdc import api
from ssdc.config.settings import Data
from ssdc.data import dataset
from ssdc.model import file
from ssdc.train import job

TINY = ("network=tiny", "data_shape=64", "train.epochs=1", "train.batch_size=8")
BEST = "run/best.safetensors"
HELD_OUT_BY_RELEASE = {"0-0", "10-0", "11-1", "2-0", "9-1"}  # of this dataset, by ssdc 0.1.0


@pytest.fixture
def held():
    write_clips("d", [3] * 12)
    api.train(*TINY, "dataset.root=d", "out=run")
    return stems(dataset.load(Data(root="d"), 0).splits["val"].records)


@pytest.fixture
def released(held):
    """The run as format 1 has it, with no record of its images."""
    for name in (BEST, "run/last.safetensors"):
        with safe_open(name, "numpy") as opened:
            metadata = opened.metadata() | {"format_version": "1"}
        del metadata["images"], metadata["category_ids"]
        save_file(load_file(name), name, metadata)


@pytest.fixture
def splits(monkeypatch):
    """Those of the latest run."""
    latest, summarise = {}, job._summarise

    def note(data, twins):
        latest.update({role: split.records for role, split in data.splits.items()})
        summarise(data, twins)

    monkeypatch.setattr(job, "_summarise", note)
    return latest


def scored(model, *words):
    return stems(api.evaluate(model, *words).records)


def rename_all(root):
    for path in list(Path(root).iterdir()):
        path.rename(path.with_name(f"x{path.name}"))


def renamed(names):
    return {f"x{name}" for name in names}


def test_eval_scores_the_same_images_in_a_copy_or_through_a_link(held):
    rename_all(shutil.copytree("d", "copy"))
    Path("link").symlink_to("d")
    assert len(held) == 6
    assert scored(BEST) == scored(BEST, "dataset.root=link") == scored(BEST, "seed=5") == held
    shutil.rmtree("d")
    assert scored(BEST, "dataset.root=copy") == renamed(held)
    assert json.loads(ssdc("eval", BEST, "dataset.root=copy", "--json").stdout)["images"] == 6


def test_eval_scores_all_that_is_new_and_everything_when_asked(held, caplog):
    assert len(scored(BEST, f"dataset.root={write_clips('other', [2] * 5, first=50)}")) == 10
    write_clips("d", [1], first=70)
    assert scored(BEST) == held | {"70-0"}
    assert len(scored(BEST, "dataset.holdout=0")) == 37
    assert "flatters" not in caplog.text
    assert len(scored(BEST, "dataset.val=d")) == 37
    assert "trained on 30 of 37 validation images" in caplog.text


@needs("onnx", "onnxruntime")
def test_an_export_and_int8_keep_to_the_split(held, monkeypatch):
    from ssdc.export import quantize

    rename_all(shutil.copytree("d", "copy"))
    (exported,) = api.export(BEST).files
    assert scored(exported, "dataset.root=copy") == renamed(held)

    calibrated, evaluated = [], []
    measure, evaluate = quantize.MeasuredImage.of_record, quantize.evaluate

    class Noting:
        @staticmethod
        def of_record(record):
            calibrated.append(record)
            return measure(record)

    def note(detector, data):
        evaluated.extend(data.splits["val"].records)
        return evaluate(detector, data)

    monkeypatch.setattr(quantize, "MeasuredImage", Noting)
    monkeypatch.setattr(quantize, "evaluate", note)
    api.export(BEST, "dataset.root=copy", int8=True)
    assert stems(evaluated) == renamed(held)
    assert len(stems(calibrated) - renamed(held)) == len(calibrated) == 30


def test_a_resume_keeps_the_split_when_files_are_renamed_and_added(held, splits):
    rename_all("d")
    api.train("resume=run", "train.epochs=2")
    assert stems(splits["val"]) == renamed(held)

    write_clips("d", [3] * 14, first=20)
    api.train("resume=run", "train.epochs=3")
    assert {name for name in stems(splits["val"]) if name.startswith("x")} == renamed(held)
    assert len(splits["val"]) == 12
    assert scored("run/last.safetensors") == stems(splits["val"])


def test_fine_tuning_validates_on_nothing_that_its_start_was_trained_on(held, splits):
    write_clips("d", [4] * 12)  # a new frame for each clip
    write_clips("other", [1] * 8, first=50)
    api.train(f"init={BEST}", "dataset.root=other", "train.epochs=1", "out=between")
    api.train("init=between/best.safetensors", "dataset.root=d", "seed=3", "train.epochs=1", "out=tuned")
    assert held < stems(splits["val"])
    assert len(splits["val"]) == 8
    assert clips_of(splits["val"]).isdisjoint(clips_of(splits["train"]))


def test_fine_tuning_a_model_that_saw_everything_says_so(splits, caplog):
    api.train(*TINY, f"dataset.root={write_clips('d', [1] * 20)}", "dataset.holdout=0", "out=run")
    api.train(f"init={BEST}", "dataset.root=d", "dataset.holdout=0.15", "train.epochs=1", "out=tuned")
    assert "trained on 3 of 3 validation images" in caplog.text
    assert scored("tuned/best.safetensors") == stems(splits["val"])


def test_images_that_were_saved_again_are_not_passed_off_as_unseen(held, caplog):
    for path in Path("d").glob("*.jpg"):
        path.write_bytes(path.read_bytes() + b"\0")
    scored(BEST)
    api.train("resume=run", "train.epochs=2")
    assert caplog.text.count("trained on none of these files") == 2


def test_training_says_how_many_validation_images_have_a_twin(caplog):
    write_clips("d/train", [2] * 6)
    write_clips("d/val", [3, 1], first=5)
    api.train(*TINY, "dataset.root=d", "out=run")
    assert "3 of 4 validation images have a twin in training" in caplog.text


def test_a_released_run_keeps_its_split_by_name(released, splits):
    rename_all(shutil.copytree("d", "copy"))
    assert scored(BEST) == HELD_OUT_BY_RELEASE
    assert scored(BEST, "dataset.root=copy") == renamed(HELD_OUT_BY_RELEASE)
    api.train(f"init={BEST}", "dataset.root=d", "train.epochs=1", "out=tuned")
    assert stems(splits["val"]) == HELD_OUT_BY_RELEASE

    Path("d").rename("moved")
    assert scored(BEST, "dataset.root=moved", "dataset.holdout=0.15") == HELD_OUT_BY_RELEASE
    api.train("resume=run", "dataset.root=moved", "train.epochs=2")
    assert stems(splits["val"]) == HELD_OUT_BY_RELEASE
    assert scored("run/last.safetensors", "dataset.root=copy") == renamed(HELD_OUT_BY_RELEASE)


@needs("onnx", "onnxruntime")
def test_the_export_of_a_released_model_keeps_its_split(released):
    (exported,) = api.export(BEST).files
    assert scored(exported, "dataset.root=d") == HELD_OUT_BY_RELEASE


def test_models_are_written_in_format_2():
    model = file.load(RELEASED / "run/best.safetensors")
    file.save(replace(model, category_ids={}), Path("again.safetensors"))
    with safe_open("again.safetensors", "numpy") as opened:
        assert opened.metadata()["format_version"] == "2"
