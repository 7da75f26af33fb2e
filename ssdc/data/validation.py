"""Find something to validate on when a dataset has no split for it."""

import hashlib
import logging
import os

from ssdc.config.settings import Data
from ssdc.data.records import Dataset, Picture, Problem, Split
from ssdc.diagnostics import count

log = logging.getLogger(__name__)


def settle_validation(dataset: Dataset, settings: Data, seed: int) -> None:
    splits = dataset.splits
    if "val" in splits and not splits["val"].boxes and not settings.val and "train" in splits:
        problem = f"the split `{splits.pop('val').name}` has no boxes"
        dataset.problems.append(Problem(str(dataset.root), problem, "did not validate on it"))
    if "val" in splits:
        return
    if "test" in splits and splits["test"].boxes:
        splits["val"] = splits.pop("test")
        log.info("There is no validation split, so `%s` takes its role", splits["val"].name)
    elif "train" in splits and (held := _held_out(train := splits["train"], settings.holdout, seed)):
        splits["val"] = Split("held out", [record for record in train.records if record.picture in held])
        train.records = [record for record in train.records if record.picture not in held]
        log.info("There is no validation split, so this holds out %s of `%s`", count(len(held), "image"), train.name)


def _held_out(split: Split, share: float, seed: int) -> set[Picture]:
    """A share of the labelled images, leaving at least one on each side, and that share of the background ones."""

    def rank(picture: Picture) -> bytes:
        # A hash of the name keeps most images on their side when others are added.
        return hashlib.sha1(os.fsencode(f"{seed}/{picture.path.name}/{picture.offset}")).digest()

    labelled = sorted((record.picture for record in split.records if record.labels), key=rank)
    background = sorted((record.picture for record in split.records if not record.labels), key=rank)
    if not share or len(labelled) < 2:
        return set()
    size = min(max(1, round(share * len(labelled))), len(labelled) - 1)
    return {*labelled[:size], *background[: round(share * len(background))]}
