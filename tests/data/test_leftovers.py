import os
import shutil
import zipfile
from pathlib import Path

import pytest
from data.samples import CSV, XML, coco, images_by_role, load, said, table, voc, written, yolo
from helpers import error_of, write_tree

from ssdc.config.settings import Data
from ssdc.data import dataset


@pytest.mark.parametrize(
    ("content", "named"),
    [
        ({"a.xml": XML, "b.xml": XML, "ImageSets/Main/train.txt": "a\n"}, "b.xml"),
        ({"a.txt": "0 .5 .5 .2 .2", "b.txt": "0 .5 .5 .2 .2", "train.txt": "data/a.jpg\n"}, "b.txt"),
        ({"train.csv": CSV, "more.csv": CSV.replace("a.jpg", "b.jpg")}, "`more`"),
    ],
)
def test_labels_that_no_split_uses_are_reported(content, named):
    (problem,) = load(write_tree("d", {"a.jpg": (100, 80), "b.jpg": (100, 80)} | content)).problems
    assert named in problem.problem


DATASETS = {
    "yolo": {"train/a.txt": yolo(), "val/b.txt": yolo(), "classes.txt": "nut"},
    "voc": {"train/a.xml": voc(), "val/b.xml": voc()},
    "coco": {"train/l.json": coco(("a.jpg", "nut")), "val/l.json": coco(("b.jpg", "nut"))},
    "csv": {"train.csv": table(("a.jpg", "nut")), "val.csv": table(("b.jpg", "nut"))},
}
IMAGES = "train/a.jpg val/b.jpg"
UNRELATED = {
    "notes.json": '{"categories": [{"id": 0, "name": "x"}], "info": {}}',
    "train/manifest.json": '{"images": ["a.jpg"], "info": {}}',
    "train/a.json": '{"camera": "left"}',
    "train/settings.xml": "<settings/>",
    "train/README.txt": "Taken in 2020.",
    "captions/a.txt": "a nut on a table",
    "calibration.txt": "1 0 0 0 5\n0 1 0 0 5",
    "results.csv": "epoch,loss\n1,0.5",
    "args.yaml": "train: true\nval: true",
    "environment.yml": "train: [unclosed",
    "files.lst": "a.jpg\nb.jpg",
    "sound.rec": b"RIFF\xff\xfe",
    "weights.data": b"\xff\x00\xfe",
    "broken.zip": b"PK",
}


@pytest.mark.parametrize("format", DATASETS)
def test_unrelated_files_and_dead_links_change_nothing(format):
    root = written(DATASETS[format], IMAGES)
    before = load(root)
    write_tree(root, UNRELATED)
    for name in ("x.json", "x.csv", "x.lst", "x.rec", "data.yaml", "obj.names", "train/x.jpg", "train/x.xml", "x.txt"):
        os.symlink("gone", root / name)
    assert load(root) == before


@pytest.mark.parametrize("format", DATASETS)
@pytest.mark.parametrize(
    "unused",
    [
        {"more/c.xml": voc()},
        {"more/c.txt": yolo()},
        {"more/fixed.json": coco(("c.jpg", "nut"))},
        {"more/fixed.csv": table(("c.jpg", "nut"))},
        {"more/cvat.xml": '<annotations><image name="c.jpg"><box label="nut"/></image></annotations>'},
    ],
    ids=lambda unused: next(iter(unused)),
)
def test_an_unused_label_file_of_any_format_is_named(format, unused):
    data = load(written(DATASETS[format] | unused, f"{IMAGES} more/c.jpg"))
    assert images_by_role(data) == {"train": "a", "val": "b"}
    assert Path(*unused).name in said(data)


def test_the_test_split_is_not_called_unused_in_training():
    root = written(DATASETS["voc"] | {"test/c.xml": voc()}, f"{IMAGES} test/c.jpg")
    assert dataset.load(Data(root=str(root)), 0).problems == []


def test_an_archive_is_to_be_unpacked():
    archive = shutil.make_archive("box/all", "zip", written(DATASETS["voc"], IMAGES))
    assert "unpack it" in error_of(load, archive).help
    assert "unpack all.zip" in error_of(load, "box").help
    assert "unpack it" in error_of(load, "d", train=f"train+{archive}").help
    assert "unpack all.zip" in error_of(load, write_tree("box", {"a.xml": voc()})).help


def test_an_archive_is_named_until_its_labels_are_unpacked():
    root = written(DATASETS["voc"], IMAGES)
    with zipfile.ZipFile(root / "more.zip", "w") as archive:
        archive.writestr("train/c.xml", voc())
    assert "more.zip" in said(load(root))
    assert load(written({"train/c.xml": voc()}, "train/c.jpg")).problems == []
