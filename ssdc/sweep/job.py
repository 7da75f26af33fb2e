"""Hand a sweep to Hydra's sweeper and launcher."""

import contextlib
import importlib.util
import json
import logging
import math
import re
import shlex
import shutil
import sys
import warnings
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from unittest import mock

import hydra
from hydra.core.override_parser.overrides_parser import OverridesParser

from ssdc import files, host, runs
from ssdc.config import overrides
from ssdc.config.load import CONF, Request, hydra_errors, own_hydra, presets
from ssdc.diagnostics import RunError, SsdcError
from ssdc.sweep import results
from ssdc.sweep.results import Trial
from ssdc.sweep.trial import UNCHECKED, Runner, TrialFailed

log = logging.getLogger(__name__)
PLUGINS = {"optuna": "sweeper", "joblib": "launcher", "submitit": "launcher", "ray": "launcher"}
QUIET = ("hydra/job_logging=none", "hydra/hydra_logging=none", "hydra.output_subdir=null", "hydra.job.chdir=false")
# A seeded sampler proposes the same trials again, which is what lets an interrupted search continue.
OPTUNA_DEFAULTS = {"direction": "maximize", "max_failure_rate": "1.0", "sampler.seed": "0"}


@dataclass(frozen=True)
class Sweep:
    folder: Path
    trials: list[Trial]  # the best first
    command: list[str]  # less the swept keys

    @property
    def failed(self) -> list[Trial]:
        return [trial for trial in self.trials if trial.status != "ok"]

    def repeat(self, trial: Trial) -> str:
        """The command that runs one trial again."""
        return shlex.join([*self.command, *map("=".join, trial.swept.items())])


def sweep(command: str, request: Request) -> Sweep:
    request = _resumed(request)
    given = request.given
    of_hydra = [
        word
        for word in request.words
        if overrides.split(word)[0].startswith("hydra") and "hydra.searchpath" not in word
    ]
    own = {
        key: value for key, value in given.items() if not key.startswith("hydra") and key not in ("out", "overwrite")
    }
    _check_plugins(given)
    with hydra_errors():
        parsed = {
            key: OverridesParser.create().parse_override(overrides.for_hydra(f"{key}={value}", True))
            for key, value in own.items()
            if not value.endswith(".yaml")
        }
    swept = {key: override for key, override in parsed.items() if override.is_sweep_override()}
    fixed = {key: value for key, value in own.items() if key not in swept and key != "search"}
    fixed |= {key: value for key, value in given.items() if key == "hydra.searchpath"}
    search_path = replace(
        request, words=[f"{k}={v}" for k, v in given.items() if k in ("hydra.searchpath", "search")]
    ).search_path()
    _check_keys(request, fixed, swept)

    optuna = "search" in given or given.get("hydra/sweeper") == "optuna"
    trials = (
        math.inf
        if optuna
        else math.prod(len(list(o.sweep_string_iterator())) for o in swept.values() if o.is_discrete_sweep())
    )
    side_by_side = int(min(_side_by_side(given), trials))
    if optuna:
        defaults = OPTUNA_DEFAULTS | {
            "n_jobs": str(side_by_side if "slurm" not in given.get("hydra/launcher", "") else 8)
        }
        of_hydra[:0] = [
            f"hydra.sweeper.{key}={value}"
            for key, value in defaults.items()
            if key != "direction" or "search" not in given
        ]
    folder = _claim(command, request, fixed)
    flags = [
        part
        for flag, path in (("--config-dir", request.config_dir), ("--config", request.config))
        if path
        for part in (flag, str(path))
    ]
    runner = Runner(command, flags, fixed, folder, side_by_side, _gpus(fixed.get("device", "cpu")))

    # A fixed key is shown to Hydra only so that it can replace a range of a ready search.
    shown = {
        key: value
        for key, value in own.items()
        if key not in fixed or ("search" in given and re.fullmatch(r"[\w.-]+", value))
    }
    words = [overrides.for_hydra(f"{_guarded(key, value, request)}={value}", True) for key, value in shown.items()]
    log.info("Sweeping in %s", folder)
    _run_hydra(
        runner,
        [
            *words,
            *search_path,
            *QUIET,
            f"hydra.sweep.dir={overrides.quote(str(folder))}",
            "hydra.sweep.subdir=.hydra",
            *of_hydra,
        ],
    )

    done = results.ranked(results.read_all(folder))
    if results.scored(done):
        results.plot(done, folder / results.PLOT)
    return Sweep(folder, done, ["ssdc", command, *flags, *map("=".join, fixed.items())])


def _run_hydra(runner: Runner, words: list[str]) -> None:
    def task(config: object) -> float | list[float]:
        return runner(config)

    main = hydra.main(str(CONF), "config", version_base="1.3")(task)
    with (
        mock.patch.object(sys, "argv", ["ssdc", "--multirun", *words]),
        host.environment(HYDRA_FULL_ERROR="1"),  # errors come to us, and are not printed
        warnings.catch_warnings(),
        own_hydra(),
        hydra_errors(),
        contextlib.suppress(TrialFailed),
    ):
        warnings.simplefilter("ignore")
        if "hydra.sweeper.sampler.seed=0" in words:
            host.require("optuna", "optuna").logging.set_verbosity(logging.ERROR)
        try:
            main()
        except ValueError as error:
            if "No trials are completed" not in str(error):  # Optuna's way to say that all failed
                raise
        except (RuntimeError, AssertionError) as error:
            note = "\n".join(str(error.__context__ or error).strip().splitlines()[-3:])
            remedy = "check the hydra.launcher keys; the same command goes on from the trials that are done"
            raise RunError("launcher", "the launcher failed", "hydra/launcher", note=note, help=remedy) from None


def _resumed(request: Request) -> Request:
    if not (named := request.given.get("resume")):
        return request
    path = Path(named, runs.SWEEP)
    if not path.is_file():
        raise SsdcError("no-run", "there is no sweep here to resume", named, help="name the `out` folder of one")
    saved = files.read_json(path, 1)
    added = [word for word in request.words if not word.startswith("resume=")]
    config_dir, config = (Path(saved[key]) if saved[key] else None for key in ("config_dir", "config"))
    return Request([*saved["words"], *added, f"out={named}"], config_dir, config)


def _claim(command: str, request: Request, fixed: dict[str, str]) -> Path:
    """The sweep's folder. One that holds a sweep with the same fixed keys is continued."""
    given = request.given
    folder = Path(given["out"]).expanduser() if "out" in given else files.new_folder(Path("runs", "sweep"))
    mark = {
        "command": command,
        "fixed": fixed,
        "config_dir": str(request.config_dir or ""),
        "config": str(request.config or ""),
    }
    earlier = files.read_json(folder / runs.SWEEP, 1) if (folder / runs.SWEEP).is_file() else {}
    other = any(earlier[key] != value for key, value in mark.items()) if earlier else (folder / runs.CONFIG).exists()
    if given.get("overwrite", "").lower() == "true":
        for trial in folder.glob("*/.trial.lock"):
            shutil.rmtree(trial.parent)
    elif other or folder.is_file():
        raise SsdcError(
            "exists",
            "this folder holds another run",
            folder,
            help="choose another out, or replace it with overwrite=true",
        )
    words = [word for word in request.words if overrides.split(word)[0] not in ("out", "overwrite")]
    files.write(folder / runs.SWEEP, json.dumps(mark | {"words": words}, indent=2))
    return folder.absolute()


def _check_keys(request: Request, fixed: dict[str, str], swept: Collection[str]) -> None:
    """A mistake that every trial would share is reported once, now."""
    words = [f"{key}={value}" for key, value in fixed.items()]
    if not any(key in overrides.GROUPS for key in swept):
        replace(request, words=words).settings()
    for key in swept:
        overrides.check_key(key, request.given[key])


def _check_plugins(given: dict[str, str]) -> None:
    named = " ".join([given.get("hydra/sweeper", ""), given.get("hydra/launcher", ""), "optuna" * ("search" in given)])
    for name, kind in PLUGINS.items():
        if name in named and not (
            importlib.util.find_spec("hydra_plugins") and importlib.util.find_spec(f"hydra_plugins.hydra_{name}_{kind}")
        ):
            raise SsdcError(
                "missing-package",
                f"Hydra's {name} {kind} is not installed",
                f"hydra/{kind}",
                help=host.install_hint(name),
            )


def _guarded(key: str, choices: str, request: Request) -> str:
    known = presets(key, *filter(None, [request.config_dir])) if key in overrides.GROUPS else None
    return (
        UNCHECKED + key
        if known is not None and "(" not in choices and not set(choices.split(",")) <= set(known)
        else key
    )


def _side_by_side(given: dict[str, str]) -> int:
    if given.get("hydra/launcher") not in ("joblib", "submitit_local", "ray"):
        return 1
    jobs = given.get("hydra.launcher.n_jobs", "")
    return int(jobs) if jobs.isdigit() and int(jobs) else len(_gpus(given.get("device", "cpu"))) or host.cores()


def _gpus(device: str) -> list[str]:
    """The GPUs that are listed, or for a plain `gpu` all that there are."""
    return re.findall(r"gpu:\d+", device) or [
        f"gpu:{index}" for index in range(host.gpu_count() if device == "gpu" else 0)
    ]
