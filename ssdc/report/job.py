"""Write the report of an evaluation, and find out what else it should know."""

import contextlib
import itertools
import random
import shlex
import time
from dataclasses import replace
from pathlib import Path

from ssdc import files, runs
from ssdc.data import dataset as datasets
from ssdc.data import leaks
from ssdc.data.records import Dataset, Split
from ssdc.data.seen import Seen, digests_of
from ssdc.data.validation import HELD_OUT
from ssdc.diagnostics import SsdcError, count
from ssdc.evaluate.history import History, read_history
from ssdc.evaluate.score import Evaluation, score
from ssdc.model import file
from ssdc.model.detector import Detector
from ssdc.model.inputs import MeasuredImage
from ssdc.report import findings, page
from ssdc.report.facts import Context, Facts, gather
from ssdc.report.suspects import find_suspects

MOSTLY = 0.5  # if a model was trained on more than this share of a split, that is its training data


def write(evaluation: Evaluation, context: Context, path: Path) -> Facts:
    """Returns what the page says, for `--json`."""
    facts = gather(evaluation, context)
    suspects = find_suspects([each for each in (evaluation, context.training_sample) if each])
    found = findings.find(evaluation, context, facts, suspects)
    files.write(path, page.render(evaluation, context, facts, found, suspects))
    return {
        "findings": [finding._asdict() for finding in found],
        **facts,
        "suspects": [suspect.to_json() for suspect in suspects],
    }


def context_of_model(path: Path, detector: Detector, dataset: Dataset) -> Context:
    context = Context(str(Path(path.absolute().parent.name, path.name)), detector.settings, _history_beside(path))
    # With `dataset.holdout=0` a detector is told to forget what it has seen.
    past = detector.past if path.suffix.lower() == ".onnx" else file.load_past(path)
    if not isinstance(past, Seen) or not past.trained or dataset.format == "shapes":
        return context
    trained_on, split = past.trained, dataset.splits["val"]
    copies = sum(digest in trained_on for digest in digests_of(split.records, dataset))
    if copies > MOSTLY * len(split.records):
        return replace(context, is_training_data=True)
    twins = [f"the model was trained on {copies:,} of these {count(len(split.records), 'image')}"] if copies else []
    if training := _find_training_split(detector, dataset, trained_on):
        both = replace(dataset, splits={"train": training, "val": split})
        twins = [twin.problem for twin in leaks.find_twins(both, leaks.QUICK_LOOK)] or twins
        context = replace(context, training_key=key_for_training_split(both))
    return replace(context, leaks=twins)


def key_for_training_split(dataset: Dataset) -> str:
    """The override with which `eval` reads the training images."""
    if dataset.format == "shapes" or "val" not in dataset.splits:
        return ""
    if dataset.splits["val"].name == HELD_OUT:
        return "dataset.holdout=0"
    return shlex.quote(f"dataset.val={dataset.splits['train'].name}")


def score_training_sample(detector: Detector, dataset: Dataset, seconds: float) -> Evaluation:
    """Of as many training images, drawn at random, as there is time for. That is one at least."""
    split, deadline = dataset.splits["train"], time.monotonic() + seconds
    first, *others = random.Random(0).sample(split.records, len(split.records))
    in_time = itertools.chain([first], itertools.takewhile(lambda _: time.monotonic() < deadline, others))
    records, found = zip(*detector.stream(in_time, MeasuredImage.of_record), strict=True)
    return score(replace(dataset, splits={"val": Split(split.name, list(records))}), found, detector.settings.eval)


def _find_training_split(detector: Detector, dataset: Dataset, trained_on: frozenset[bytes]) -> Split | None:
    """The images beside the scored ones that the model was trained on."""
    settings = detector.settings
    try:
        split = datasets.load(replace(settings.dataset, holdout=0), settings.seed, ("train",)).splits["train"]
    except SsdcError:  # this data is only for scoring
        return None
    digests = digests_of(split.records, dataset)
    records = [record for record, digest in zip(split.records, digests, strict=True) if digest in trained_on]
    return Split(split.name, records) if records else None


def _history_beside(model: Path) -> History:
    if model.name in (runs.BEST, runs.LAST):
        with contextlib.suppress(SsdcError):  # a model may have left its run's folder
            return read_history(model.parent)
    return []
