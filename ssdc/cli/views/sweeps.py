"""Tables of runs: the results of `--multirun` and of `compare`."""

from typing import TYPE_CHECKING, Any

from ssdc.cli.terminal import print_table, say
from ssdc.cli.views.figures import shorten
from ssdc.compare.trials import Trial, pareto_front, select_scored, swept_keys

if TYPE_CHECKING:
    from collections.abc import Callable

    from ssdc.compare.job import Comparison
    from ssdc.sweep.job import Sweep

FIGURES: dict[str, tuple[str, Callable[[Any], object]]] = {
    "map": (">mAP", "{:.3f}".format),
    "macs": (">MACs", shorten),
    "parameters": (">Params", shorten),
    "coverage": (">Coverage", "{:.1%}".format),
    "anchors": (">Anchors", int),
    "seconds": (">Seconds", round),
}
FEW_KEYS = 3
Columns = dict[str, list[object]]  # by heading


def sweep(result: Sweep, kept: bool) -> None:
    from ssdc.sweep import results

    front = pareto_front(result.trials)
    statuses: Columns = {"Status": ["Pareto" if trial in front else trial.status for trial in result.trials]}
    _print_columns(_settings(result.trials) | _figures(result.trials) | statuses)
    if kept:
        say(f"Results: {result.folder / results.TABLE}")
    for best in select_scored(result.trials)[:1]:
        say(f"Plot: {result.folder / results.PLOT}")
        say(f"Best model (mAP {best.figures['map']:.3f}): {best.figures['model']}", "bold")
        say(f"To repeat it: {result.repeat(best)}")


def comparison(result: Comparison) -> None:
    """A row for each run, or a column if so many settings differ that the table would be too wide."""
    names: list[object] = [run.folder for run in result.runs]
    settings, figures = _settings(result.runs), _figures(result.runs)
    if len(settings) <= max(FEW_KEYS, len(names)):
        _print_columns({"Run": names} | settings | figures)
    else:
        rows = [[heading.lstrip(">"), *cells] for heading, cells in (figures | settings).items()]
        print_table(["Run", *map(str, names)], rows)
    if result.plot:
        say(f"Curves: {result.plot}")


def _settings(trials: list[Trial]) -> Columns:
    return {key: [trial.shown(key) for trial in trials] for key in swept_keys(trials)}


def _figures(trials: list[Trial]) -> Columns:
    columns: Columns = {}
    for name, (heading, spell) in FIGURES.items():
        values = [trial.figures.get(name) for trial in trials]
        if any(value is not None for value in values):
            columns[heading] = ["" if value is None else spell(value) for value in values]
    return columns


def _print_columns(columns: Columns) -> None:
    print_table(list(columns), zip(*columns.values(), strict=True))
