"""What a dataset holds, and what training will see of it."""

import itertools
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ssdc.boxes import geometry
from ssdc.config.settings import Settings
from ssdc.data import leaks
from ssdc.data.loader import Loader
from ssdc.data.records import Dataset, Problem
from ssdc.diagnostics import count, listing
from ssdc.passes import fit
from ssdc.passes.pipeline import taps_on_offer
from ssdc.pictures import draw
from ssdc.prepare.anchors import advise_on_small_boxes
from ssdc.prepare.setup import make_plan, training_boxes
from ssdc.size import Size


def check(dataset: Dataset, settings: Settings) -> dict[str, Any]:
    settings = make_plan(settings, dataset).settings
    graph, boxes = taps_on_offer(settings), training_boxes(settings, dataset)
    stride, shorter = fit.finest_stride(graph), (geometry.sides(boxes) * graph.size.xy).min(axis=1)
    counts = {role: Counter(label.name for label in split.labels()) for role, split in dataset.splits.items()}
    smallest, median, largest = np.quantile(shorter, [0, 0.5, 1]).round(1).tolist()
    problems = leaks.find_twins(dataset) + dataset.problems
    if small := int((shorter < stride).sum()):
        problem = f"at this input size, the finest stride ({stride} px) is longer than {count(small, 'training box')}"
        action = f"kept them; {advise_on_small_boxes(settings, graph, boxes)} would help find them"
        problems.append(Problem(str(dataset.root), problem, action))
    if untaught := [name for name in dataset.classes if not counts["train"][name]]:
        problem = f"no training box is of {listing(untaught)}"
        problems.append(Problem(str(dataset.root), problem, "kept them in the class list"))
    return {
        "format": dataset.format,
        "classes": dataset.classes,
        "splits": {
            role: {
                "name": split.name,
                "images": len(split.records),
                "background_images": sum(not record.labels for record in split.records),
                "boxes": split.boxes,
                "dropped": split.dropped,
                "classes": {name: counts[role][name] for name in dataset.classes},
            }
            for role, split in dataset.splits.items()
        },
        "box_sizes": {
            "data_shape": list(graph.size),
            "finest_stride": stride,
            "below_finest_stride": small,
            "smallest": smallest,
            "median": median,
            "largest": largest,
        },
        "problems": [problem._asdict() for problem in problems],
    }


def preview(dataset: Dataset, settings: Settings, path: Path, images: int) -> None:
    settings = make_plan(settings, dataset).settings
    single = replace(settings, train=replace(settings.train, accumulate=1, workers=0))
    loader, tiles = Loader(dataset, single, batch_size=1), []
    batches = itertools.chain.from_iterable(loader.epoch(epoch, len) for epoch in itertools.count(1))
    for batch in itertools.islice(batches, images):
        pixels, (objects,) = draw.fit_longer_side(batch.images[0], 360), batch.objects
        objects = objects[~objects.cut]
        tiles.append(
            draw.boxes(pixels, objects.boxes * Size(*pixels.shape[:2]).box_scale, objects.classes, dataset.classes)
        )
    draw.save(draw.sheet(tiles), path)
