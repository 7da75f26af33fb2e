import json
import struct
from pathlib import Path

import numpy as np
import pytest
from data.samples import COCO, CSV, XML, boxes_of, load
from helpers import SHARED, error_of, needs_shared, voc_xml, write_tree
from hypothesis import given, settings
from hypothesis import strategies as st

from ssdc import api
from ssdc.data import images, names, recordio
from ssdc.diagnostics import SsdcError


@needs_shared
@pytest.mark.parametrize(
    ("folder", "format", "counts"),
    [
        ("data/bccd", "voc", [(205, 2805), (87, 1138), (72, 945)]),
        ("data/raccoon", "csv", [(160, 173), (40, 44)]),
        ("formats/yolo-fracture", "yolo", [(30, 32), (15, 12), (8, 6)]),
        ("formats/datumaro/voc_dataset1", "voc", [(1, 2), (1, 0)]),
        ("formats/datumaro/voc_dataset3", "voc", [(1, 1)]),
        ("formats/datumaro/coco_instances", "coco", [(1, 1), (1, 2)]),
        ("formats/datumaro/coco_roboflow", "coco", [(1, 1), (1, 2)]),
        ("formats/datumaro/mmdet_coco", "coco", [(1, 1), (1, 2)]),
        ("formats/datumaro/yolo_strict", "yolo", [(1, 2)]),
        ("formats/datumaro/yolo_labels", "yolo", [(1, 2), (1, 2)]),
        ("formats/datumaro/yolo_annotations", "yolo", [(1, 2)]),
    ],
)
def test_other_peoples_datasets(folder, format, counts):
    data = load(SHARED / folder)
    assert data.format == format
    assert [(len(split.records), split.boxes + split.dropped) for split in data.splits.values()] == counts


@needs_shared
@pytest.mark.parametrize(
    ("folder", "code"),
    [("lst-pikachu", "no-images"), ("datumaro/voc_dataset2", "no-images"), ("datumaro/coco_image_info", "no-boxes")],
)
def test_datasets_with_nothing_to_train_on(folder, code):
    assert error_of(load, SHARED / "formats" / folder).code == code


@needs_shared
@pytest.mark.parametrize("layout", ["voc-cvat", "coco", "yolo-darknet", "openimages"])
def test_five_layouts_give_the_same_boxes(layout):
    wanted, got = (boxes_of(load(SHARED / "formats/voc100" / name)) for name in ("voc", layout))
    assert len(got) == 273
    assert [row[:2] for row in got] == [row[:2] for row in wanted]
    np.testing.assert_allclose([row[2:] for row in got], [row[2:] for row in wanted], atol=0.011)


AWKWARD = sorted(path.name for path in (SHARED / "formats/awkward").glob("*/"))


@needs_shared
@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_datasets(case):
    folder = SHARED / "formats/awkward" / case
    expected = json.loads((folder / "expected.json").read_text())
    keys = dict(key.removeprefix("dataset.").split("=") for key in expected.get("keys", ()))
    data = load(folder / "data", **keys)
    if "boxes" in expected:
        assert [list(row[1:]) for row in boxes_of(data)] == sorted(expected["boxes"])
    else:
        assert {role: len(split.records) for role, split in data.splits.items()} == expected["images"]


NAMES = {"classes.txt": "Café $1\n"}
SAMPLES = {
    "voc": {"a.xml": XML},
    "voc, other case": {"A.XML": XML.replace("xmin", "XMIN").replace("10.5", "10,5")},
    "coco": {"labels.json": json.dumps(COCO), "captions_train.json": json.dumps({"images": []})},
    "yolo": {"a.txt": "0 0.3025 0.5 0.395 0.5\n", **NAMES},
    "yolo, polygon": {"a.txt": "0 0.105 0.25 0.5 0.3 0.4 0.75\n", **NAMES},
    "yolo, commas": {"a.txt": "0;0,3025;0,5;0,395;0,5\n", **NAMES},
    "csv": {"labels.csv": CSV},
    "csv, spreadsheet": {
        "Labels.CSV": "My labels;;\n;;\n"
        + CSV.replace(",", ";").replace("10.5", "10,5").replace("xm", "XM")
        + ";;;;;\n"
    },
    "csv, sizes": {
        "labels.csv": "label_name\tbbox_x\tbbox_y\tbbox_width\tbbox_height\timage_name\n"
        "Café $1\t10.5\t20\t39.5\t40\tC:\\x\\A.JPG\n"
    },
    "csv, no header": {"labels.csv": "a.jpg,10.5,20,50,60,Café $1\n"},
    "lst": {"x.lst": "0\t4\t5\t100\t80\t0\t0.105\t0.25\t0.5\t0.75\ta.jpg\n", **NAMES},
    "caffe": {
        "list.txt": "a.jpg notes/b.txt\n",
        "notes/b.txt": "1 10.5 20 50 60\n",
        "labelmap.prototxt": names.label_map(["Café $1"]),
    },
    "caffe, json": {
        "list.txt": "a.jpg a.json\n",
        "a.json": json.dumps({"annotation": COCO["annotations"]}),
        "labelmap.prototxt": 'item { name: "7" label: 1 display_name: "Café $1" }',
    },
}


@pytest.mark.parametrize(
    "save", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n\r\n")], ids=["clean", "windows"]
)
@pytest.mark.parametrize("sample", SAMPLES)
def test_each_format_as_people_save_it(sample, save):
    data = load(write_tree("d", {"a.jpg": (100, 80)} | {name: save(text) for name, text in SAMPLES[sample].items()}))
    assert data.format == sample.split(",")[0]
    assert boxes_of(data) == [((80, 100), "Café $1", 10.5, 20, 50, 60)]


@settings(max_examples=300)
@given(st.sampled_from(list(SAMPLES)), st.data())
def test_damaged_labels_give_a_result_or_a_diagnostic(tmp_path_factory, sample, data):
    name = data.draw(st.sampled_from(list(SAMPLES[sample])))
    text = SAMPLES[sample][name]
    at, junk = (
        data.draw(st.integers(0, len(text))),
        data.draw(st.sampled_from(["", "\0", '"', "{", "}", "nan", "1e999", "-", "\n", "[]", "9" * 400])),
    )
    damaged = {name: text[:at] + junk + text[at + data.draw(st.integers(0, 6)) :]}
    try:
        found = boxes_of(
            load(write_tree(tmp_path_factory.mktemp("d"), {"a.jpg": (100, 80)} | SAMPLES[sample] | damaged))
        )
    except SsdcError as error:
        assert error.where
    else:
        assert all(0 <= x1 < x2 <= 100 and 0 <= y1 < y2 <= 80 for _, _, x1, y1, x2, y2 in found)


@pytest.mark.parametrize(
    ("content", "code"),
    [
        ({"l.csv": CSV.replace("10.5", '"1,234"')}, "ambiguous"),
        ({"l.csv": CSV.encode("utf-16")}, "encoding"),
        ({"l.csv": CSV.encode("latin-1")}, "encoding"),
        ({"l.csv": CSV, "a.xml": voc_xml(("cat", 1, 2, 30, 40))}, "ambiguous"),
        ({"one.csv": CSV, "two.csv": CSV.replace("50", "90")}, "ambiguous"),
        ({"l.json": '{"images": ' + "[" * 100_000}, "syntax"),
        ({"l.rec": b"\x0a\x23\xd7\xce\xff\xff\xff\x0f"}, "syntax"),
        ({"a.xml": '<!DOCTYPE a [<!ENTITY e "cat">]>' + XML.replace("Café $1", "&e;")}, "no-images"),
        ({}, "no-labels"),
    ],
)
def test_what_cannot_be_read_is_refused(content, code):
    assert error_of(load, write_tree("d", {"a.jpg": (100, 80)} | content)).code == code


@pytest.mark.parametrize(
    "row", ['a.jpg,cat,10.5,2,"1,200",60', "a.jpg;cat;10,5;2;1.200;60", "a.jpg;cat;10,5;2;1 200;60"]
)
def test_thousands_separators(row):
    header = "file,class,x1,y1,x2,y2".replace(",", row[5])
    assert boxes_of(load(write_tree("d", {"a.jpg": (1300, 80), "l.csv": f"{header}\n{row}"})))[0][2:] == (
        10.5,
        2,
        1200,
        60,
    )


def test_a_table_that_was_passed_over_says_why():
    assert "l.csv: no header names" in error_of(load, write_tree("d", {"l.csv": CSV.replace("ymax", "z")})).shown[0]


def test_every_box_is_kept_or_dropped_and_reported():
    good = ("cat", 0, 0, 50, 60)
    content = {f"{name}.xml": voc_xml(good) for name in ("cut", "gone", "junk")} | {
        "a.xml": voc_xml(
            good, ("cat", 90, 9, 101, 30), ("cat", 5, 5, 5, 9), ("cat", 200, 5, 300, 9), ("cat", "x", 1, 2, 3)
        ),
        "broken.xml": "<annotation>",
        "junk.png": b"no image",
    }
    root = write_tree("d", content | dict.fromkeys(["a.jpg", "cut.jpg", "broken.jpg", "empty.jpg"], (100, 80)))
    (root / "cut.jpg").write_bytes((root / "cut.jpg").read_bytes()[:2000])
    report = api.check_data(f"dataset.root={root}")
    assert [report["splits"]["train"][key] for key in ("images", "background_images", "boxes", "dropped")] == [
        2,
        1,
        2,
        6,
    ]
    named = sorted(Path(problem["file"]).name for problem in report["problems"])
    assert named == [*["a.xml"] * 4, "broken.xml", "cut.jpg", "empty.jpg", "gone", "junk.png"]


def test_an_edited_label_takes_effect():
    root = write_tree("d", {"a.jpg": (100, 80), "a.xml": XML})
    load(root)
    write_tree(root, {"a.xml": voc_xml(("dog", 1, 2, 30, 40))})
    assert boxes_of(load(root)) == [((80, 100), "dog", 1, 2, 30, 40)]


def test_classes_are_matched_by_name_across_splits():
    other = (
        json.dumps(COCO).replace(": 7", ": 0").replace('"categories": [', '"categories": [{"id": 7, "name": "dog"}, ')
    )
    data = load(
        write_tree(
            "d",
            {"train/a.jpg": (100, 80), "valid/a.jpg": (100, 80), "train.json": json.dumps(COCO), "valid.json": other},
        )
    )
    (val,) = data.splits["val"].records
    assert (data.classes, data.objects(val).classes.tolist(), val.picture.path.parent.name) == (
        ["Café $1", "dog"],
        [0],
        "valid",
    )


@given(st.integers(0, 70), st.sampled_from([0, 1, 2**29, 2**32 - 1, 0x7FC00000]), st.integers(0, 900))
def test_a_damaged_rec_gives_a_result_or_a_diagnostic(tmp_path_factory, at, word, cut):
    packed = recordio.pack(0, [2, 5, 0, 0.1, 0.1, 0.5, 0.5], images.encode(np.zeros((8, 8, 3), np.uint8), ".jpg"))
    root = write_tree(
        tmp_path_factory.mktemp("d"), {"a.rec": (packed[:at] + struct.pack("<I", word) + packed[at + 4 :])[:cut]}
    )
    try:
        assert len(boxes_of(load(root))) == 1
    except SsdcError as error:
        assert error.where


def test_a_voc_corner_at_zero_and_decimals_stay_as_they_are():
    data = load(write_tree("d", {"a.jpg": (100, 80), "a.xml": voc_xml(("cat", 0, 0.5, 100, 79.25))}))
    assert (boxes_of(data), data.problems) == ([((80, 100), "cat", 0, 0.5, 100, 79.25)], [])


def test_an_edited_class_list_takes_effect():
    root = write_tree("d", {"a.jpg": (100, 80), "a.txt": "0 0.5 0.5 0.2 0.2", "classes.txt": "cat"})
    assert load(root).classes == ["cat"]
    assert load(write_tree(root, {"classes.txt": "dog"})).classes == ["dog"]


@pytest.mark.parametrize(
    "labels",
    [
        {"a.json": json.dumps(COCO | {"annotations": [COCO["annotations"][0] | {"iscrowd": n} for n in (0, 1)]})},
        {"a.csv": "ImageID,LabelName,XMin,XMax,YMin,YMax,IsGroupOf\na,cat,.1,.5,.2,.6,0\na,cat,.1,.6,.2,.6,1\n"},
    ],
    ids=["coco", "open images"],
)
def test_crowds_are_flagged(labels):
    root = write_tree("d", {"a.jpg": (100, 80)} | {f"train_{name}": text for name, text in labels.items()})
    assert [label.crowd for label in load(root).splits["train"].labels()] == [False, True]
