import json
from pathlib import Path

import pytest
from data.samples import classes_by_image, coco, load, table, written, yolo
from helpers import error_of, settings_of, write_tree

from ssdc import api
from ssdc.config import overrides
from ssdc.config.load import Request, to_stored
from ssdc.sweep.plan import SweepOverrides

ROWS = ("a.jpg", "helmet"), ("b.jpg", "no-helmet"), ("c.jpg", "head"), ("d.jpg", "vest")
IMAGES = "a.jpg b.jpg c.jpg d.jpg"
MERGE = "dataset.rename={no-helmet: head}"


@pytest.mark.parametrize("labels", [{"l.csv": table(*ROWS)}, {"l.json": coco(*ROWS)}], ids=["csv", "coco"])
def test_renaming_comes_first_and_other_images_become_background(labels):
    data = load(written(labels, IMAGES), rename={"no-helmet": "head"}, classes=("helmet", "head"))
    assert classes_by_image(data) == {"a.jpg": "helmet", "b.jpg": "head", "c.jpg": "head", "d.jpg": ""}
    assert (data.classes, data.problems, data.splits["train"].dropped) == (["helmet", "head"], [], 0)
    assert data.category_ids == ({"head": 1, "helmet": 2} if "l.json" in labels else {})


def test_two_names_can_be_swapped():
    data = load(written({"l.csv": table(*ROWS)}, IMAGES), rename={"head": "vest", "vest": "head"})
    assert list(classes_by_image(data).values())[2:] == ["vest", "head"]


@pytest.mark.parametrize(
    ("keys", "remedy"),
    [
        ({"classes": ("helmet", "vets")}, "did you mean vest"),
        ({"rename": {"no_helmet": "head"}}, "did you mean no-helmet"),
        ({"rename": {"no-helmet": "head"}, "classes": ("no-helmet",)}, "call it head"),
    ],
)
def test_a_class_that_the_data_lacks_is_an_error(keys, remedy):
    assert remedy in error_of(load, written({"l.csv": table(*ROWS)}, IMAGES), **keys).help


@pytest.mark.parametrize(
    ("word", "value"),
    [
        (MERGE, {"no-helmet": "head"}),
        ("dataset.rename={a:b,0: 007, no: Café au lait}", {"a": "b", "0": "007", "no": "Café au lait"}),
        ("dataset.rename.a=b", {"a": "b"}),
        ("dataset.classes=[helmet,hard hat, 1]", ("helmet", "hard hat", "1")),
        ("dataset.classes=helmet", ("helmet",)),
        ("dataset.classes=null", None),
    ],
)
def test_the_keys_as_they_are_typed(word, value):
    data = settings_of(word).dataset
    assert (data.rename or data.classes) == value


def test_any_name_can_be_typed_in_quotes():
    name = "a, b: 'c' \"d\" \\${e} [é] #\\"
    quoted = json.dumps(name)
    assert Request([f"dataset.rename={{{quoted}: {quoted}}}"]).alone().dataset.rename == {name: name}


@pytest.mark.parametrize("word", ["dataset.classes=[]", "dataset.classes=[a", "dataset.rename=a", "dataset.rename={a}"])
def test_what_is_no_list_or_table_is_refused(word):
    assert error_of(settings_of, word).where.startswith(word.partition("=")[0])


def test_a_sweep_keeps_a_list_whole():
    fixed = SweepOverrides(Request(["dataset.classes=[a,b]", "dataset.rename={c: a, d: b}", "seed=1,2"])).fixed
    assert fixed.keys() == {"dataset.classes", "dataset.rename"}
    assert overrides.for_hydra("dataset.classes=[a],[a,b]", sweep=True) == "++dataset.classes='[a]','[a,b]'"


@pytest.mark.parametrize("other_data", ["dataset.root=other", "dataset=coco"])
def test_stored_keys_hold_for_other_data(other_data):
    stored = to_stored(settings_of("dataset.root=d", MERGE, "dataset.classes=[head]"))
    data = Request([other_data]).settings(stored).dataset
    assert (data.rename, data.classes) == ({"no-helmet": "head"}, ("head",))


def test_stored_keys_follow_a_further_renaming():
    stored = to_stored(settings_of(MERGE, "dataset.classes=[head]"))
    data = Request(["dataset.rename={head: person}"]).settings(stored).dataset
    assert (data.rename, data.classes) == ({"no-helmet": "person", "head": "person"}, ("person",))


@pytest.mark.parametrize("names_its_class", [{"category_id": 3}, {"class": "no-helmet"}])
def test_saved_detections_are_renamed_with_their_truth(names_its_class):
    written({"truth.json": coco(*ROWS[:1], ("b.jpg", "no-helmet"), ("c.jpg", "head"))})
    found = [{"image_id": 1, "bbox": [10, 20, 40, 40], "score": 0.9, **names_its_class}]
    Path("found.json").write_text(json.dumps(found))
    keys = "dataset.val=d/truth.json", MERGE, "dataset.classes=[head]"
    assert api.evaluate(None, *keys, detections="found.json").map == 0.5


@pytest.mark.parametrize(
    ("labels", "listed"),
    [
        ({"l.csv": table(("a.jpg", "nut"), ("b.jpg", "bolt"))}, "nut"),
        ({"a.txt": yolo(0), "b.txt": yolo(1), "data.yaml": "names: [nut, bolt]"}, "bolt"),
        ({"a.txt": yolo(0), "b.txt": yolo(1), "classes.txt": "nut\nbolt"}, "Mutter\nSchraube"),
    ],
)
def test_names_that_contradict_the_data_point_to_the_two_keys(labels, listed):
    root = written(labels, "a.jpg b.jpg")
    write_tree(".", {"mine.txt": listed, "longer.txt": "nut\nbolt\nwasher"})
    remedy = error_of(load, root, names="mine.txt").help
    assert "dataset.classes" in remedy
    assert "dataset.rename" in remedy
    assert load(root, names="longer.txt").classes == ["nut", "bolt", "washer"]
