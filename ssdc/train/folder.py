"""A run's folder. Files are written in an order that leaves it fit to resume at any moment."""

import json
import logging
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ssdc import files, runs
from ssdc.config.settings import Settings
from ssdc.diagnostics import SsdcError
from ssdc.evaluate.history import History, best_epoch, plot_history
from ssdc.model import file
from ssdc.model.file import Model, Progress
from ssdc.outputs import Output
from ssdc.report.page import is_report
from ssdc.train import events

log = logging.getLogger(__name__)


@contextmanager
def begin(folder: Path, settings: Settings, history: History) -> Iterator[Path]:
    """Hold the run's folder, and yield the one to train in, which has the config and is fit to resume."""
    with runs.lock(folder):
        files.remove_leftovers(folder)
        workplace = _check_resumed(settings, history) if settings.resume else _choose_workplace(folder, settings)
        Output(workplace, overwrite=True).write({runs.CONFIG: runs.config_text(settings)})
        _write_metrics(workplace, history)
        if settings.train.tensorboard:
            events.begin(workplace, history)
        try:
            yield workplace
        except KeyboardInterrupt:
            best = workplace / runs.BEST
            left = (
                f"The best model so far is {best}" if best.exists() else "No epoch had ended, so there is no model yet"
            )
            log.info("Interrupted. %s; go on with: ssdc train resume=%s", left, shlex.quote(str(folder)))
            raise
        except Exception:
            if workplace != folder and not (workplace / runs.LAST).exists():
                files.discard(workplace)  # it came to nothing, and must not hide the old run from `resume`
            raise


def finish(workplace: Path) -> None:
    folder = runs.home(workplace)
    if folder != workplace:
        old_pictures = [Path(name) for name in runs.PICTURES if Output(folder).owns(name)]
        runs.finish_replacement(workplace, [*old_pictures, Path(runs.EVENTS)])


def _choose_workplace(folder: Path, settings: Settings) -> Path:
    runs.check_free(settings, runs.TRAINING_FILES)  # another run may have come and gone while the data was read
    present = {name for name in (*runs.TRAINING_FILES, runs.REPLACEMENT) if (folder / name).exists()}
    never_trained = present == {runs.CONFIG, runs.METRICS} and not (folder / runs.METRICS).stat().st_size
    return runs.begin_replacement(folder) if present and not never_trained else folder


def _check_resumed(settings: Settings, history: History) -> Path:
    workplace = Path(settings.resume or "")
    last = workplace / runs.LAST
    on_disk = file.load_progress(last).history if last.exists() else []
    if on_disk != history or not workplace.exists():
        message = "another ssdc has trained in this folder in the meantime"
        raise SsdcError("exists", message, runs.home(workplace), help="run this command again")
    output = Output(workplace, settings.overwrite)
    if not output.has_written(runs.CONFIG):  # a run of ssdc 0.1.0, or one that was copied without its ledger
        output.adopt(runs.PICTURES)
        if is_report(workplace / runs.REPORT):
            output.adopt([runs.REPORT])
    output.check([*runs.PICTURES, runs.REPORT])
    return workplace


def save_epoch(folder: Path, model: Model, progress: Progress) -> None:
    """`last` goes after `best` and holds the history, so it alone says which epochs are done."""
    if best_epoch(progress.history) is progress.history[-1]:
        file.save(model, folder / runs.BEST)
    file.save(model, folder / runs.LAST, progress)
    _write_metrics(folder, progress.history)
    if model.settings.train.tensorboard:
        events.add(folder, progress.history[-1])
    with Output(folder, overwrite=True).staging() as scratch:  # the run has claimed this name
        plot_history(progress.history, scratch / runs.CURVES)


def load_saved(folder: Path) -> tuple[Model | None, Progress]:
    if not (folder / runs.LAST).exists():
        return None, Progress()
    return file.load(folder / runs.LAST), file.load_progress(folder / runs.LAST)


def find_resumed(named: str) -> Path:
    """The folder that the run to resume was training in."""
    path = Path(named).expanduser()
    folder = path.parent if path.is_file() else runs.latest(path, runs.METRICS)
    if not (folder / runs.CONFIG).is_file() or not (folder / runs.METRICS).is_file():
        raise SsdcError(
            "no-run", "there is no training run here to resume", folder, help="name the `out` folder of one"
        )
    return folder


def _write_metrics(folder: Path, history: History) -> None:
    files.write(folder / runs.METRICS, "".join(f"{json.dumps(line)}\n" for line in history))
