"""Compare training runs by what their folders hold."""

import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ssdc import outputs, runs
from ssdc.compare.trials import Trial, rank
from ssdc.config.load import Request, to_stored
from ssdc.config.schema import spell
from ssdc.config.settings import Settings
from ssdc.data.seen import Seen
from ssdc.diagnostics import SsdcError, listing
from ssdc.evaluate.history import History, best_epoch, overlay_histories, read_history
from ssdc.model.file import load_past
from ssdc.passes.pipeline import compile_network

log = logging.getLogger(__name__)
MOST_CURVES = 12  # of the best runs
GROUPS = {"network.name": "network"}  # keys as they are typed
YARDSTICK = ("dataset.format", "dataset.root", "dataset.val", "dataset.holdout", "eval.")


@dataclass(frozen=True)
class Comparison:
    runs: list[Trial]  # the best first; `swept` holds the settings that differ
    plot: Path | None

    def to_json(self) -> list[dict[str, Any]]:
        return [{"run": run.folder, "settings": run.swept, **run.figures} for run in self.runs]


def compare(named: Sequence[Path], plot: Path | None, overwrite: bool) -> Comparison:
    folders = list({folder.resolve(): folder for path in named for folder in _find_runs(path)}.values())
    if not folders:
        raise SsdcError("usage", "there is nothing to compare", help="as in: ssdc compare runs/a runs/b")
    histories = {str(folder): read_history(folder) for folder in folders}
    settings = [Request(config=folder / runs.CONFIG).settings() for folder in folders]
    trials = rank(
        [
            Trial(folder, differing, "ok", figures=_measure(own, histories[folder]))
            for folder, own, differing in zip(histories, settings, _find_differences(settings), strict=True)
        ]
    )
    if unlike := [key for key in trials[0].swept if key.startswith(YARDSTICK)]:
        log.warning("These runs differ in %s, so their mAP may not be comparable", listing(unlike))
    elif len(_find_validation_sets(folders)) > 1:
        log.warning("These runs were scored on different images, so their mAP may not be comparable")
    if plot:
        with outputs.writing(plot, overwrite) as scratch:
            overlay_histories({trial.folder: histories[trial.folder] for trial in trials[:MOST_CURVES]}, scratch)
    return Comparison(trials, plot)


def _find_runs(path: Path) -> list[Path]:
    """A run's folder or a file in it, or a folder of runs, such as a sweep's."""
    folder = path.parent if path.is_file() else path
    candidates = [folder] if _is_run(folder) or not path.is_dir() else sorted(folder.glob("[!.]*"))
    if found := list(filter(_is_run, candidates)):
        return found
    raise SsdcError("no-run", "there is no training run here", path, help="name the `out` folder of one")


def _is_run(folder: Path) -> bool:
    return all(os.path.isfile(folder / name) for name in (runs.CONFIG, runs.METRICS))


def _find_validation_sets(folders: Sequence[Path]) -> set[frozenset[bytes]]:
    """Equal settings do not mean equal images: another seed holds out others, and a folder may have grown."""
    pasts = [load_past(folder / runs.LAST) for folder in folders if (folder / runs.LAST).is_file()]
    return {past.validated for past in pasts if isinstance(past, Seen)}


def _measure(settings: Settings, history: History) -> dict[str, Any]:
    graph = compile_network(settings, check=False).graph
    return {
        "map": best_epoch(history).get("map") if history else None,
        "macs": graph.macs(),
        "parameters": graph.parameter_count(),
        "epochs": len(history),
        "seconds": history[-1]["seconds"] if history else None,
    }


def _find_differences(settings: Sequence[Settings]) -> list[dict[str, str]]:
    """Where the networks have different names, that stands for all that they are made of."""
    tables = [dict(_flatten(to_stored(own))) for own in settings]
    keys = sorted({key for table in tables for key in table}, key=_top_level_first)
    differing = [key for key in keys if len({table.get(key, "null") for table in tables}) > 1]
    if "network.name" in differing:
        differing = [key for key in differing if key == "network.name" or not key.startswith("network.")]
    return [{GROUPS.get(key, key): table.get(key, "null") for key in differing} for table in tables]


def _top_level_first(key: str) -> tuple[bool, str]:
    return "." in key and key not in GROUPS, key


def _flatten(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for name, value in values.items():
        if isinstance(value, Mapping):
            yield from _flatten(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", spell(value)
