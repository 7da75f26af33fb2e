import os

import pytest
from data.samples import BOX, classes_by_image, coco, corners_of, images_by_role, load, said, table, voc, written, yolo
from helpers import error_of, write_tree

from ssdc.config.settings import Data
from ssdc.data import dataset


def in_folders(*folders, labels="labels/{}", images="images/{}"):
    """A YOLO dataset with one image in each folder, called a, b, c and so on."""
    stems = dict(zip(folders, "abcdef", strict=False))
    label_files = {f"{labels.format(folder)}/{stem}.txt": yolo() for folder, stem in stems.items()}
    return written(label_files, [f"{images.format(folder)}/{stem}.jpg" for folder, stem in stems.items()])


@pytest.mark.parametrize(
    ("folders", "wanted"),
    [
        (("line", "test_rig"), {"train": "a b"}),
        (("crash_test", "train_station", "dev_board"), {"train": "a b c"}),
        (("train/test_rig", "train/line", "val/test_rig"), {"train": "a b", "val": "c"}),
        (("train", "val", "test_rig"), {"train": "a", "val": "b"}),
        (("train_rig", "test_rig"), {"train": "a", "val": "b"}),
        (("day_train", "night_val"), {"train": "a", "val": "b"}),
        (("train", "train_extra", "val_clean"), {"train": "a b", "val": "c"}),
        (("Training Set", "valid_images", "test2017"), {"train": "a", "val": "b", "test": "c"}),
    ],
)
def test_which_folders_name_a_split(folders, wanted):
    assert images_by_role(load(in_folders(*folders))) == wanted


@pytest.mark.parametrize(
    "description",
    [
        "train: images/monday\nval: images/friday",
        "val: ./images/friday/\ntest:\n" + "# comment\n" * 900 + "train: [images/monday]",
        "path: images\ntrain: monday\nval: friday",
        "path: /content/gone\ntrain: images/monday\nval: images/friday\ntest: images/gone",
        "train: C:\\set\\Images\\Monday\nval: ../images/friday",
        "train: first.txt\nval: images/friday",
        "train: labels/monday\nval: labels/friday",
    ],
    ids=range(7),
)
def test_data_yaml_is_obeyed(description):
    root = in_folders("monday", "friday", "monday2", "old/images/monday", "train")
    data = load(write_tree(root, {"data.yaml": description, "first.txt": "./images/monday/a.jpg"}))
    assert images_by_role(data) == {"train": "a", "val": "b"}
    assert all(f"{stem}.txt" in said(data) for stem in "cde")


def test_a_stated_folder_without_labels_is_background():
    root = written({"data.yaml": "train: [images/monday, images/empty]"}, "images/empty/z.jpg", in_folders("monday"))
    assert classes_by_image(load(root)) == {"images/monday/a.jpg": "0", "images/empty/z.jpg": ""}


def test_a_stated_folder_that_is_missing_is_named():
    data = load(write_tree(in_folders("train", "val"), {"data.yaml": "train: images/train\nval: images/valid"}))
    assert images_by_role(data) == {"train": "a", "val": "b"}
    assert "images/valid, which is not there" in said(data)


def test_a_stated_folder_outside_is_not_taken_for_one_inside():
    written({"labels/train/z.txt": yolo()}, "images/train/z.jpg", "other")
    root = write_tree(in_folders("train"), {"data.yaml": "train: [images/train, ../other/images/train]"})
    assert error_of(load, root).code == "outside"


def test_obj_data_is_obeyed():
    lists = {"cfg/x.txt": "data/images/all/a.jpg", "cfg/train.txt": "data/images/more/b.jpg"}
    stated = {"cfg/coco.data": "train = /gone/5k.txt", "cfg/mine.data": "valid=cfg/train.txt\ntrain = cfg/x.txt"}
    assert images_by_role(load(write_tree(in_folders("all", "more"), lists | stated))) == {"train": "a", "val": "b"}


@pytest.mark.parametrize(
    ("lists", "wanted"),
    [
        (
            {"Main/train.txt": "a", "Main/val.txt": "b", "Layout/val.txt": "a 1", "test.txt": "a"},
            {"train": "a", "val": "b"},
        ),
        ({"Main/my_train.txt": "a", "Main/my_val.txt": "b", "Main/nut_val.txt": "a  1"}, {"train": "a", "val": "b"}),
        ({"Segmentation/train.txt": "a"}, {"train": "a b"}),
    ],
)
def test_voc_splits_come_from_main_alone(lists, wanted):
    labels = {f"ImageSets/{name}": content for name, content in lists.items()}
    root = written(labels | {"Annotations/a.xml": voc(), "Annotations/b.xml": voc()}, "a.jpg b.jpg")
    assert images_by_role(load(root)) == wanted


def with_column(heading, *values):
    header, *rows = table(*[(f"{stem}.jpg", "nut") for stem in "abc"]).splitlines()
    lines = [f"{value},{row}" for value, row in zip((heading, *values), (header, *rows), strict=True)]
    return written({"labels.csv": "\n".join(lines)}, "a.jpg b.jpg c.jpg")


@pytest.mark.parametrize("heading", ["split", "Subset", "set", "ML use"])
@pytest.mark.parametrize("keys", [{}, {"train": "labels.csv"}], ids=["found", "named"])
def test_a_split_column_is_obeyed(heading, keys):
    data = load(with_column(heading, "TRAINING", "valid", "Test"), **keys)
    assert images_by_role(data) == {"train": "a", "val": "b", "test": "c"}


def test_rows_of_an_unknown_split_are_named():
    data = load(root := with_column("split", "train", "val", "later"))
    assert (images_by_role(data), "train+later" in said(data)) == ({"train": "a", "val": "b"}, True)
    assert images_by_role(load(root, train="train+later")) == {"train": "a c", "val": "b"}


def test_a_column_that_names_no_split_is_not_one():
    assert images_by_role(load(with_column("set", "day", "day", "night"))) == {"train": "a b c"}


MORE = {
    "more": {"more/z.xml": voc("bolt")},
    "more/l.csv": {"more/l.csv": table(("a.jpg", "bolt"))},
    "more/annotations/l.json": {"more/annotations/l.json": coco(("a.jpg", "bolt"))},
    "more/images": {"more/labels/a.txt": yolo(), "more/classes.txt": "bolt"},
}


@pytest.mark.parametrize("part", MORE)
@pytest.mark.parametrize("place", ["d", "elsewhere"])
def test_a_join_takes_any_format_and_folder(part, place):
    root = write_tree(in_folders("train", "val"), {"classes.txt": "nut"})
    image = {"more": "more/z.jpg", "more/images": "more/images/a.jpg"}.get(part, "more/a.jpg")
    written(MORE[part], [image], place)
    settings = dataset.pin_paths(Data(root=str(root), train=f"train+{place}/{part}"))
    os.chdir(root / "images")
    data = dataset.load(settings, 0)
    found = {record.picture.path: record.labels[0].name for record in data.splits["train"].records}
    assert found == {data.root / "images/train/a.jpg": "nut", data.root.parent / place / image: "bolt"}
    assert (images_by_role(data)["val"], data.problems) == ("b", [])


def test_train_stands_for_the_labels_of_a_dataset_that_names_no_split():
    root = write_tree(in_folders("line"), {"classes.txt": "nut"})
    written(MORE["more"], ["more/z.jpg"], "elsewhere")
    assert images_by_role(load(root, train="train+elsewhere/more")) == {"train": "a z"}


def test_one_image_in_two_joined_formats_has_the_boxes_of_both():
    more = {"more.json": coco(("a.jpg", "bolt"), bbox=[1, 2, 30, 40]), "same.csv": table(("a.jpg", "0"))}
    data = load(write_tree(in_folders("train"), more), train="train+more.json+same.csv")
    assert corners_of(data) == [BOX, (1, 2, 31, 42)]


def test_each_split_may_have_its_own_format():
    root = written({"train/a.xml": voc(), "val/l.json": coco(("b.jpg", "nut"))}, "train/a.jpg val/b.jpg")
    assert images_by_role(load(root)) == {"train": "a", "val": "b"}


@pytest.mark.parametrize(
    "labels",
    [
        {"x/a.xml": voc(), "y/b.txt": yolo()},
        {"x/l.csv": table(("a.jpg", "nut")), "y/l.csv": table(("b.jpg", "nut"))},
        {"x/train.json": coco(("a.jpg", "nut")), "y/train.json": coco(("b.jpg", "nut"))},
    ],
)
def test_the_join_that_is_suggested_works(labels):
    root = written(labels, "x/a.jpg y/b.jpg")
    suggested = error_of(load, root).help.rpartition("dataset.train=")[2]
    assert images_by_role(load(root, train=suggested)) == {"train": "a b"}


def test_the_rest_is_trained_on_without_the_validation_images():
    root = written({"a.xml": voc(), "b.xml": voc(), "val.csv": table(("b.jpg", "nut"))}, "a.jpg b.jpg")
    assert images_by_role(load(root)) == {"train": "a", "val": "b"}
