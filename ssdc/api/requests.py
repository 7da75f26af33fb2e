"""From a function's arguments to a request for settings."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from ssdc.config.load import Request

if TYPE_CHECKING:
    from collections.abc import Sequence


File = str | PathLike[str]


def make_request(overrides: Sequence[str], config_dir: File | None = None, config: File | None = None) -> Request:
    return Request(overrides, Path(config_dir) if config_dir else None, Path(config) if config else None)


def as_override(tiles: bool | None) -> list[str]:
    return [] if tiles is None else [f"detect.tiles={tiles}"]


def names_dataset(request: Request) -> bool:
    return any(key.partition(".")[0] == "dataset" for key in request.given)
