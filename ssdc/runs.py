"""Folders that hold one run each, be it training, a sweep, a compiled network or an import.

Another run is never replaced unasked. When it is asked for, the new run works in a folder of its own inside the old
one's, which stays whole until the new one has finished.
"""

import shutil
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from ssdc import files, outputs
from ssdc.config import yaml_files
from ssdc.config.load import to_stored
from ssdc.config.settings import Settings
from ssdc.diagnostics import SsdcError
from ssdc.outputs import Output

CONFIG = "config.yaml"
METRICS = "metrics.jsonl"
BEST = "best.safetensors"
LAST = "last.safetensors"
CURVES = "curves.png"
EVALUATION_PICTURES = ("precision_recall.png", "confusion.png", "samples.jpg")
PICTURES = (CURVES, *EVALUATION_PICTURES)
REPORT = "report.html"
EVENTS = "events.out.tfevents.ssdc"  # only with `train.tensorboard`
TRAINING_FILES = (CONFIG, METRICS, BEST, LAST, *PICTURES, REPORT, EVENTS)
SYMBOL_FILES = ("deploy-symbol.json", "train-symbol.json", "anchors.npy")
SWEEP = "sweep.json"
REPLACEMENT = ".replacement"
LOCK = ".ssdc-lock"


def config_text(settings: Settings) -> str:
    return yaml_files.dump(to_stored(settings))


def check_free(settings: Settings, names: Iterable[str] = (), same_config: str = "") -> None:
    """Refuse an `out` that holds another run, or the user's files by these names.

    A folder whose only mark is `same_config` holds this very run.
    """
    if not settings.out:
        return
    folder = Path(settings.out).expanduser()
    output = Output(folder, settings.overwrite)
    has_run = any((folder / name).exists() for name in (METRICS, BEST, LAST, SWEEP, REPLACEMENT))
    has_other_config = output.owns(CONFIG) and (folder / CONFIG).read_bytes() != same_config.encode()
    if (has_run or has_other_config) and not settings.overwrite:
        raise taken_error(folder)
    output.check(names)


def taken_error(folder: Path) -> SsdcError:
    resume = f"continue it with resume={folder}, " if (folder / METRICS).exists() else ""
    remedy = f"choose another out, {resume}or replace it with overwrite=true"
    return SsdcError("exists", "this folder holds another run", folder, help=remedy)


def make_folder(settings: Settings, parent: str) -> Path:
    if not settings.out:
        return files.new_folder(Path(parent, Path(settings.network.name).name))
    folder = Path(settings.out).expanduser()
    folder.mkdir(parents=True, exist_ok=True)
    return folder


@contextmanager
def lock(folder: Path) -> Iterator[None]:
    """Keep other runs out. What was learnt about the folder before this must be checked again."""
    try:
        held = FileLock(folder / LOCK).acquire(timeout=3)
    except Timeout:
        message = "another ssdc is at work in this folder"
        raise SsdcError("exists", message, folder, help="wait for it, or stop it") from None
    with held:
        yield


def write_at_once(settings: Settings, parent: str, contents: Mapping[str, str | bytes], same_config: str = "") -> Path:
    """Write a run whose files are all at hand, and return its folder."""
    check_free(settings, same_config=same_config)
    folder = make_folder(settings, parent)
    with lock(folder):
        check_free(settings, same_config=same_config)
        Output(folder, settings.overwrite).write(contents)
    return folder


def begin_replacement(folder: Path) -> Path:
    files.discard(folder / REPLACEMENT)
    (folder / REPLACEMENT).mkdir()
    return folder / REPLACEMENT


def latest(folder: Path, mark: str) -> Path:
    """Where the run that was begun last keeps its files, of which `mark` is one."""
    return folder / REPLACEMENT if (folder / REPLACEMENT / mark).is_file() else folder


def home(workplace: Path) -> Path:
    """The folder that a run's files end up in."""
    return workplace.parent if workplace.name == REPLACEMENT else workplace


def finish_replacement(workplace: Path, old_files: Collection[Path]) -> None:
    """Put a finished run in place of the old one. It is copied, so that resuming can do this again after a crash."""
    output = Output(home(workplace), overwrite=True)
    names = set(outputs.files_under(workplace)) - {Path(outputs.LEDGER)}
    with output.staging() as scratch:
        for name in names:
            with files.replacing(scratch / name) as copy:
                shutil.copyfile(workplace / name, copy)
    output.remove(set(old_files) - names)
    files.discard(workplace)
