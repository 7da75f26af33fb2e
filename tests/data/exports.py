"""Small exports of labelling tools. Each function takes the shapes of `a.jpg`, which is 100 x 80."""

import json


def cvat(*shapes, image="a.jpg", attributes=""):
    element = f'<image id="0" name="{image}" width="100" height="80" {attributes}>{"".join(shapes)}</image>'
    return f"<annotations><version>1.1</version>{element}</annotations>"


def cvat_video(*shapes, meta=""):
    return f'<annotations><meta>{meta}</meta><track id="0" label="nut">{"".join(shapes)}</track></annotations>'


def labelme(*shapes, image="a.jpg"):
    listed = [{"label": "nut", "shape_type": kind, "points": points} for kind, points in shapes]
    return json.dumps({"shapes": listed, "imagePath": image, "imageHeight": 80, "imageWidth": 100})


def region(**value):
    return {"from_name": "label", "original_width": 100, "original_height": 80, "value": value}


def task(*regions, image="a.jpg", **annotation):
    return {"data": {"image": image}, "annotations": [{"result": list(regions), **annotation}]}


def label_studio(*regions, **keys):
    return json.dumps([task(*regions, **keys)])


def createml(image="a.jpg", x=30):
    shape = {"label": "nut", "coordinates": {"x": x, "y": 40, "width": 40, "height": 40}}
    return json.dumps([{"image": image, "annotations": [shape]}])


def via_images(*shapes, attributes=None):
    stated = {"kind": "nut"} if attributes is None else attributes
    regions = [{"shape_attributes": shape, "region_attributes": stated} for shape in shapes]
    return {"a.jpg123": {"filename": "a.jpg", "regions": regions}}


def via(*shapes, **keys):
    return json.dumps(via_images(*shapes, **keys))


def sagemaker_job(job, name="nut", left=10, **metadata):
    box = {"class_id": 0, "left": left, "top": 20, "width": 40, "height": 40}
    labels = {"annotations": [box], "image_size": [{"width": 100, "height": 80}]}
    return {job: labels, f"{job}-metadata": {"class-map": {"0": name}, **metadata}}


def sagemaker(jobs, image="a.jpg"):
    return json.dumps({"source-ref": f"s3://bucket/{image}", **jobs}) + "\n"


# In each tool's terms, a nut from (10, 20) to (50, 60).
CVAT_BOX = '<box label="nut" xtl="10" ytl="20" xbr="50" ybr="60"/>'
PERCENT = {"x": 10, "y": 25, "width": 40, "height": 50}
RECTANGLE = region(**PERCENT, rotation=0, rectanglelabels=["nut"])
VIA_BOX = {"name": "rect", "x": 10, "y": 20, "width": 40, "height": 40}
VIA_CSV = (
    "filename,file_size,file_attributes,region_count,region_id,region_shape_attributes,region_attributes\n"
    'a.jpg,123,"{}",1,0,"{""name"":""rect"",""x"":10,""y"":20,""width"":40,""height"":40}","{""kind"":""nut""}"\n'
)
EXPORTS = {
    "cvat": ("annotations.xml", cvat(CVAT_BOX, attributes='subset="Train"')),
    "cvat-video": ("annotations.xml", cvat_video(CVAT_BOX.replace('label="nut"', 'frame="0" outside="0"'))),
    "labelme": ("a.json", labelme(("rectangle", [[50, 60], [10, 20]]))),
    "labelstudio": ("export.json", label_studio(RECTANGLE)),
    "labelstudio-min": (
        "export.json",
        json.dumps([{"id": 1, "photo": "a.jpg", "label": [RECTANGLE["value"]], "annotation_id": 1}]),
    ),
    "createml": ("labels.json", createml()),
    "via": ("via.json", via(VIA_BOX)),
    "via-csv": ("via.csv", VIA_CSV),
    "sagemaker": ("output.manifest", sagemaker(sagemaker_job("boxes"))),
}
