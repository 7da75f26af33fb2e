"""Compose settings with Hydra. Nothing past this module sees a `DictConfig`."""

import copy
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, cast

import yaml
from hydra import compose, initialize_config_dir
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.errors import HydraException
from omegaconf import OmegaConf, open_dict
from omegaconf.errors import OmegaConfBaseException

from ssdc import host
from ssdc.config import class_keys, interpolation, overrides, yaml_files
from ssdc.config.network import NetworkFile
from ssdc.config.schema import plain, typed
from ssdc.config.settings import Data, Settings
from ssdc.config.tables import fill_unset, overlay
from ssdc.diagnostics import SsdcError, first_line, suggest

_PACKAGE = Path(__file__).parents[1]
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"
FROM_FILE = "from_file"
OF_ONE_COMMAND = ("out", "overwrite", "resume")


@dataclass(frozen=True)
class Request:
    """What the user asked for: overrides, a folder of their own presets, and a saved config to start from."""

    words: Sequence[str] = ()
    config_dir: Path | None = None
    config: Path | None = None

    @property
    def given(self) -> dict[str, str]:
        return dict(map(overrides.split, self.words))

    def with_default(self, key: str, value: str) -> Request:
        return self if key in self.given or self.config else replace(self, words=[f"{key}={value}", *self.words])

    def keeping(self, keys: Collection[str]) -> Request:
        return replace(self, words=[word for word in self.words if overrides.split(word)[0] in keys])

    def alone(self) -> Settings:
        """The overrides with no default network, dataset or recipe beneath them."""
        return self.settings({})

    def settings(self, base: Mapping[str, Any] | None = None) -> Settings:
        """The overrides laid on `base` where there is one, else on the defaults."""
        if self.config:
            base = yaml_files.load(self.config)
        given = self.given
        unchosen = [f"~{group}" for group in ("network", "dataset", "recipe") if group not in given]
        values = self._compose([] if base is None else unchosen)
        if "search" in given or any(key.startswith("hydra/") for key in given):
            raise SsdcError("override", "sweepers and launchers run only in a sweep", help="add -m")
        if base is not None:
            class_keys.follow_renaming(_stored_data(base), values.get("dataset") or {})
            values = overlay(_without_replaced(base, given), values)
        _fill_by_head(values)
        return typed(Settings, values, "")

    def search_path(self) -> list[str]:
        """The override that shows Hydra the user's folders, which are checked first."""
        folders = self._folders()
        for folder in folders:
            _check_folder(folder)
        for group, choices in self.given.items():
            known = presets(group, *folders) if group in overrides.GROUPS and not _is_file(choices) else None
            if known is not None and not set(choices.split(",")) & set(known):
                raise _unknown_preset(group, choices, folders)
        quoted = ",".join(overrides.quote(f"file://{folder.absolute()}") for folder in folders)
        return [f"hydra.searchpath=[{quoted}]"] if folders else []

    def _for_hydra(self) -> list[str]:
        words = self.keeping(self.given.keys() - {"hydra.searchpath"}).words
        return [*(overrides.for_hydra(_with_file_registered(word)) for word in words), *self.search_path()]

    def _folders(self) -> list[Path]:
        listed = re.findall(r"[^\[\],'\"]+", self.given.get("hydra.searchpath", ""))
        folders = [Path(entry.strip().removeprefix("file://")) for entry in listed if entry.strip()]
        return [self.config_dir, *folders] if self.config_dir else folders

    def _compose(self, more: list[str]) -> dict[str, Any]:
        with host.GLOBAL_STATE, hydra_errors(), own_hydra(), initialize_config_dir(str(CONF), version_base="1.3"):
            config = compose("config", [*more, *self._for_hydra()], return_hydra_config=True)
            with open_dict(config):
                preset = config.pop("hydra").runtime.choices.get("network")
            interpolation.check_network(cast(dict[str, Any], OmegaConf.to_container(config)))
            values: Any = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
        if "~network" not in more and isinstance(values.get("network"), dict):
            choice = self.given.get("network") or preset
            values["network"].setdefault("name", Path(choice).stem if _is_file(choice) else choice)
        if isinstance(values.get("dataset"), dict):
            class_keys.parse_in_place(values["dataset"])
        return dict(values)


def presets(group: str, *folders: Path) -> list[str]:
    return sorted(path.stem for folder in (CONF, *folders) for path in (folder / group).glob("*.yaml"))


def to_stored(settings: Settings) -> dict[str, Any]:
    """The settings as they go into `config.yaml` and model files."""
    return {key: value for key, value in plain(settings).items() if key not in OF_ONE_COMMAND}


@contextmanager
def own_hydra() -> Iterator[None]:
    """Set aside the Hydra instance of a calling application, since there can be only one."""
    theirs = copy.copy(GlobalHydra.instance())
    GlobalHydra.instance().clear()
    try:
        yield
    finally:
        GlobalHydra.set_instance(theirs)


@contextmanager
def hydra_errors() -> Iterator[None]:
    try:
        yield
    except yaml.YAMLError as error:
        raise yaml_files.syntax_error(error) from None
    except RecursionError:
        message = "a `defaults` list or a reference leads back to itself"
        raise SsdcError("cycle", message, "network", help="start from another file than this one") from None
    except (HydraException, OmegaConfBaseException, ValueError) as error:
        if "Ambiguous value" in str(error) or "multirun" in str(error):
            remedy = "add -m to sweep over the values, or write a list as [a,b]"
        else:
            remedy = "correct that value; a list is written [a,b] and odd text is quoted"
        where = getattr(error, "override", "") or getattr(error, "full_key", "")
        cause = first_line(error.__cause__) if error.__cause__ else ""
        note = cause if cause != first_line(error) else ""
        raise SsdcError("config", first_line(error), str(where).lstrip("+"), note=note, help=remedy) from None


def _is_file(choice: str) -> bool:
    return choice.lower().endswith((".yaml", ".yml"))


def _with_file_registered(word: str) -> str:
    """`network=path/to/net.yaml` names a file that need not lie in a config folder."""
    group, choice = overrides.split(word)
    if group != "network" or not _is_file(choice):
        return word
    content = yaml_files.load(Path(choice).expanduser())
    ConfigStore.instance().store(FROM_FILE, content, group)
    return f"{group}={FROM_FILE}"


def _unknown_preset(group: str, name: str, folders: list[Path]) -> SsdcError:
    own = [path for folder in folders for path in (folder / group).glob("*.*")]
    misnamed = [f"rename {path} to {name}.yaml" for path in own if path.name.partition(".")[0] == name]
    return SsdcError(
        f"unknown-{group}",
        f"there is no {group} called `{name}`",
        group,
        note=f"your own go in DIR/{group}/NAME.yaml, with --config-dir DIR",
        help=misnamed[0] if misnamed else suggest(name, presets(group, *folders), group + "={}"),
    )


def _check_folder(folder: Path) -> None:
    if not folder.is_dir():
        raise SsdcError("missing-file", "there is no such config folder", folder, help="check the path")
    for group in overrides.GROUPS:
        for path in (folder / group).rglob("*.yaml"):
            if (CONF / path.relative_to(folder)).exists():
                raise SsdcError(
                    "shadowed",
                    f"ssdc has its own {group} called `{path.stem}`, which would hide this one",
                    path,
                    help=f"rename the file, for example to my_{path.name}",
                )
            # From another package a file could set Hydra's `_target_` keys, and so run code.
            moves = re.search(r"@\s*(package|_global_|hydra)", yaml_files.checked_text(path))
            if moves and group in ("network", "dataset"):
                raise SsdcError("config", f"a {group} file may set only its own keys", path, help="remove the @package")


def _stored_data(base: Mapping[str, Any]) -> Data:
    return typed(Data, base.get("dataset") or {}, "dataset")


def _without_replaced(base: Mapping[str, Any], given: Mapping[str, str]) -> dict[str, Any]:
    """Choosing a group, or other data, replaces what was stored and does not merge with it."""
    replaced = {key for key in given if key in overrides.GROUPS} | set(OF_ONE_COMMAND)
    if "recipe" in given:
        replaced |= {"augment", "loss", "train", "detect", "eval"}
    stored = _stored_data(base)
    root = stored.root
    named = [Path(given[key]).absolute() for key in ("dataset.train", "dataset.val") if key in given]
    if "dataset.root" in given or any(path.is_file() and not (root and path.is_relative_to(root)) for path in named):
        replaced.add("dataset")
        root = None
    if "network" in given:
        replaced.add("data_shape")
    kept = {key: value for key, value in base.items() if key not in replaced}
    if given.get("dataset", "shapes") != "shapes":
        kept["dataset"] = {"root": root}  # the same folder, read as another format
    if "dataset" in replaced and (stored.rename or stored.classes):  # they say what is to be found, in any data
        kept["dataset"] = kept.get("dataset", {}) | plain({"rename": stored.rename, "classes": stored.classes})
    return kept


def _fill_by_head(values: dict[str, Any]) -> None:
    """A recipe may hold keys for each kind of head. They fill in what neither it nor the user has set."""
    if by_head := values.pop("by_head", None):
        network = typed(NetworkFile, values.get("network") or {}, "network")
        fill_unset(values, by_head.get("anchor_free" if network.is_anchor_free else "anchored") or {})
