"""Make a detector report its classes as `dataset.rename` and `dataset.classes` have them."""

from dataclasses import replace

import numpy as np

from ssdc.boxes.objects import Found
from ssdc.boxes.suppression import suppress
from ssdc.data.class_choice import ClassChoice
from ssdc.diagnostics import SsdcError, listing
from ssdc.model.detector import Detector

NOT_KEPT = -1


def with_chosen_classes(detector: Detector) -> Detector:
    """The keys that a model was trained with change nothing, since its classes came from them."""
    settings = detector.settings
    choice = ClassChoice.of(settings.dataset).for_model()
    names = [choice.name_of(name) for name in detector.classes]
    if names == detector.classes or settings.loss.map_object_to_agnostic:
        return detector
    classes = choice.names_of(detector.classes)
    if not classes:
        remedy = f"choose from {listing(detector.classes, 20)}"
        raise SsdcError("unknown-class", "the model knows none of these classes", "dataset.classes", help=remedy)
    new_numbers = np.array([classes.index(name) if name else NOT_KEPT for name in names])
    merged = [number for number, name in enumerate(classes) if names.count(name) > 1]

    def finish(outputs: list[np.ndarray], threshold: float) -> tuple[Found, bool]:
        found, is_capped = detector.finish(outputs, threshold)
        found = replace(found, classes=new_numbers[found.classes])
        is_kept = found.classes != NOT_KEPT
        for number in merged:  # an object may have been found as each of them
            rows = np.flatnonzero(found.classes == number)
            is_kept[np.delete(rows, suppress(found.boxes[rows], settings.detect.nms_threshold))] = False
        return found[is_kept], is_capped

    category_ids = detector.category_ids and choice.ids_of(detector.category_ids)
    return replace(detector, classes=classes, finish=finish, category_ids=category_ids)
