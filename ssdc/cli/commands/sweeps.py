"""`--multirun`."""

import tempfile
from contextlib import nullcontext
from pathlib import Path

from ssdc import api
from ssdc.cli.options import as_overrides, sources
from ssdc.cli.terminal import print_json
from ssdc.cli.views import sweeps as views
from ssdc.diagnostics import RunError


def run_sweep(
    command: str, overrides: list[str] | None, config_dir: Path | None, config: Path | None, json: bool
) -> None:
    words = overrides or []
    kept = command != "inspect" or any(word.startswith("out=") for word in words)
    with nullcontext() if kept else tempfile.TemporaryDirectory() as scratch:
        result = api.sweep(*words, *as_overrides(out=scratch), command=command, **sources(config_dir, config))
    if json:
        print_json([vars(trial) for trial in result.trials])
    else:
        views.sweep(result, kept)
    if result.failed:
        shown = [f"{trial.label}: {trial.reason}" for trial in result.failed]
        remedy = "each has a log.txt; the same command tries only these again" if kept else ""
        raise RunError(
            "trials-failed", f"{len(result.failed)} of {len(result.trials)} trials failed", shown=shown, help=remedy
        )
