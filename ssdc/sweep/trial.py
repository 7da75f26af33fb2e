"""Run one trial. This is the task that Hydra hands to its launchers, so it may run on another machine."""

import hashlib
import itertools
import json
import re
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout
from hydra.core.hydra_config import HydraConfig
from omegaconf import OmegaConf

from ssdc import host, processes, runs
from ssdc.compare.trials import Trial
from ssdc.config import overrides
from ssdc.sweep import results

UNCHECKED = "unchecked."  # hides a choice from Hydra, which would refuse the whole sweep over one unknown name
LOG, LOCK = "log.txt", ".trial.lock"
WRITES_UTF8 = {"PYTHONIOENCODING": "utf-8"}  # on Windows, Python writes to a file or a pipe in a local code page
FOLDER_NAME = re.compile(r"\d{3,}-[0-9a-f]{6}")  # a number, and a hash of the swept values


class TrialFailed(Exception):
    """Tells a sweeper that there is no score."""


@dataclass(frozen=True)
class Runner:
    command: str
    flags: list[str]
    fixed: dict[str, str]
    folder: Path
    side_by_side: int  # trials that share this machine
    gpus: list[str]  # to divide among them

    def __call__(self, _: object) -> float | list[float]:
        hydra = HydraConfig.get()
        chosen = dict(map(overrides.split, hydra.overrides.task))
        swept = {
            key.removeprefix(UNCHECKED): _unquote(value)
            for key, value in chosen.items()
            if key not in self.fixed and key != "search"
        }
        trial = self._run(int(hydra.job.num), swept)
        if trial.status != "ok":
            raise TrialFailed(trial.reason)
        score = float(trial.figures.get("map") or 0)
        two_goals = OmegaConf.is_list(hydra.sweeper.get("direction"))
        return [score, float(trial.figures["macs"])] if two_goals else score

    def _run(self, number: int, swept: dict[str, str]) -> Trial:
        # The folder is known by its settings, so a sweep that is run again finds what it has done.
        mark = hashlib.sha1(json.dumps(sorted(swept.items())).encode()).hexdigest()[:6]
        folder = next(self.folder.glob(f"*-{mark}"), self.folder / f"{number:03}-{mark}")
        folder.mkdir(exist_ok=True)
        with FileLock(folder / LOCK):
            if (earlier := results.read(folder)) and earlier.status == "ok":
                return earlier
            with self.share() as share:
                trial = self._attempt(folder, swept, share)
            results.record(trial, self.folder)
        score = f"mAP {trial.figures['map']:.3f}" if trial.figures.get("map") is not None else "done"
        outcome = score if trial.status == "ok" else f"failed: {trial.reason}"
        print(f"Trial {folder.name}  {trial.label}  {outcome}", file=sys.stderr, flush=True)
        return trial

    def _attempt(self, folder: Path, swept: dict[str, str], share: dict[str, str]) -> Trial:
        keys = self.fixed | swept | {"out": str(folder), "overwrite": "true"}
        flags = self.flags
        if self.command == "train" and (folder / runs.LAST).exists():
            keys, flags = {"resume": str(folder)}, []
        with (folder / LOG).open("w+", encoding="utf-8", errors="replace") as log:
            arguments = [self.command, "--json", *flags, *map("=".join, (keys | share).items())]
            child = processes.start(arguments, WRITES_UTF8, stdout=subprocess.PIPE, stderr=log)
            try:
                output, _ = child.communicate()
            finally:
                child.kill()
            log.seek(0)
            lines = log.read().splitlines()
        if child.returncode in (130, -signal.SIGINT):
            raise KeyboardInterrupt
        if child.returncode:
            return Trial(str(folder), swept, "failed", _reason(child.returncode, lines))
        figures = json.loads(output)
        kept = {name: figures[name] for name in (*results.FIGURES, "model") if name in figures}
        return Trial(str(folder), swept, "ok", figures=kept)

    @contextmanager
    def share(self) -> Iterator[dict[str, str]]:
        """This trial's part of the machine: some of the cores, and a GPU that no other trial holds."""
        if self.side_by_side == 1 or self.command != "train":
            yield {}
            return
        share = {} if "threads" in self.fixed else {"threads": str(max(1, host.cores() // self.side_by_side))}
        if not self.gpus:
            yield share
            return
        for index, gpu in itertools.cycle(enumerate(self.gpus)):
            try:
                held = FileLock(self.folder / f".gpu{index}.lock").acquire(timeout=0.2)
            except Timeout:
                continue
            with held:
                yield share | {"device": gpu}
            return


def _reason(status: int, log: list[str]) -> str:
    if status < 0:
        name = signal.Signals(-status).name
        return f"killed by {name}, most likely for lack of memory" if name == "SIGKILL" else f"killed by {name}"
    return next((line for line in log if line.startswith("error")), log[-1] if log else f"exit status {status}")


def _unquote(value: str) -> str:
    return value[1:-1].replace(f"\\{value[0]}", value[0]) if overrides.QUOTED.fullmatch(value) else value
