"""The few things that matter most, each as a plain sentence with its remedy."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ssdc.diagnostics import count
from ssdc.evaluate.errors import Kind
from ssdc.evaluate.history import History, best_epoch
from ssdc.evaluate.score import Evaluation
from ssdc.report.facts import SIZES, Context, Facts, measure_scales
from ssdc.report.suspects import Suspect

NOTABLE = 0.015  # in mAP
NOTABLE_SHARE = 0.15  # of the objects of a class or a size
HOPELESS = 0.1  # as mAP
FEW_OBJECTS = 20  # the score of fewer is mostly luck
FEW_EVALUATIONS = 3
LATE = 2 / 3  # of a run
SHRUNK = 0.85  # the network sees an image at less than this scale
LARGER = 1.5  # the most by which an input is advised to grow


class Finding(NamedTuple):
    topic: str
    text: str
    remedy: str = ""  # with anything to type in backquotes. It never holds a user's names.


class Advice(NamedTuple):
    errors: str
    remedy: str


ADVICE = {
    Kind.WRONG_CLASS.key: Advice(
        "objects given the wrong class",
        "Check that the classes are labelled alike throughout. Add examples of the confused ones, or merge them with "
        "`dataset.rename`.",
    ),
    Kind.POOR_BOX.key: Advice(
        "poorly placed boxes",
        "Check that the labels are tight, and drawn by one rule where objects touch or are cut off. Then train for "
        "longer, or on a larger input.",
    ),
    Kind.BOTH.key: Advice(
        "poor boxes of the wrong class", "Look at these images for unlabelled objects, and train for longer."
    ),
    Kind.DUPLICATE.key: Advice("duplicate detections", "Lower `detect.nms_threshold`, which needs no training."),
    Kind.BACKGROUND.key: Advice(
        "detections on the background",
        "Look through the suspect labels first, since an object with no label counts here. Then add images of what "
        "fools the model, each with a label file that has no boxes.",
    ),
    Kind.MISS.key: Advice("missed objects", "Look at the misses for what they share, and label more images like them."),
}


def find(evaluation: Evaluation, context: Context, facts: Facts, suspects: Sequence[Suspect]) -> list[Finding]:
    return [
        *_on_leaks(context),
        *_on_failure(evaluation, context),
        *_on_errors(facts),
        *_on_classes(evaluation, facts),
        *_on_labels(context, suspects),
        *_on_sizes(evaluation, context, facts),
        *_on_epochs(context.history),
    ]


def _on_leaks(context: Context) -> Iterator[Finding]:
    if context.is_training_data:
        text = "The model was trained on these images, so its score here says little about new ones."
        yield Finding(
            "leaks", text, "Use this report to mend labels, and judge the model on images that it has not seen."
        )
    for leak in context.leaks:
        yield Finding("leaks", f"The splits leak: {leak}.", "Keep each scene or clip in one split, and train again.")


def _on_failure(evaluation: Evaluation, context: Context) -> Iterator[Finding]:
    if context.settings and evaluation.map < HOPELESS:
        remedy = (
            "See with `ssdc data preview` that the boxes lie on their objects. If they do, train for longer, and from "
            "pretrained weights."
        )
        yield Finding("training", "The model finds almost nothing in these images.", remedy)


def _on_errors(facts: Facts) -> Iterator[Finding]:
    gains = {kind: figures["gain"] for kind, figures in facts["errors"].items()}
    first, second, *_ = sorted(gains, key=lambda kind: -gains[kind])
    if gains[first] < NOTABLE:
        yield Finding("errors", f"No kind of error costs as much as {NOTABLE} mAP.")
        return
    text = f"The costliest errors are {ADVICE[first].errors}: mending them would add {gains[first]:.3f} mAP."
    yield Finding("errors", text, ADVICE[first].remedy)
    if gains[second] >= max(NOTABLE, gains[first] / 2):
        yield Finding("errors", f"Next come {ADVICE[second].errors}, at {gains[second]:.3f}.", ADVICE[second].remedy)


def _on_classes(evaluation: Evaluation, facts: Facts) -> Iterator[Finding]:
    costs = facts["costs"]
    name = max(costs, key=lambda name: costs[name]["gain"], default=None)
    if name is None or len(costs) < 2 or costs[name]["gain"] < NOTABLE / 3:
        return
    figures, chief = evaluation.classes[name], costs[name]["chief_error"]
    text = (
        f"The weakest class is “{name}”, with an AP of {figures['ap']:.2f}. It costs {costs[name]['gain']:.3f} mAP, "
        f"above all through {ADVICE[chief].errors}."
    )
    mistaken = (cell for cell in facts["confusion"] if cell["true"] == name and cell["detected"] not in (name, None))
    if (cell := next(mistaken, None)) and cell["count"] >= NOTABLE_SHARE * figures["objects"]:
        text += f" It is taken for “{cell['detected']}” in {cell['count']:,} of {count(figures['objects'], 'case')}."
    if figures["objects"] < FEW_OBJECTS:
        remedy = f"With {count(figures['objects'], 'object')} to score, that is partly luck. Label more of this class."
    else:
        remedy = "Filter the worst images by this class, mend its labels, and add images like those that fail."
    yield Finding("classes", text, remedy)


def _on_labels(context: Context, suspects: Sequence[Suspect]) -> Iterator[Finding]:
    if not suspects:
        return
    kinds = Counter(suspect.kind for suspect in suspects)
    words = {"missing_label": "missing", "wrong_class": "of the wrong class", "poor_box": "far off"}
    shares = ", ".join(f"{number:,} {words[kind]}" for kind, number in kinds.most_common())
    text = f"The model doubts {count(len(suspects), 'label')}: {shares}."
    remedy = "Go through the suspect labels from the top, until most are the model's own mistakes."
    if context.training_key:
        remedy += f" `ssdc eval MODEL {context.training_key} --report FILE` searches all the training images."
    yield Finding("labels", text, remedy)


def _on_sizes(evaluation: Evaluation, context: Context, facts: Facts) -> Iterator[Finding]:
    sizes = {name: size for name, size in facts["sizes"].items() if size["objects"] >= FEW_OBJECTS}
    if not sizes:
        return
    smallest, *_ = sizes
    name, best = min(sizes, key=lambda name: sizes[name]["recall"]), max(size["recall"] for size in sizes.values())
    size = sizes[name]
    are_all_small = list(sizes) == ["small"]
    shortfall = (1 if are_all_small else best) - size["recall"]
    if shortfall < NOTABLE_SHARE or size["gain"] < NOTABLE:
        if context.settings:
            yield Finding(
                "sizes", "No size of object stands out as weak, so a larger input would probably bring little."
            )
        return
    beside = "" if are_all_small else f", against {best:.0%} at the best size"
    subject = f"{name.title()} objects ({_spell_size(name)})"
    text = f"{subject} cost {size['gain']:.3f} mAP: {size['recall']:.0%} are found{beside}."
    if name == smallest:
        yield Finding("sizes", text, _advise_on_input(evaluation, context))
    else:
        yield Finding("sizes", text, "A larger input would not help. Add images with objects of this size.")


def _spell_size(name: str) -> str:
    medium, large = SIZES["medium"], SIZES["large"]
    lengths = {"small": f"under {medium}", "medium": f"{medium} to {large}", "large": f"over {large}"}
    return f"{lengths[name]} pixels of the input"


def _advise_on_input(evaluation: Evaluation, context: Context) -> str:
    settings = context.settings
    if settings is None:
        return "Give the detector a larger input, or cut the images into tiles."
    scale = float(np.median(measure_scales(evaluation, settings)))
    if scale >= SHRUNK:
        return "A larger input would not help much, since the network sees nearly every pixel. Add examples of them."
    seen = f"The network sees the images at {scale:.0%} of their size"
    factor = min(LARGER, 1 / scale)
    if tile := settings.detect.tile:
        height, width = (round(side / factor) for side in tile)
        return f"{seen}, so smaller tiles should help: train with `detect.tile_size=[{height},{width}]`."
    step = settings.network.sizing.step
    height, width = (step * round(side * factor / step) for side in settings.size)
    return f"{seen}, so a larger input should help: train with `data_shape=[{height},{width}]`."


def _on_epochs(history: History) -> Iterator[Finding]:
    scored = [line for line in history if "map" in line]
    if len(scored) < FEW_EVALUATIONS:
        return
    best, last, epochs = best_epoch(history), scored[-1], len(history)
    early = max([line for line in scored if line["epoch"] <= LATE * epochs] or scored[:1], key=lambda line: line["map"])
    if best["map"] - last["map"] >= NOTABLE:
        text = f"mAP peaked at epoch {best['epoch']} of {epochs}, and then fell by {best['map'] - last['map']:.3f}."
        yield Finding("epochs", text, "More epochs would not help. More images would.")
    elif best["map"] - early["map"] >= NOTABLE:
        text = f"mAP was still rising: it gained {best['map'] - early['map']:.3f} in the last third of the run."
        yield Finding("epochs", text, f"More epochs should help: try `train.epochs={2 * epochs}`.")
    else:
        yield Finding(
            "epochs", f"mAP had levelled off by epoch {early['epoch']} of {epochs}, so more epochs would bring little."
        )
