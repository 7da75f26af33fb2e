"""Hand a sweep to Hydra's sweeper and launcher."""

import contextlib
import logging
import shlex
import sys
import warnings
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import hydra

from ssdc import host
from ssdc.config import overrides
from ssdc.config.load import CONF, Request, hydra_errors, own_hydra
from ssdc.diagnostics import RunError
from ssdc.sweep import results
from ssdc.sweep.folder import claim, resumed
from ssdc.sweep.plan import Plan
from ssdc.sweep.results import Trial
from ssdc.sweep.trial import Runner, TrialFailed

log = logging.getLogger(__name__)
QUIET = ("hydra/job_logging=none", "hydra/hydra_logging=none", "hydra.output_subdir=null", "hydra.job.chdir=false")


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
    request = resumed(request)
    plan = Plan(request)
    words = plan.for_hydra()
    folder = claim(command, request, plan.fixed)
    if plan.searches:
        host.require("optuna", "optuna").logging.set_verbosity(logging.ERROR)
    log.info("Sweeping in %s", folder)
    runner = Runner(command, plan.flags, plan.fixed, folder, plan.side_by_side, plan.gpus)
    _run_hydra(runner, [*QUIET, f"hydra.sweep.dir={overrides.quote(str(folder))}", "hydra.sweep.subdir=.hydra", *words])

    trials = results.ranked(results.read_all(folder))
    if results.scored(trials):
        results.plot(trials, folder / results.PLOT)
    return Sweep(folder, trials, ["ssdc", command, *plan.flags, *map("=".join, plan.fixed.items())])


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
        try:
            main()
        except ValueError as error:
            if "No trials are completed" not in str(error):  # Optuna's way to say that all failed
                raise
        except (RuntimeError, AssertionError) as error:
            note = "\n".join(str(error.__context__ or error).strip().splitlines()[-3:])
            remedy = "check the hydra.launcher keys; the same command goes on from the trials that are done"
            raise RunError("launcher", "the launcher failed", "hydra/launcher", note=note, help=remedy) from None
