import pytest
from data.samples import BOX, FRACTIONS, coco, corners_of, load, voc, written
from helpers import error_of, voc_xml

SMALL = (0.1, 0.25, 0.5, 0.75)  # BOX in fractions
TURNED = (20, 10, 40, 70)  # of a box 60 wide and 20 high, by a quarter


def read_rows(*rows, **others):
    labels = {f"{number}.txt": f"0 {row}" for number, row in enumerate(rows)}
    return corners_of(load(written(labels | others, [f"{number}.jpg" for number in range(len(rows))])))


@pytest.mark.parametrize(
    "labels",
    [
        {"a.xml": voc_xml(("nut", *SMALL))},
        {"l.json": coco(("a.jpg", "nut"), bbox=[0.1, 0.25, 0.4, 0.5], area=0.2)},
        {"l.csv": "filename,class,xmin,ymin,xmax,ymax\na.jpg,nut,0.1,0.25,0.5,0.75"},
        {"l.lst": "0\t2\t5\t0\t10\t20\t50\t60\ta.jpg"},
        {"list.txt": "a.jpg notes/b.txt", "notes/b.txt": "1 0.1 0.25 0.5 0.75"},
    ],
    ids=lambda labels: next(iter(labels)),
)
def test_boxes_in_the_other_unit_are_read(labels):
    data = load(written(labels, "a.jpg"))
    assert corners_of(data) == [BOX]
    assert [label.area for label in data.splits["train"].labels()] == [None]


def test_a_folder_may_mix_units():
    labels = {"a.xml": voc_xml(("nut", *SMALL)), "b.xml": voc(), "c.xml": voc_xml(("nut", 0, 0, 1, 1))}
    assert corners_of(load(written(labels, "a.jpg b.jpg c.jpg"))) == [(0, 0, 1, 1), BOX, BOX]


@pytest.mark.parametrize("row", ["30 40 40 40", "10 20 50 20 50 60"])
def test_yolo_in_pixels_is_refused_with_that_cause(row):
    error = error_of(read_rows, row, row)
    assert error.code == "units"
    assert "in pixels" in error.message


POLYGON = "0.1 0.25 0.5 0.3 0.45 0.75 0.2 0.6"


@pytest.mark.parametrize(
    "row",
    [
        f"{FRACTIONS} 0.91",
        f"{FRACTIONS} 17",
        f"{FRACTIONS} 0.91 17",
        f"{FRACTIONS} 0.91 1",
        f"{FRACTIONS} 0.91 -1",
        f"{FRACTIONS} 0.2 0.3",
        f"{FRACTIONS} 0.2 0.3 0.4 0.7",
        f"{FRACTIONS} 0.2 0.3 0 0 0.4 0.7",
        f"{FRACTIONS} 0.2 0.3 2 0.9 0.9 1",
        f"{FRACTIONS} 0.2 0.3 1 0 0 0",
        f"{FRACTIONS} 0.2 0.3 0.98 0.4 0.7 0.97 0.91 4",
        "0.1 0.25 0.5 0.3 0.4 0.75",
        "0.1 0.25 0.5 0.3 0.4 0.75 0.91",
        POLYGON,
        f"{POLYGON} 0.91",
        f"{POLYGON} 0.91 1",
        f"{POLYGON} 0.91 17",
        "0.3 0.25 0.5 0.5 0.3 0.75 0.1 0.5",
    ],
)
def test_a_yolo_row_with_more_than_a_box(row):
    assert read_rows(row, row) == [BOX, BOX]


def test_kpt_shape_settles_it():
    assert read_rows(f"{FRACTIONS} 0.9 0.9 0.8 0.1", **{"data.yaml": "kpt_shape: [2, 2]\nnames: [nut]"}) == [BOX]


def test_a_polygon_that_could_be_keypoints_follows_its_folder():
    assert read_rows("0.5 0.5 0.6 0.5 0.55 0.6", POLYGON) == [BOX, (50, 40, 60, 48)]


def test_a_rotated_box_in_the_middle_is_not_keypoints():
    assert read_rows("0.5 0.4 0.6 0.5 0.5 0.6 0.4 0.5") == [(40, 32, 60, 48)]


def test_yolo_rows_that_ran_together():
    assert read_rows(f"{FRACTIONS} 1 0.5 0.5 0.2 0.2") == [BOX, (40, 32, 60, 48)]


def test_an_angle_after_a_yolo_box_is_refused():
    assert "angle" in error_of(read_rows, f"{FRACTIONS} 1.5708").message


def one_object(inner):
    return {"a.xml": f"<annotation><object><name>nut</name>{inner}</object></annotation>"}


FLAT = "<bndbox><xmin>0</xmin><ymin>30</ymin><xmax>60</xmax><ymax>50</ymax></bndbox>"
ROTATION = "<attributes><attribute><name>rotation</name><value>270.0</value></attribute></attributes>"


@pytest.mark.parametrize(
    "labels",
    [
        one_object(FLAT + ROTATION),
        one_object("<robndbox><cx>30</cx><cy>40</cy><w>60</w><h>20</h><angle>1.570796</angle></robndbox>"),
        one_object("<polygon><x1>20</x1><y1>10</y1><x2>40</x2><y2>30</y2><x3>30</x3><y3>70</y3></polygon>"),
        {"l.json": coco(("a.jpg", "nut"), bbox=[0, 30, 60, 20], attributes={"rotation": -90})},
        {"l.json": coco(("a.jpg", "nut"), bbox=[30, 40, 60, 20, 90], segmentation=[[20, 10, 40, 10, 40, 70, 20, 70]])},
        {"l.csv": "filename,class,xmin,ymin,xmax,ymax,rotation\na.jpg,nut,0,30,60,50,90"},
    ],
)
def test_a_rotated_box_gives_its_upright_bounds(labels):
    assert corners_of(load(written(labels, "a.jpg"))) == [TURNED]


def test_a_box_turned_by_thirty_degrees():
    labels = {"l.json": coco(("a.jpg", "nut"), bbox=[30, 30, 40, 20], attributes={"rotation": 30})}
    assert corners_of(load(written(labels, "a.jpg"))) == [(27.68, 21.34, 72.32, 58.66)]


@pytest.mark.parametrize(
    "labels",
    [
        one_object(FLAT + FLAT.replace(">0<", ">5<") + f"<part><name>hole</name>{FLAT}</part>"),
        {"l.json": coco(("a.jpg", "nut"), bbox=[[0, 30, 60, 20], [5, 30, 55, 20]])},
    ],
    ids=["voc", "coco"],
)
def test_several_boxes_in_one_object(labels):
    assert corners_of(load(written(labels, "a.jpg"))) == [(0, 30, 60, 50), (5, 30, 60, 50)]
