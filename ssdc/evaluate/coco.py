"""COCO's twelve figures, from faster-coco-eval."""

from collections.abc import Sequence
from dataclasses import replace

from ssdc.boxes.objects import Found
from ssdc.data.records import Dataset
from ssdc.data.writers import coco_annotations

PRECISIONS = ("map", "map50", "map75", "map_small", "map_medium", "map_large")
RECALLS = ("mar1", "mar10", "mar100", "mar_small", "mar_medium", "mar_large")
FIGURES = PRECISIONS + RECALLS


def coco_figures(dataset: Dataset, found: Sequence[Found]) -> tuple[dict[str, float], dict[str, float]]:
    """The figures, with -1 for a size that has no objects, and each class's AP."""
    from faster_coco_eval import COCO, COCOeval_faster  # slow to import

    def quiet(*_: object) -> None: ...

    # The reference breaks ties between images by their ids.
    records = dataset.splits["val"].records
    ids = [record.id if isinstance(record.id, int) else 0 for record in records]
    order = sorted(range(len(records)), key=ids.__getitem__)
    renumbered = [replace(records[at], id=None) for at in order]
    truth = COCO(coco_annotations(renumbered, dataset.classes), print_function=quiet)
    results = [
        {"image_id": image, "category_id": index + 1, "bbox": [x1, y1, x2 - x1, y2 - y1], "score": score}
        for image, at in enumerate(order, 1)
        for index, score, (x1, y1, x2, y2) in found[at].rows()
    ]
    if not results:
        return dict.fromkeys(FIGURES, 0.0), dict.fromkeys(dataset.classes, 0.0)
    evaluation = COCOeval_faster(truth, truth.loadRes(results), "bbox", print_function=quiet)
    evaluation.run()
    precision = evaluation.eval["precision"][..., 0, -1].mean(axis=(0, 1))  # over IoUs and recalls, at any size
    figures = dict(zip(FIGURES, map(float, evaluation.stats[: len(FIGURES)]), strict=True))
    return figures, dict(zip(dataset.classes, precision.tolist(), strict=True))
