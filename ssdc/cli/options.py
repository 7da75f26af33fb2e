"""Arguments that several commands share."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option
from typer.core import TyperCommand

from ssdc.config.overrides import KEY
from ssdc.diagnostics import SsdcError

STYLE: dict[str, Any] = {
    "no_args_is_help": True,
    "rich_markup_mode": None,
    "context_settings": {"help_option_names": ["-h", "--help"]},
}


class Command(TyperCommand):
    """Words mix paths and overrides, which Typer's own usage line and list of arguments cannot show."""

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return [*(param.metavar or "" for param in self.params if param.param_type_name == "argument"), "[OPTIONS]"]


def words_as(usage: str) -> Any:
    return Argument(metavar=usage, hidden=True)


Overrides = Annotated[list[str] | None, words_as("[KEY=VALUE]...")]
ModelAndOverrides = Annotated[list[str] | None, words_as("[MODEL] [KEY=VALUE]...")]
Model = Annotated[Path, words_as("MODEL")]
Json = Annotated[bool, Option("--json", help="Print one JSON value and nothing else.")]
Tiles = Annotated[
    bool | None, Option("--tiles/--no-tiles", help="Cut large images into tiles at the scale of the training images.")
]
ResultFormat = Annotated[Literal["coco", "voc", "ilsvrc"], Option(help="The format of saved detections.")]
Multirun = Annotated[bool, Option("-m", "--multirun", help="Sweep over KEY=A,B values.")]
ConfigDir = Annotated[
    Path | None,
    Option(
        "--config-dir", "-cd", "--config-path", "-cp", metavar="DIR", help="Your own presets, as DIR/network/NAME.yaml."
    ),
]
Config = Annotated[
    Path | None,
    Option("--config", "--config-name", "-cn", metavar="FILE", help="A saved config.yaml or model to start from."),
]


def sources(config_dir: Path | None, config: Path | None) -> dict[str, Any]:
    """Also takes Hydra's spelling, which names a config by its folder and its stem."""
    if config and not config.is_file():
        config = (config_dir or Path()) / (config if config.suffix else config.with_suffix(".yaml"))
    return {"config_dir": config_dir, "config": config}


def paths_and_overrides(words: list[str] | None) -> tuple[list[Path], list[str]]:
    overrides = [word for word in words or () if _is_override(word)]
    return [Path(word) for word in words or () if not _is_override(word)], overrides


def as_overrides(**flags: object) -> list[str]:
    return [f"{key}={value}" for key, value in flags.items() if value is not None]


def at_most(paths: list[Path], most: int) -> list[Path | None]:
    if paths[most:]:
        raise SsdcError("usage", f"`{paths[most]}` is neither expected nor of the form KEY=VALUE", help="see --help")
    return [*paths, *[None] * (most - len(paths))]


def _is_override(word: str) -> bool:
    key, equals, _ = word.lstrip("+~").partition("=")
    return bool((equals or word.startswith("~")) and KEY.fullmatch(key)) and not os.path.exists(word)
