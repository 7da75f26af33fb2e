"""The pictures of a report. However large the dataset is, there are only so many, of so many bytes."""

import base64
import io
import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable

import numpy as np
from PIL import Image

from ssdc.boxes import geometry
from ssdc.data import images
from ssdc.data.records import Record
from ssdc.diagnostics import SsdcError
from ssdc.evaluate.confusion import Cell
from ssdc.evaluate.errors import NONE, Kind
from ssdc.evaluate.score import Evaluation
from ssdc.report.facts import Facts, rank_images
from ssdc.report.suspects import Suspect

WORST, MOST_IMAGES, MOST_PAIRS = 30, 100, 300
EXAMPLES = 5  # of a cell or a kind of error
IMAGE_SIDE, MOST_IMAGE_BYTES = 640, 5_000_000
MOST_SUSPECTS, CROP_SIDE = 60, 240
SURROUNDINGS, SMALLEST_CROP = 2, 64  # a crop's side, in lengths of its box and in pixels
QUALITY = 65


def find_examples(evaluation: Evaluation) -> dict[Cell | Kind, list[int]]:
    """For each cell of the confusion matrix and each kind of error, the images with the most of it."""
    pairs = evaluation.pairs
    groups: dict[Cell | Kind, list[int]] = defaultdict(list)
    columns = (column.tolist() for column in (pairs.images, pairs.true, pairs.detected, pairs.kinds))
    for image, true, detected, kind in zip(*columns, strict=True):
        groups[true, detected].append(image)
        if kind != Kind.RIGHT:
            groups[Kind(kind)].append(image)

    def importance(group: Cell | Kind) -> tuple[bool, int]:
        return isinstance(group, Kind) or group[0] != group[1], len(groups[group])

    return {
        group: [image for image, _ in Counter(groups[group]).most_common(EXAMPLES)]
        for group in sorted(groups, key=importance, reverse=True)
    }


def show_images(evaluation: Evaluation, examples: Iterable[list[int]], name_of: Callable[[Record], str]) -> list[Facts]:
    """The worst images, and then an example of everything in turn for as long as there is room. The worst first."""
    ranking = rank_images(evaluation).tolist()
    in_turn = (image for turn in itertools.zip_longest(*examples) for image in turn if image is not None)
    wanted = list(dict.fromkeys([*ranking[:WORST], *in_turn]))[:MOST_IMAGES]
    shown, room = {}, MOST_IMAGE_BYTES
    for image in wanted:
        record = evaluation.records[image]
        whole = np.array([0, 0, record.shape.width, record.shape.height])
        view = _show(record, whole, IMAGE_SIDE)
        room -= len(view["picture"])
        if room < 0:
            break
        shown[image] = {"name": name_of(record), **view, **_describe_boxes(evaluation, image)}
    return [shown[image] for image in ranking if image in shown]


def show_suspect(suspect: Suspect) -> Facts:
    boxes = np.array([opinion.box for opinion in (suspect.detected, suspect.label) if opinion])
    bounds = np.concatenate([boxes[:, :2].min(axis=0), boxes[:, 2:].max(axis=0)])
    image = np.array([suspect.record.shape.width, suspect.record.shape.height])
    sides = np.minimum(max(SURROUNDINGS * geometry.sides(bounds).max(), SMALLEST_CROP), image)
    corner = np.clip(geometry.centres(bounds) - sides / 2, 0, image - sides)
    window = np.concatenate([corner, corner + sides]).round().astype(int)
    near = geometry.intersection(window[None], suspect.record.pixel_boxes())[0] > 0
    others = suspect.record.pixel_boxes()[near][:MOST_PAIRS]
    return {**suspect.to_json(), **_show(suspect.record, window, CROP_SIDE), "others": others.round().tolist()}


def _describe_boxes(evaluation: Evaluation, image: int) -> Facts:
    pairs, errors = evaluation.pairs, evaluation.errors
    found, truth = evaluation.found[image], evaluation.truth[image]

    def describe(row: int) -> Facts:
        pair = {"kind": Kind(pairs.kinds[row]).key, "true": int(pairs.true[row]), "detected": int(pairs.detected[row])}
        if pairs.objects[row] != NONE:
            pair["label"] = _round(truth.boxes[pairs.objects[row] - errors.objects.starts[image]])
        if pairs.detections[row] != NONE:
            own_row = pairs.detections[row] - errors.detections.starts[image]
            pair |= {"box": _round(found.boxes[own_row]), "score": round(float(found.scores[own_row]), 2)}
        return pair

    rows = np.flatnonzero(pairs.images == image)
    errors_first = rows[np.argsort(pairs.kinds[rows] == Kind.RIGHT, kind="stable")]
    kinds = Counter(Kind(kind).key for kind in pairs.kinds[rows[pairs.is_error[rows]]])
    return {"pairs": [describe(row) for row in errors_first[:MOST_PAIRS]], "errors": dict(kinds.most_common())}


def _show(record: Record, window: np.ndarray, side: int) -> Facts:
    """A part of an image as a JPEG in a URL. Without the image, the page draws the boxes on grey."""
    view = {"window": window.tolist(), "picture": ""}
    reduction = images.reduction_for(int(geometry.sides(window).max()), side)
    try:
        pixels = images.decode(record.picture, reduction)
    except SsdcError:  # a file of detections is scored without the images
        return view
    image = Image.fromarray(pixels)
    left, top, right, bottom = window / record.shape.box_scale * (*image.size, *image.size)
    image = image.crop((int(left), int(top), math.ceil(right), math.ceil(bottom)))
    image.thumbnail((side, side), Image.Resampling.BILINEAR)
    image.save(encoded := io.BytesIO(), "JPEG", quality=QUALITY)
    return view | {"picture": f"data:image/jpeg;base64,{base64.b64encode(encoded.getvalue()).decode()}"}


def _round(box: np.ndarray) -> list[float]:
    return [round(value, 1) for value in box.tolist()]
