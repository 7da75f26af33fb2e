"""A run's figures, epoch by epoch: reading them and drawing their curves."""

import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ssdc import files, runs
from ssdc.config import limits
from ssdc.diagnostics import SsdcError
from ssdc.pictures import draw
from ssdc.pictures.figure import figure

History = list[dict[str, float]]
TITLES = {"loss": "Training loss", "map": "Validation mAP", "epoch": "Epoch", "seconds": "Seconds"}


def best_epoch(history: History) -> dict[str, float]:
    """The latest of the epochs with the highest mAP."""
    return max(reversed(history), key=lambda line: line.get("map", -1))


def read_history(folder: Path) -> History:
    path = folder / runs.METRICS
    try:
        history = [json.loads(line) for line in files.read_text(path, limits.LABEL_FILE_MB).split("\n") if line.strip()]
        if all(
            line.keys() >= {"epoch", "seconds", "loss"} and all(map(math.isfinite, line.values())) for line in history
        ):
            return history
    except ValueError, TypeError, AttributeError, OverflowError, RecursionError:
        pass
    remedy = f"`ssdc train resume={folder}` writes it again"
    raise SsdcError("syntax", "this is not the history of a run", path, help=remedy)


def plot_history(history: History, path: Path) -> None:
    """It is drawn after every epoch, so its margins are fixed: fitting them would double the time."""
    with figure(path, 9, 3.5, panels=2, margins=(0.06, 0.14, 0.98, 0.9)) as panels:
        for axes, key in zip(panels, ("loss", "map"), strict=True):
            _draw_curve(axes, history, "epoch", key, draw.colour(0))
            _label(axes, "epoch", key)


def overlay_histories(histories: Mapping[str, History], path: Path) -> None:
    """The curves of several runs, by their names. The last panel shows which run learns soonest."""
    with figure(path, 14, 4, panels=3) as panels:
        for axes, (x, y) in zip(panels, [("epoch", "loss"), ("epoch", "map"), ("seconds", "map")], strict=True):
            for index, history in enumerate(histories.values()):
                _draw_curve(axes, history, x, y, draw.colour(index))
            _label(axes, x, y)
        panels[-1].legend(panels[-1].lines, histories, loc="upper left", bbox_to_anchor=(1, 1))


def _draw_curve(axes: Any, history: History, x: str, y: str, colour: str) -> None:
    lines = [line for line in history if y in line]
    axes.plot([line[x] for line in lines], [line[y] for line in lines], color=colour, marker="o", markersize=3)


def _label(axes: Any, x: str, y: str) -> None:
    axes.set(xlabel=TITLES[x], ylim=(0, 1.02 if y == "map" else None))
    axes.set_title(TITLES[y], y=1)  # a stated height spares matplotlib the search for one
    axes.xaxis.get_major_locator().set_params(integer=True, min_n_ticks=1, nbins=6)
