"""A run's folder. Files are written in an order that leaves it fit to resume at any moment."""

import json
import logging
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from ssdc import files, runs
from ssdc.config.settings import Settings
from ssdc.diagnostics import SsdcError
from ssdc.model import file
from ssdc.model.file import Model, Progress
from ssdc.pictures.figure import figure

log = logging.getLogger(__name__)
History = list[dict[str, float]]


@contextmanager
def held(folder: Path) -> Iterator[None]:
    try:
        with FileLock(folder / ".lock", timeout=3):
            for leftover in folder.glob(f"{files.SCRATCH}*"):
                leftover.unlink()
            yield
    except KeyboardInterrupt:
        log.info("Interrupted; go on with: ssdc train resume=%s", shlex.quote(str(folder)))
        raise
    except Timeout:
        raise SsdcError(
            "exists", "another ssdc is training in this folder", folder, help="wait for it, or stop it"
        ) from None


def begin(folder: Path, settings: Settings, history: History) -> None:
    if not history:
        for name in (runs.LAST, runs.BEST):
            (folder / name).unlink(missing_ok=True)
    files.write(folder / runs.CONFIG, runs.config_text(settings))
    _write_metrics(folder, history)


def save_epoch(folder: Path, model: Model, progress: Progress) -> None:
    """`last` goes after `best` and holds the history, so it alone says which epochs are done."""
    if best_epoch(progress.history) is progress.history[-1]:
        file.save(model, folder / runs.BEST)
    file.save(model, folder / runs.LAST, progress)
    _write_metrics(folder, progress.history)


def best_epoch(history: History) -> dict[str, float]:
    """The latest of the epochs with the highest mAP."""
    return max(reversed(history), key=lambda line: line.get("map", -1))


def saved(folder: Path) -> tuple[Model | None, Progress]:
    if not (folder / runs.LAST).exists():
        return None, Progress()
    return file.load(folder / runs.LAST), file.load_progress(folder / runs.LAST)


def resumed(named: str) -> Path:
    folder = Path(named).expanduser()
    folder = folder.parent if folder.is_file() else folder
    if not (folder / runs.CONFIG).is_file() or not (folder / runs.METRICS).is_file():
        raise SsdcError(
            "no-run", "there is no training run here to resume", folder, help="name the `out` folder of one"
        )
    return folder


def plot_history(folder: Path, history: History) -> None:
    with figure(folder / "curves.png", 9, 3.5, panels=2) as panels:
        for axes, key, title in zip(panels, ("loss", "map"), ("Training loss", "Validation mAP"), strict=True):
            lines = [line for line in history if key in line]
            axes.plot([line["epoch"] for line in lines], [line[key] for line in lines], marker="o", markersize=3)
            axes.set(xlabel="Epoch", title=title, ylim=(0, 1 if key == "map" else None))
            axes.xaxis.get_major_locator().set_params(integer=True, min_n_ticks=1)


def _write_metrics(folder: Path, history: History) -> None:
    files.write(folder / runs.METRICS, "".join(f"{json.dumps(line)}\n" for line in history))
