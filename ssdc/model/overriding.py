"""Lay the user's overrides on the settings that a trained model holds."""

from dataclasses import replace
from pathlib import Path

from ssdc.config.load import Request, to_stored
from ssdc.config.settings import Data, Settings
from ssdc.data.dataset import pin_paths
from ssdc.data.seen import NOTHING, Past, SplitByName
from ssdc.diagnostics import SsdcError

# The keys that may be given. The others describe the model itself.
FREE = (
    "backend",
    "device",
    "threads",
    "overwrite",
    "dataset",
    "detect",
    "eval",
    "seed",
    "train.workers",
    "train.stall_seconds",
)


def apply_overrides(own: Settings, request: Request) -> Settings:
    for key in request.given:
        if not any(key == free or key.startswith(f"{free}.") for free in FREE):
            request.settings(to_stored(own))  # a misspelling gets its own message
            message = f"`{key}` does not apply to a trained model, which describes itself"
            raise SsdcError("conflict", message, key, help="leave it out, or fine-tune with `ssdc train init=MODEL`")
    own = replace(own, backend=None, device=Settings.device, threads=None)
    settings = request.settings(to_stored(own)) if request.words else own
    if "dataset.root" in request.given and "dataset.holdout" not in request.given:
        return replace(settings, dataset=_choose_data(own.dataset, settings.dataset, "dataset" in request.given))
    return settings


def past_for(past: Past, settings: Settings, request: Request) -> Past:
    """`dataset.holdout=0` asks for every image. Any other share tells a model of format 1 where its data is now."""
    if "dataset.holdout" not in request.given:
        return past
    if isinstance(past, SplitByName) and settings.dataset.holdout:
        return SplitByName(settings.dataset, settings.seed)
    return past if settings.dataset.holdout else NOTHING


def _choose_data(own: Data, asked: Data, names_format: bool) -> Data:
    """A model's own folder is read as it was then. Elsewhere, only the images that it was trained on are left out."""
    if not _is_same_folder(pin_paths(asked).root, own.root):
        return replace(asked, holdout=0)
    if names_format:
        return replace(asked, holdout=own.holdout)
    named = {key: value for key in ("train", "val", "names") if (value := getattr(asked, key))}
    return replace(own, rename=asked.rename, classes=asked.classes, **named)


def _is_same_folder(first: str | None, second: str | None) -> bool:
    return bool(first and second and Path(first).resolve() == Path(second).resolve())
