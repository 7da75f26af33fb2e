import json

import cv2
import numpy as np
import pytest
from data.exports import (
    CVAT_BOX,
    EXPORTS,
    PERCENT,
    RECTANGLE,
    VIA_BOX,
    createml,
    cvat,
    cvat_video,
    label_studio,
    labelme,
    region,
    sagemaker,
    sagemaker_job,
    task,
    via,
    via_images,
)
from data.samples import BOX, boxes_of, classes_by_image, corners_of, images_by_role, load, said, written
from helpers import SHARED, error_of, needs_shared
from hypothesis import given
from hypothesis import strategies as st

from ssdc.data import outlines

FRAME_BOX = CVAT_BOX.replace('label="nut"', 'frame="{}" outside="{}"')


@needs_shared
@pytest.mark.parametrize(
    ("sample", "images", "ellipses", "without_area"),
    [
        ("labelme", 3, 1, 1),
        ("cvat", 4, 2, 2),
        ("createml", 4, 0, 0),
        ("via", 4, 2, 2),
        ("cvat_video", 3, 0, 2),
        ("labelstudio", 1, 0, 2),
        ("labelstudio_min", 1, 0, 2),
        ("sagemaker", 8, 0, 0),
    ],
)
def test_real_exports(sample, images, ellipses, without_area):
    folder = SHARED / "formats/tools" / sample
    data = load(folder / "data")
    split, found = data.splits["train"], [row[1:] for row in boxes_of(data)]
    for name, *corners in json.loads((folder / "expected.json").read_text())["boxes"]:
        found.remove(next(row for row in found if row[0] == name and np.allclose(row[1:], corners, atol=1)))
    assert (data.format, len(split.records)) == (sample.partition("_")[0], images)
    assert (len(found), split.dropped) == (ellipses, without_area)
    assert ("with no area" in said(data)) == bool(without_area)


@pytest.mark.parametrize(
    "save", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n\r\n")], ids=["clean", "windows"]
)
@pytest.mark.parametrize("export", EXPORTS)
def test_each_export_is_found_by_its_folder_alone(export, save):
    name, content = EXPORTS[export]
    data = load(written({name: save(content)}, "frame_000000.png" if export == "cvat-video" else "a.jpg"))
    assert (data.format, boxes_of(data), data.problems) == (export.partition("-")[0], [((80, 100), "nut", *BOX)], [])


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("l.xml", cvat('<box label="nut" xtl="20" ytl="20" xbr="60" ybr="40" rotation="90"/>')),
        ("l.xml", cvat('<ellipse label="nut" cx="40" cy="30" rx="20" ry="10" rotation="270"/>')),
        ("l.xml", cvat('<polygon label="nut" points="30,10;50,30;40,50"/>', '<tag label="day"/>')),
        ("l.xml", cvat('<mask label="nut" rle="0, 800" left="30" top="10" width="20" height="40"/>')),
        ("a.json", labelme(("rectangle", [[30, 10], [50, 10], [50, 50], [30, 50]]))),
        ("a.json", labelme((None, [[30, 10], [50, 30], [40, 50]]))),
        ("l.json", label_studio(region(x=50, y=12.5, width=40, height=25, rotation=90, rectanglelabels=["nut"]))),
        ("l.json", label_studio(region(x=40, y=37.5, radiusX=20, radiusY=12.5, rotation=90, ellipselabels=["nut"]))),
        ("l.json", via({"name": "ellipse", "cx": 40, "cy": 30, "rx": 20, "ry": 10, "theta": np.pi / 2})),
    ],
)
def test_shapes_become_their_bounds(name, content):
    data = load(written({name: content}, "a.jpg"))
    assert (corners_of(data), data.problems) == ([(30, 10, 50, 50)], [])


@given(st.integers(5, 200), st.integers(5, 200), st.integers(-360, 360))
def test_the_bounds_of_an_ellipse_are_those_of_its_outline(radius_x, radius_y, degrees):
    outline = cv2.ellipse2Poly((300, 300), (radius_x, radius_y), degrees, 0, 360, 1)
    bounds = outlines.around_ellipse(300, 300, radius_x, radius_y, degrees=degrees)
    np.testing.assert_allclose(bounds, outlines.around_points(outline.tolist()), atol=1)


def test_a_broken_shape_or_file_costs_only_itself():
    shapes = ("circle", [[30, 40], [30, 20]]), ("polygon", []), ("circle", None), ("point", [[1, 1]])
    data = load(written({"a.json": labelme(*shapes), "b.json": labelme()[:30], "c.json": ""}, "a.jpg b.jpg c.jpg"))
    assert (images_by_role(data), corners_of(data), data.splits["train"].dropped) == ({"train": "a"}, [BOX], 3)
    assert len(data.problems) == 5


def test_labelme_finds_its_image_by_the_path_inside_and_passes_over_its_placeholders():
    content = {"x.json": labelme(("polygon", [BOX[:2], BOX[2:]]), image="..\\\\images\\\\a.jpg")}
    data = load(written(content | {"labels.txt": "__ignore__\n_background_\nbolt\nnut"}, "images/a.jpg"))
    assert (classes_by_image(data), data.classes) == ({"images/a.jpg": "nut"}, ["bolt", "nut"])


def test_files_for_different_images_are_joined_and_two_versions_are_not():
    content = {"test_1.json": createml("test_1.jpg"), "batch.json": createml("b.jpg")}
    root = written(content | {"c.json": '[{"image": "c.jpg", "annotations": []}]'}, "test_1.jpg b.jpg c.jpg")
    assert images_by_role(load(root)) == {"train": "b c test_1"}
    versions = written({"monday.json": createml(), "friday.json": createml(x=50)}, "a.jpg", root="versions")
    assert "dataset.train=friday" in error_of(load, versions).help
    assert error_of(load, ".", train="versions").code == "ambiguous"


def test_a_cvat_project_has_its_subsets_as_splits():
    images = [cvat(CVAT_BOX, attributes=f'subset="{subset}"') for subset in ("Train", "Validation")]
    content = "".join(images).replace("</annotations><annotations>", "")
    data = load(written({"annotations.xml": content}, "images/Train/a.jpg images/Validation/a.jpg"))
    folders = {role: [each.picture.path.parent.name for each in split.records] for role, split in data.splits.items()}
    assert folders == {"train": ["Train"], "val": ["Validation"]}


def test_cvat_tracks_find_the_frames_of_each_video():
    track = cvat_video(FRAME_BOX.format(0, 0), FRAME_BOX.format(1, 1))
    frames = [f"{video}/images/frame_00000{frame}.PNG" for video in "ab" for frame in (0, 1)]
    data = load(written({"a/annotations.xml": track, "b/annotations.xml": track}, frames))
    assert classes_by_image(data) == dict(zip(frames, ["nut", "", "nut", ""], strict=True))


def test_cvat_tracks_through_images_of_other_names():
    track = cvat_video(FRAME_BOX.format(1, 0), meta="<task><size>2</size><mode>annotation</mode></task>")
    assert classes_by_image(load(written({"l.xml": track}, "p.jpg q.jpg"))) == {"p.jpg": "", "q.jpg": "nut"}
    assert "CVAT for images" in error_of(load, written({}, "r.jpg")).help


@pytest.mark.parametrize(
    "reference",
    [
        "/data/upload/3/0a1b2c3d-my_nut_1.jpg",
        "/data/local-files/?d=photos/my%20nut%20%281%29.jpg",
        "https://example.com/my%20nut%20(1).jpg?signature=a/b",
    ],
)
def test_label_studio_finds_the_image_behind_its_address(reference):
    data = load(written({"l.json": label_studio(RECTANGLE, image=reference)}, ["my nut (1).jpg"]))
    assert classes_by_image(data) == {"my nut (1).jpg": "nut"}


@pytest.mark.parametrize(
    ("more", "name"),
    [({"labels": ["nut"]}, "nut"), ({"choices": ["bolt"]}, "bolt"), ({"text": ["a caption"]}, "label")],
)
def test_label_studio_repeats_a_shape_for_each_control(more, name):
    content = label_studio(region(**PERCENT), region(**PERCENT, **more), region(choices=["of the whole image"]))
    assert classes_by_image(load(written({"l.json": content}, "a.jpg"))) == {"a.jpg": name}


def test_label_studio_gives_only_what_was_submitted():
    predicted = {"data": {"image": "b.jpg"}, "predictions": [{"result": [RECTANGLE]}]}
    twice = task(RECTANGLE, updated_at="2024")
    twice["annotations"].append({"result": [], "updated_at": "2023"})
    tasks = [twice, predicted, task(image="c.jpg", was_cancelled=True), task(image="d.jpg")]
    root = written({"tasks.json": json.dumps([predicted])}, "a.jpg b.jpg c.jpg d.jpg")
    assert classes_by_image(load(root)) == {"b.jpg": "nut"}
    assert "a model's predictions" in said(load(root))
    data = load(written({"export.json": json.dumps(tasks)}))
    assert classes_by_image(data) == {"a.jpg": "nut", "d.jpg": ""}
    assert "no annotation was submitted for 2 tasks" in said(data)


@pytest.mark.parametrize(
    ("attributes", "name"),
    [
        ({}, "object"),
        ({"name": "not_defined", "type": "nut", "image_quality": {"good": True}}, "nut"),
        ({"Fruit Class": {"nut": True, "plum": False}, "note": "ripe"}, "nut"),
        ({"species": "2"}, "nut"),
    ],
)
def test_via_tells_which_attribute_is_the_class(attributes, name):
    project = {
        "_via_img_metadata": via_images(VIA_BOX, attributes=attributes),
        "_via_attributes": {"region": {"species": {"type": "dropdown", "options": {"1": "plum", "2": "nut"}}}},
    }
    assert classes_by_image(load(written({"l.json": json.dumps(project)}, "a.jpg"))) == {"a.jpg": name}


def test_via_asks_when_it_cannot_tell():
    root = written({"l.json": via(VIA_BOX, attributes={"colour": "red", "fruit": "plum"})}, "a.jpg")
    assert "colour, fruit" in error_of(load, root).message


def test_an_unfinished_via_project_teaches_no_false_background():
    untouched = {name: {"filename": name, "regions": {}} for name in ("b.jpg", "c.jpg")}
    data = load(written({"l.json": json.dumps(via_images(VIA_BOX) | untouched)}, "a.jpg b.jpg c.jpg"))
    assert images_by_role(data) == {"train": "a"}
    assert "2 images have no labels" in said(data)


def test_a_sagemaker_job_with_its_other_manifests():
    adjusted = sagemaker_job("first", left=30) | sagemaker_job("second", **{"adjustment-status": "adjusted"})
    added = sagemaker_job("nuts") | sagemaker_job("bolts", "bolt")
    failed = {"first-metadata": {"failure-reason": "timed out"}}
    content = {
        "input.manifest": sagemaker({}),
        "manifests/intermediate/1/output.manifest": sagemaker(sagemaker_job("first", left=30)),
        "manifests/output/output.manifest": sagemaker(adjusted)
        + sagemaker(added, "b.jpg")
        + sagemaker(failed, "c.jpg"),
    }
    data = load(written(content, "a.jpg b.jpg c.jpg"))
    assert (classes_by_image(data), set(corners_of(data))) == ({"a.jpg": "nut", "b.jpg": "nut bolt"}, {BOX})


def test_an_emptied_create_ml_file_is_reported():
    shape = {"label": "nut", "coordinates": {"x": 30, "y": 40, "width": 40, "height": 40}}
    data = load(
        written({"a.json": json.dumps([{"image": "a.jpg", "annotations": [shape]}]), "b.json": ""}, "a.jpg b.jpg")
    )
    assert len(data.splits["train"].records) == 1
    assert [(problem.file[-6:], problem.action) for problem in data.problems] == [("b.json", "left its image out")]
