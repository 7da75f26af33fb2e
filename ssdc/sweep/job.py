"""Hand a sweep to Hydra's sweeper and launcher."""

import contextlib
import logging
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from hydra import initialize_config_dir
from hydra.core.global_hydra import GlobalHydra

from ssdc import host, outputs
from ssdc.compare.trials import Trial, rank, select_scored
from ssdc.config import overrides
from ssdc.config.load import CONF, Request, hydra_errors, own_hydra
from ssdc.diagnostics import RunError
from ssdc.sweep import folder as sweep_folder
from ssdc.sweep import results
from ssdc.sweep.plan import SweepOverrides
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
    request = sweep_folder.recall_request(request)
    asked = SweepOverrides(request)
    words = asked.for_hydra()
    with sweep_folder.claim(command, request, asked.fixed) as workplace:
        log.info("Sweeping in %s", workplace)
        runner = Runner(command, asked.flags, asked.fixed, workplace, asked.side_by_side, asked.gpus)
        places = [f"hydra.sweep.dir={overrides.quote(str(workplace))}", "hydra.sweep.subdir=.hydra"]
        with _quiet_optuna() if asked.searches else contextlib.nullcontext():
            _run_hydra(runner, [*QUIET, *places, *words])
        trials = results.read_all(workplace)
        if select_scored(trials):
            with outputs.writing(workplace / results.PLOT, overwrite=False) as scratch:
                results.plot(rank(trials), scratch)
        folder = sweep_folder.finish(workplace)
    shared = ["ssdc", command, *asked.flags, *map("=".join, asked.fixed.items())]
    return Sweep(folder, rank(results.read_all(folder)), shared)


@contextlib.contextmanager
def _quiet_optuna() -> Iterator[None]:
    optuna = host.require("optuna", "optuna")
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(logging.ERROR)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(verbosity)


def _run_hydra(runner: Runner, words: list[str]) -> None:
    """Not through `hydra.main`, which reads `sys.argv` with a parser that Python 3.14 refuses."""
    with (
        host.ignore_warnings(),
        own_hydra(),
        hydra_errors(),
        initialize_config_dir(str(CONF), job_name="ssdc", version_base="1.3"),
        contextlib.suppress(TrialFailed),
    ):
        hydra = GlobalHydra.instance().hydra
        assert hydra
        try:
            hydra.multirun("config", runner, [*words, "hydra.mode=MULTIRUN"])
        except ValueError as error:
            if "No trials are completed" not in str(error):  # Optuna's way to say that all failed
                raise
        except (RuntimeError, AssertionError) as error:
            note = "\n".join(str(error.__context__ or error).strip().splitlines()[-3:])
            remedy = "check the hydra.launcher keys; the same command goes on from the trials that are done"
            raise RunError("launcher", "the launcher failed", "hydra/launcher", note=note, help=remedy) from None
