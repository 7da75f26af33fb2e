import os
import unicodedata

import pytest
from data.samples import classes_by_image, coco, images_by_role, load, said, table, voc, written, yolo
from helpers import error_of, write_tree

NAMES = {"classes.txt": "nut\nbolt\n"}


@pytest.mark.parametrize(
    ("image", "label_file"),
    [
        ("a.b.c.jpg", "a.b.c"),
        ("a.png.jpg", "a.png"),
        ("a.jpg", "a.jpg"),
        ("a b.jpg", "a%20b"),
        ("a%20b.jpg", "a b"),
        ("A.JPG", "a"),
        (unicodedata.normalize("NFD", "é.jpg"), "é"),
    ],
)
@pytest.mark.parametrize("listed", [False, True])
@pytest.mark.parametrize(("suffix", "content"), [("txt", yolo()), ("xml", voc())], ids=["yolo", "voc"])
def test_a_label_file_finds_its_image(image, label_file, listed, suffix, content):
    lists = {"train.txt": f"images/{image}\n"} if listed else {}
    root = written({f"labels/{label_file}.{suffix}": content} | NAMES | lists, [f"images/{image}"])
    assert classes_by_image(load(root)) == {f"images/{image}": "nut"}


@pytest.mark.parametrize(
    ("image", "reference"),
    [
        ("a.png.jpg", "a.png"),
        ("a.b.jpg", "a.b"),
        ("a.png", "a.jpg"),
        ("a b.jpg", "https://example.org/up/a%20b.jpg?size=2"),
        ("a b.jpg", "/data/local-files/?d=up%5Ca%20b.jpg"),
        ("a+b.jpg", "C:\\up\\a+b.jpg"),
    ],
)
@pytest.mark.parametrize(("file", "write"), [("l.csv", table), ("l.json", coco)])
def test_a_table_finds_its_images(image, reference, file, write):
    assert classes_by_image(load(written({file: write((reference, "nut"))}, [image]))) == {image: "nut"}


@pytest.mark.parametrize(
    ("labels", "images", "wanted"),
    [
        ({"a.jpg.txt": yolo(0), "a.png.txt": yolo(1)}, "a.jpg a.png", {"a.jpg": "nut", "a.png": "bolt"}),
        ({"a.txt": yolo(0), "a.webp.txt": yolo(1)}, "a.webp a.webp.jpg", {"a.webp": "nut", "a.webp.jpg": "bolt"}),
        ({"l.csv": table(("a.png", "nut"), ("a.jpg", "bolt"))}, "a.png", {"a.png": "nut"}),
        ({"l.csv": table(("x/1.jpg", "nut"), ("y/1.jpg", "bolt"))}, "x/1.jpg", {"x/1.jpg": "nut"}),
        ({"l.json": coco(("x/1.jpg", "nut"), ("y/2.jpg", "bolt"))}, "x/1.jpg x/2.jpg", {"x/1.jpg": "nut"}),
        ({"x/labels/1.txt": yolo(0), "y/labels/1.txt": yolo(1)}, "x/images/1.jpg", {"x/images/1.jpg": "nut"}),
        (
            {"a.xml": voc(), "b.xml": voc("bolt").replace("<size>", "<filename>a.jpg</filename><size>")},
            "a.jpg",
            {"a.jpg": "nut"},
        ),
        ({"labels/a.txt": yolo(0), "labels_old/a.txt": yolo(1)}, "images/a.jpg", {"images/a.jpg": "nut"}),
        (
            {
                "train.json": coco(("1.jpg", "nut"), ("2.jpg", "nut")),
                "val.json": coco(("1.jpg", "bolt"), ("2.jpg", "bolt")),
            },
            "train/1.jpg train/2.jpg val/1.jpg",
            {"train/1.jpg": "nut", "train/2.jpg": "nut", "val/1.jpg": "bolt"},
        ),
        (
            {"labels/1/2/a.txt": yolo(0), "labels/2/1/a.txt": yolo(1)},
            "images/1/2/a.jpg images/2/1/a.jpg",
            {"images/1/2/a.jpg": "nut", "images/2/1/a.jpg": "bolt"},
        ),
    ],
)
def test_labels_never_land_on_another_image(labels, images, wanted):
    assert classes_by_image(load(written(labels | NAMES, images))) == wanted


def test_many_clips_with_the_same_frame_names():
    labels = {f"clip_{clip}/labels/1.txt": yolo(clip) for clip in range(20)}
    wanted = {f"clip_{clip}/images/1.jpg": str(clip) for clip in range(20)}
    assert classes_by_image(load(written(labels, wanted))) == wanted


def test_tables_may_deal_out_the_images_of_split_folders_anew():
    labels = {"train.csv": table(("a.jpg", "nut"), ("c.jpg", "nut")), "val.csv": table(("b.jpg", "nut"))}
    assert images_by_role(load(written(labels, "train/a.jpg train/b.jpg val/c.jpg"))) == {"train": "a c", "val": "b"}


def test_two_images_of_one_stem_need_the_label_to_choose():
    root = written({"a.xml": voc()}, "a.jpg a.png")
    assert error_of(load, root).code == "ambiguous"
    write_tree(root, {"a.xml": voc().replace("<size>", "<filename>a.png</filename><size>")})
    assert classes_by_image(load(root))["a.png"] == "nut"


def test_a_voc_list_names_annotations_whose_images_are_named_otherwise():
    labels = {"Annotations/7.xml": voc().replace("<size>", "<filename>a.jpg</filename><size>")}
    root = written(labels | {"ImageSets/Main/train.txt": "7"}, "JPEGImages/a.jpg")
    assert classes_by_image(load(root)) == {"JPEGImages/a.jpg": "nut"}


@pytest.mark.parametrize(
    "other",
    [
        {"b.txt": "0 30 40 40 40"},
        {"b.txt": "nonsense"},
        {"b.txt": yolo(7)},
        {"b.txt": "0 0.5 0.5 0 0"},
        {"b.xml": voc()},
        {"b.json": '{"shapes": [{"points": [[1, 2], [30, 40]]}]}'},
        {"more.csv": table(("b.jpg", "nut"))},
        {"1f3a-b.txt": yolo()},
        {"b_gt.txt": yolo()},
    ],
    ids=str,
)
@pytest.mark.parametrize("lists", [{}, {"train.txt": "a.jpg\nb.jpg\nc.jpg\nempty.jpg"}], ids=["folder", "list"])
def test_a_labelled_image_never_becomes_background(other, lists):
    root = written({"a.txt": yolo(), "c.txt": yolo()} | NAMES | other | lists, "a.jpg b.jpg c.jpg empty.jpg")
    data = load(root, format="yolo")
    assert classes_by_image(data) == {"a.jpg": "nut", "c.jpg": "nut", "empty.jpg": ""}
    assert next(iter(other)) in said(data)


def test_a_dead_link_in_place_of_labels_makes_no_background():
    root = written({"a.txt": yolo()}, "a.jpg b.jpg")
    os.symlink("gone", root / "b.txt")
    assert classes_by_image(load(root)) == {"a.jpg": "0"}
