"""The results of `--multirun`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ssdc.cli.terminal import print_table, say

if TYPE_CHECKING:
    from collections.abc import Callable

    from ssdc.sweep.job import Sweep

from ssdc.cli.views.figures import shorten


def sweep(result: Sweep, kept: bool) -> None:
    from ssdc.sweep import results

    keys, front = results.swept_keys(result.trials), results.pareto_front(result.trials)
    formats: dict[str, Callable[[Any], object]] = {
        "map": "{:.3f}".format,
        "macs": shorten,
        "parameters": shorten,
        "coverage": "{:.1%}".format,
        "anchors": int,
        "seconds": round,
    }
    shown = [name for name in formats if any(trial.figures.get(name) is not None for trial in result.trials)]
    headings = {"map": "mAP", "macs": "MACs", "parameters": "Params"}
    print_table(
        [*keys, *(f">{headings.get(name, name.title())}" for name in shown), "Status"],
        [
            [
                *(trial.shown(key) for key in keys),
                *("" if trial.figures.get(name) is None else formats[name](trial.figures[name]) for name in shown),
                "Pareto" if trial in front else trial.status,
            ]
            for trial in result.trials
        ],
    )
    if kept:
        say(f"Results: {result.folder / results.TABLE}")
    for best in results.select_scored(result.trials)[:1]:
        say(f"Plot: {result.folder / results.PLOT}")
        say(f"Best model (mAP {best.figures['map']:.3f}): {best.figures['model']}", "bold")
        say(f"To repeat it: {result.repeat(best)}")
