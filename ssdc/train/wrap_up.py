"""What a finished run says about its best model: the pictures and the report."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ssdc import runs
from ssdc.data.records import Problem
from ssdc.evaluate.history import plot_history
from ssdc.evaluate.plots import write_plots
from ssdc.evaluate.score import Evaluation
from ssdc.model import file
from ssdc.model.detector import Detector
from ssdc.outputs import Output
from ssdc.report import job as report
from ssdc.report.facts import Context
from ssdc.train.loop import Start, Trainer

SEARCH_SHARE = 0.02  # of a run's time goes to seeking suspect labels among the training images
SHORTEST_SEARCH, LONGEST_SEARCH = 3, 60  # seconds


def wrap_up(trainer: Trainer, start: Start, folder: Path, twins: Sequence[Problem]) -> None:
    evaluation, history, settings = trainer.best, trainer.history, start.model.settings
    if evaluation is None and "val" in start.dataset.splits:  # after a resume the best epoch may lie before it
        evaluation = trainer.evaluate(start.team.from_leader(lambda: file.load(folder / runs.BEST)))
    if not start.team.leads:
        return
    seconds = 0 if settings.train.minutes else min(SEARCH_SHARE * history[-1]["seconds"], LONGEST_SEARCH)
    sample = _score_training_sample(start, folder, seconds) if evaluation and seconds >= SHORTEST_SEARCH else None
    context = Context(
        title=runs.home(folder).absolute().name,
        settings=settings,
        history=history,
        leaks=[twin.problem for twin in twins],
        is_training_data=evaluation is None,
        training_sample=sample,
        training_key=report.key_for_training_split(start.dataset),
    )
    with Output(folder, settings.overwrite).staging() as scratch:
        if len(history) == len(start.done.history):  # there was no epoch left to draw them after
            plot_history(history, scratch / runs.CURVES)
        if evaluation:
            write_plots(evaluation, scratch)
        shown = evaluation or _score_training_sample(start, folder, max(seconds, SHORTEST_SEARCH))
        report.write(shown, context, scratch / runs.REPORT)


def _score_training_sample(start: Start, folder: Path, seconds: float) -> Evaluation:
    best = replace(start.model, weights=file.load(folder / runs.BEST).weights)
    detector = Detector.of(best, start.chosen._replace(devices=start.team.devices))
    return report.score_training_sample(detector, start.dataset, seconds)
