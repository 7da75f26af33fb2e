"""Turn a PriorBox layer into a tap's fields."""

import math

from ssdc.boxes.anchors import Priors
from ssdc.config import limits
from ssdc.importers.caffe.prototxt import Blob
from ssdc.importers.caffe.schema import Message, tidy
from ssdc.importers.foreign import Entry
from ssdc.passes.anchors import CAFFE_VARIANCE


def describe_anchors(prior: Blob) -> Entry:
    prior.check_fields()
    param = prior.layer.prior_box_param
    if len(param.min_size) + len(param.aspect_ratio) > limits.ANCHORS_PER_CELL:
        raise prior.refuse(f"over {limits.ANCHORS_PER_CELL} anchors a cell")
    if not param.min_size and not param.width:
        raise prior.refuse("no min_size")
    if len(param.width) != len(param.height) or len(param.max_size) not in (0, len(param.min_size)):
        raise prior.refuse("sizes that do not pair up")
    if not all(value > 0 for value in (*param.min_size, *param.max_size, *param.aspect_ratio)):
        raise prior.refuse("a size or ratio that is not above 0")
    tap = _describe_shapes(param)
    for key in ("step", "step_h", "step_w", "img_size", "img_h", "img_w"):
        if value := getattr(param, key):
            tap[key] = tidy(value)
    if param.offset != 0.5:
        tap["offset"] = tidy(param.offset)
    if param.clip:
        tap["clip"] = True
    return tap | {"variance": [tidy(value) for value in param.variance or CAFFE_VARIANCE]}


def _describe_shapes(param: Message) -> Entry:
    if param.width:  # OpenCV's own form
        return {"boxes": [[tidy(side) for side in box] for box in zip(param.width, param.height, strict=True)]}
    listed = {key: [tidy(value) for value in getattr(param, key)] for key in ("min_size", "max_size", "aspect_ratio")}
    if any(size % 1 for size in listed["min_size"] + listed["max_size"]):
        return {"boxes": _list_boxes(**listed, flip=param.flip)}
    tap: Entry = {key: values if values[1:] else values[0] for key, values in listed.items() if values}
    return tap if param.flip else tap | {"flip": False}


def _list_boxes(
    min_size: list[float], max_size: list[float], aspect_ratio: list[float], flip: bool
) -> list[list[float]]:
    """OpenCV keeps the fractions of a size, which a tap's `min_size` would drop."""
    ratios = [1.0]
    for ratio in aspect_ratio:
        if not any(math.isclose(ratio, present, abs_tol=1e-6) for present in ratios):
            ratios += [ratio, 1 / ratio] if flip else [ratio]
    boxes = []
    for index, low in enumerate(min_size):
        sizes = (low, math.sqrt(low * max_size[index])) if max_size else (low,)
        boxes += [[round(side, 3) for side in box] for box in Priors(sizes, tuple(ratios)).sides()]
    return boxes
