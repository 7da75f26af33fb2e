"""Find something to validate on when a dataset has no split for it."""

import logging

from ssdc.config.settings import Data
from ssdc.data import holdout
from ssdc.data.records import Dataset, Picture, Problem, Split
from ssdc.data.seen import Seen, digests_of
from ssdc.diagnostics import count

log = logging.getLogger(__name__)
HELD_OUT = "held out"


def use_own_split(dataset: Dataset, settings: Data) -> bool:
    """Give the role of validation to a labelled split of the dataset's own, if there is one."""
    splits = dataset.splits
    if "val" in splits and not splits["val"].boxes and not settings.val and "train" in splits:
        problem = f"the split `{splits.pop('val').name}` has no boxes"
        dataset.problems.append(Problem(str(dataset.root), problem, "did not validate on it"))
    if "val" not in splits and "test" in splits and splits["test"].boxes:
        splits["val"] = splits.pop("test")
        log.info("There is no validation split, so `%s` takes its role", splits["val"].name)
    return "val" in splits


def hold_out_for_training(dataset: Dataset, share: float, seed: int, seen: Seen) -> None:
    if held := holdout.by_likeness(dataset, share, seed, seen):
        set_aside(dataset, held)
        name = dataset.splits["train"].name
        log.info("There is no validation split, so this holds out %s of `%s`", count(len(held), "image"), name)


def hold_out_for_scoring(dataset: Dataset, share: float, seed: int, seen: Seen) -> None:
    """All that the model has not trained on. Only of data that it does not know is a share held out."""
    records = dataset.splits["train"].records
    digests = digests_of(records, dataset) if seen.trained else []
    if seen.trained.isdisjoint(digests):
        hold_out_for_training(dataset, share, seed, seen)
        warn_if_unrecognised(dataset, seen)
        return
    trained_only = seen.trained - seen.validated
    unseen = [record for record, digest in zip(records, digests, strict=True) if digest not in trained_only]
    if any(record.labels for record in unseen) and len(unseen) < len(records):
        set_aside(dataset, {record.picture for record in unseen})
        left_out = count(len(records) - len(unseen), "image")
        log.info("There is no validation split, so this scores all but the %s that the model was trained on", left_out)


def warn_if_unrecognised(dataset: Dataset, seen: Seen) -> None:
    """For data that should be the model's own."""
    is_held_out = "val" in dataset.splits and dataset.splits["val"].name == HELD_OUT
    if is_held_out and seen.trained and seen.trained.isdisjoint(digests_of(dataset.splits["train"].records, dataset)):
        log.warning(
            "The model was trained on none of these files, so they are split anew. "
            "If they are its images, saved again, the score may include some that it was trained on"
        )


def set_aside(dataset: Dataset, held: set[Picture]) -> None:
    train = dataset.splits["train"]
    dataset.splits["val"] = Split(HELD_OUT, [record for record in train.records if record.picture in held])
    train.records = [record for record in train.records if record.picture not in held]
