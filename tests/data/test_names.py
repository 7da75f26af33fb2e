import json

import pytest
from data.samples import (
    classes_by_image,
    coco,
    load,
    table,
    voc,
    written,
    yolo,
)
from helpers import error_of, write_tree

from ssdc.config.settings import Data
from ssdc.data import dataset, names

TWO = {"a.txt": yolo(0), "b.txt": yolo(1)}
NUT_AND_BOLT = {"a.jpg": "nut", "b.jpg": "bolt"}


@pytest.mark.parametrize("first", ["#1 screw", "# label", ";", "a: b", "10", "M8, long"])
def test_a_line_of_a_list_is_a_name(first):
    root = written(TWO | {"classes.txt": f"{first}\nbolt\n"}, "a.jpg b.jpg")
    assert classes_by_image(load(root)) == {"a.jpg": first, "b.jpg": "bolt"}


@pytest.mark.parametrize(
    "described",
    [
        {"data.yaml": "# a long comment\n" * 900 + "names: [nut, bolt]"},
        {"data.yaml": '{"nc": 2, "names": ["nut", "bolt"]}'},
        {"data.yaml": "  names:\n    1: bolt\n    0: nut", "classes.txt": "bolt\nnut"},
        {"data.yaml": "names: cfg/mine.list", "cfg/mine.list": "nut\nbolt", "coco.names": "person\ncar"},
        {"data.yaml": "nc: 2\ntrain: .", "classes.txt": "nut\nbolt"},
        {"cfg/obj.data": "names = C:\\net\\cfg\\z.names", "cfg/z.names": "nut\nbolt", "coco.names": "person\ncar"},
        {"cfg/obj.names": "nut\nbolt", "labels.txt": "a.jpg\nb.jpg"},
    ],
    ids=lambda files: next(iter(files.values()))[-20:],
)
def test_the_description_gives_the_names(described):
    assert classes_by_image(load(written(TWO | described, "a.jpg b.jpg"))) == NUT_AND_BOLT


@pytest.mark.parametrize("place", ["{}/labels", "{}", "{}/images"])
@pytest.mark.parametrize("general", [{}, {"classes.txt": "x\ny"}, {"data.yaml": "names: [nut, bolt]"}], ids=str)
def test_each_folders_list_names_its_labels(place, general):
    labels = {"monday/labels/a.txt": yolo(0), "friday/labels/b.txt": yolo(0)}
    lists = {place.format("monday") + "/classes.txt": "nut\nbolt", place.format("friday") + "/classes.txt": "bolt\nnut"}
    data = load(written(labels | lists | general, "monday/images/a.jpg friday/images/b.jpg"))
    assert classes_by_image(data) == {"monday/images/a.jpg": "nut", "friday/images/b.jpg": "bolt"}
    assert sorted(data.classes) == ["bolt", "nut"]


def test_two_lists_that_differ_need_a_choice():
    root = written(TWO | {"coco.names": "person\ncar", "obj.names": "nut\nbolt"}, "a.jpg b.jpg")
    assert "dataset.names=" in error_of(load, root).help
    assert classes_by_image(load(root, names="obj.names")) == NUT_AND_BOLT


FORMATS = {
    "csv": lambda nut, bolt: {"l.csv": table(("a.jpg", nut), ("b.jpg", bolt))},
    "voc": lambda nut, bolt: {"a.xml": voc(nut), "b.xml": voc(bolt)},
    "coco": lambda nut, bolt: {"l.json": coco(("a.jpg", nut), ("b.jpg", bolt))},
}


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize(
    ("numbers", "listed"),
    [
        (("0", "1"), {"classes.txt": "nut\nbolt"}),
        (("0.0", "1.0"), {"data.yaml": "names: [nut, bolt]"}),
        (("1", "2"), {"classes.txt": "nut\nbolt"}),
        (("1", "2"), {"label_map.pbtxt": names.label_map(["nut", "bolt", "washer"])}),
    ],
)
def test_numbers_in_any_format_take_their_names(format, numbers, listed):
    data = load(written(FORMATS[format](*numbers) | listed, "a.jpg b.jpg"))
    assert classes_by_image(data) == NUT_AND_BOLT
    assert data.classes[:2] == ["nut", "bolt"]


def test_coco_without_categories_takes_the_list():
    content = json.loads(coco(("a.jpg", "a"), ("b.jpg", "b"))) | {"categories": []}
    root = written({"l.json": json.dumps(content), "classes.txt": "nut\nbolt"}, "a.jpg b.jpg")
    assert classes_by_image(load(root)) == NUT_AND_BOLT


def test_a_split_that_lacks_the_last_class_still_counts_from_one():
    labels = {"train.csv": table(("b.jpg", 2)), "val.csv": table(("a.jpg", 1)), "classes.txt": "nut\nbolt"}
    data = dataset.load(Data(root=str(written(labels, "a.jpg b.jpg"))), 0, ("val",))
    assert classes_by_image(data) == {"a.jpg": "nut"}


def test_classes_that_are_called_by_numbers_keep_them():
    root = written(FORMATS["csv"]("1", "2") | {"classes.txt": "1\n2\n5"}, "a.jpg b.jpg")
    assert classes_by_image(load(root)) == {"a.jpg": "1", "b.jpg": "2"}


def test_yolo_that_counts_from_one_is_refused_with_a_remedy():
    root = written({"a.txt": yolo(1), "b.txt": yolo(2), "classes.txt": "nut\nbolt"}, "a.jpg b.jpg")
    assert "counts from 0" in error_of(load, root).message
    assert classes_by_image(load(write_tree(root, {"data.yaml": "names: {1: nut, 2: bolt}"}))) == NUT_AND_BOLT


@pytest.mark.parametrize("other", ["CAFÉ", "Café.", "Cafe\u0301", "\uff23afé"])
def test_classes_that_are_spelt_nearly_alike_are_reported(other):
    data = load(written({"a.xml": voc("Café"), "b.xml": voc(other)}, "a.jpg b.jpg"))
    assert len(data.classes) == 2
    assert any("differ only in" in problem.problem for problem in data.problems)


@pytest.mark.parametrize("ending", ["\r", "\r\n"])
def test_a_description_is_found_whatever_its_line_endings(ending):
    description = ending.join(["# my data", "names: [nut, bolt]", ""])
    assert classes_by_image(load(written(TWO | {"data.yaml": description}, "a.jpg b.jpg"))) == NUT_AND_BOLT
