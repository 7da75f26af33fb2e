"""Pictures of an evaluation: precision against recall, confusion, and sample detections."""

import os
from pathlib import Path

import numpy as np

from ssdc import runs
from ssdc.data import images
from ssdc.evaluate.confusion import most_confused
from ssdc.evaluate.score import Evaluation
from ssdc.pictures import draw
from ssdc.pictures.figure import figure

MOST_CURVES = 12
SAMPLES = 9


def write_plots(evaluation: Evaluation, folder: Path) -> None:
    for plot, name in zip((_precision_recall, _confusion, _samples), runs.EVALUATION_PICTURES, strict=True):
        plot(evaluation, folder / name)


def _precision_recall(evaluation: Evaluation, path: Path) -> None:
    weakest = sorted(evaluation.curves, key=lambda name: evaluation.classes[name]["ap"])[:MOST_CURVES]
    with figure(path, 7.5, 4.5) as (axes,):
        lines = {}
        for name, curve in evaluation.curves.items():
            colour = draw.colour(evaluation.names.index(name)) if name in weakest else "0.85"
            rises = np.flatnonzero(np.diff(curve.hits, prepend=0))
            steps = np.append(0, curve.recall[rises]), np.append(curve.envelope[rises], 0)
            (lines[name],) = axes.step(*steps, where="post", color=colour, zorder=2 + (name in weakest))
        labels = [f"{name}  {evaluation.classes[name]['ap']:.3f}" for name in weakest]
        title = "AP" if len(weakest) == len(lines) else "Lowest AP"
        axes.legend([lines[name] for name in weakest], labels, title=title, loc="upper left", bbox_to_anchor=(1, 1))
        axes.set(
            xlabel="Recall",
            ylabel="Precision",
            xlim=(0, 1),
            ylim=(0, 1.02),
            title=f"mAP {evaluation.map:.3f} ({evaluation.metric})",
        )


def _confusion(evaluation: Evaluation, path: Path) -> None:
    cells = evaluation.pairs.count_cells()
    shown = most_confused(cells)
    names = [evaluation.names[index] for index in shown[:-1]]
    counts = np.array([[cells[true, detected] for detected in shown] for true in shown])
    shares, side = counts / counts.sum(axis=1, keepdims=True).clip(1), 4 + 0.3 * len(shown)
    with figure(path, side + 0.5, side) as (axes,):
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
        for row, column in np.argwhere(counts):
            colour = "white" if shares[row, column] > 0.6 else "black"
            axes.text(column, row, counts[row, column], ha="center", va="center", color=colour)
        axes.set_xticks(range(len(shown)), [*names, "(missed)"], rotation=45, ha="right")
        axes.set_yticks(range(len(shown)), [*names, "(background)"])
        axes.set(xlabel="Detected", ylabel="True", title=f"At a score of {evaluation.threshold:.2f} or more")
        axes.grid(False)


def _samples(evaluation: Evaluation, path: Path) -> None:
    tiles = []
    for at in np.unique(np.linspace(0, len(evaluation.records) - 1, SAMPLES).astype(int)):
        record, found = evaluation.records[at], evaluation.found[at]
        if record.picture.paint or os.path.isfile(record.picture.path):
            found = found[found.scores >= evaluation.threshold]
            pixels = draw.fit_longer_side(images.decode(record.picture), draw.TILE)
            boxes = found.boxes * pixels.shape[0] / record.shape[0]
            tiles.append(draw.boxes(pixels, boxes, found.classes, evaluation.names, found.scores))
    if tiles:
        draw.save(draw.sheet(tiles), path)
