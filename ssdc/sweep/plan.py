"""Sort a sweep's overrides into those that Hydra sweeps, and those that go to every trial as typed."""

import importlib.util
import math
import re

from hydra.core.override_parser.overrides_parser import OverridesParser

from ssdc import host
from ssdc.config import overrides
from ssdc.config.load import Request, hydra_errors, presets
from ssdc.diagnostics import SsdcError
from ssdc.sweep.trial import UNCHECKED

PLUGINS = {"optuna": "sweeper", "joblib": "launcher", "submitit": "launcher", "ray": "launcher"}
SHARING_A_MACHINE = ("joblib", "submitit_local", "ray")
OF_THE_SWEEP = ("out", "overwrite", "search")
SEARCH_PATH = "hydra.searchpath"
SEARCHES_ON_A_CLUSTER = 8  # trials at a time


class SweepOverrides:
    def __init__(self, request: Request) -> None:
        self._request, self._given = request, request.given
        self._launcher = self._given.get("hydra/launcher", "basic")
        self.searches = "search" in self._given or self._given.get("hydra/sweeper") == "optuna"
        self._check_plugins()

        own = {key: value for key, value in self._given.items() if key not in OF_THE_SWEEP and not _is_hydras(key)}
        self._choices = {key: choices for key, value in own.items() if (choices := self._count(key, value))}
        self.fixed = {key: value for key, value in own.items() if key not in self._choices}
        self._check_keys()

    @property
    def flags(self) -> list[str]:
        paths = {"--config-dir": self._request.config_dir, "--config": self._request.config}
        return [word for flag, path in paths.items() if path for word in (flag, str(path))]

    @property
    def gpus(self) -> list[str]:
        """The GPUs that are listed, or for a plain `gpu` all that there are."""
        device = self.fixed.get("device", "cpu")
        if device == "gpu":
            return [f"gpu:{index}" for index in range(host.gpu_count())]
        return re.findall(r"gpu:\d+", device)

    @property
    def side_by_side(self) -> int:
        """How many trials share this machine."""
        if self._launcher not in SHARING_A_MACHINE:
            return 1
        asked = self._given.get("hydra.launcher.n_jobs", "")
        jobs = (int(asked) if asked.isdigit() else 0) or len(self.gpus) or host.cores()
        return jobs if self.searches else int(min(jobs, math.prod(self._choices.values())))

    def for_hydra(self) -> list[str]:
        words = [self._word(key, self._given[key]) for key in self._choices]
        if "search" in self._given:
            # A key that is fixed replaces its range in a ready search.
            words += [self._word(key, value) for key, value in self.fixed.items() if re.fullmatch(r"[\w.-]+", value)]
            words.append(f"search={self._given['search']}")
        search_path = self._request.keeping((SEARCH_PATH, "search")).search_path()
        hydras = [word for word in self._request.words if _is_hydras(overrides.split(word)[0])]
        return [*words, *search_path, *self._optuna_defaults(), *hydras]

    def _optuna_defaults(self) -> list[str]:
        if not self.searches:
            return []
        # A seeded sampler proposes the same trials again, which is what lets an interrupted search continue.
        defaults: dict[str, object] = {"max_failure_rate": 1.0, "sampler.seed": 0}
        defaults["n_jobs"] = SEARCHES_ON_A_CLUSTER if "slurm" in self._launcher else self.side_by_side
        if "search" not in self._given:
            defaults["direction"] = "maximize"
        return [f"hydra.sweeper.{key}={value}" for key, value in defaults.items()]

    def _word(self, key: str, value: str) -> str:
        if key in overrides.GROUPS and "(" not in value:
            known = presets(key, *filter(None, [self._request.config_dir]))
            key = key if set(value.split(",")) <= set(known) else UNCHECKED + key
        return overrides.for_hydra(f"{key}={value}", sweep=True)

    def _count(self, key: str, value: str) -> float:
        """How many values a key is swept over: none if it is fixed, and endless for an interval."""
        if not re.search("[,(]", value):
            return 0
        with hydra_errors():
            override = OverridesParser.create().parse_override(self._word(key, value))
        if override.is_discrete_sweep():
            return len(list(override.sweep_string_iterator()))
        return math.inf if override.is_sweep_override() else 0

    def _check_keys(self) -> None:
        """A mistake that every trial would share is reported once, now."""
        for key in self._choices:
            overrides.check_key(key, self._given[key])
        if not any(key.startswith(overrides.GROUPS) for key in self._choices):
            self._request.keeping(self.fixed).settings()

    def _check_plugins(self) -> None:
        for name, kind in PLUGINS.items():
            wanted = self.searches if name == "optuna" else self._launcher.startswith(name)
            modules = ("hydra_plugins", f"hydra_plugins.hydra_{name}_{kind}")
            if wanted and not all(map(importlib.util.find_spec, modules)):
                message = f"Hydra's {name} {kind} is not installed"
                raise SsdcError("missing-package", message, f"hydra/{kind}", help=host.install_hint(name))


def _is_hydras(key: str) -> bool:
    return key.startswith("hydra") and key != SEARCH_PATH
