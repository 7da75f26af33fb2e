"""Arguments that several commands share."""

import os
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from ssdc.config.overrides import KEY
from ssdc.diagnostics import SsdcError

Overrides = Annotated[
    list[str] | None, Argument(metavar="[KEY=VALUE]...", help="Hydra overrides; see docs/keys.md.", show_default=False)
]
Model = Annotated[Path, Argument(metavar="MODEL", help="A .safetensors or .onnx file.", show_default=False)]
Json = Annotated[bool, Option("--json", help="Print one JSON value and nothing else.")]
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
