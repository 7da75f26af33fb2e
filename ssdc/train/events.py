"""A run's history as TensorBoard's events."""

import tempfile
import time
from pathlib import Path
from types import ModuleType

from ssdc import files, host, runs
from ssdc.evaluate.history import History

TAGS = {"loss": "train/loss", "map": "val/map"}


def library() -> ModuleType:
    return host.require("tensorboardX", "tensorboard")


def begin(folder: Path, history: History) -> None:
    if not (folder / runs.EVENTS).exists():
        files.write(folder / runs.EVENTS, _encode(history))


def add(folder: Path, line: dict[str, float]) -> None:
    """TensorBoard holds the file open, and would not see one that took its place."""
    with files.explain_write_errors(folder / runs.EVENTS), (folder / runs.EVENTS).open("ab") as file:
        file.write(_encode([line]))


def _encode(history: History) -> bytes:
    with tempfile.TemporaryDirectory() as scratch:  # the library names its own file, anew for each writer
        with library().SummaryWriter(scratch) as writer:
            for line in history:
                moment = time.time() - (history[-1]["seconds"] - line["seconds"])
                for key in TAGS.keys() & line.keys():
                    writer.add_scalar(TAGS[key], line[key], line["epoch"], moment)
        (written,) = Path(scratch).iterdir()
        return written.read_bytes()
