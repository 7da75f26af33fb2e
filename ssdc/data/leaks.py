"""Say where validation is flattered by images that training has too."""

import hashlib
import logging
import math
from collections import defaultdict

from ssdc.data import images, likeness
from ssdc.data.records import Dataset, Picture, Problem, Record
from ssdc.data.seen import Past, Seen, digests_of
from ssdc.data.validation import HELD_OUT
from ssdc.diagnostics import count, listing

log = logging.getLogger(__name__)
QUICK_LOOK = 5000  # images of each split, which keeps the start of a large run short
ROLE_WORDS = {"val": "validation", "test": "test"}


def find_twins(dataset: Dataset, most: int | None = None) -> list[Problem]:
    """For the dataset's own splits. Copies are all found; look-alikes are sought among `most` images of each."""
    scored = {role: split for role, split in dataset.splits.items() if role != "train" and split.name != HELD_OUT}
    if dataset.format == "shapes" or not scored:
        return []
    training = dataset.splits["train"].records
    training_digests, training_sample = set(digests_of(training, dataset)), _spread(training, most)
    training_looks = likeness.looks_of(training_sample)

    problems = []
    for role, split in scored.items():
        sample = _spread(split.records, most)
        is_alike = likeness.have_twins(likeness.looks_of(sample), training_looks)
        alike = {record.picture for record, has_twin in zip(sample, is_alike, strict=True) if has_twin}
        twinned = [
            record.picture.path.name
            for record, digest in zip(split.records, digests_of(split.records, dataset), strict=True)
            if record.picture in alike or digest in training_digests
        ]
        if twinned:
            is_sampled = len(sample) < len(split.records) or len(training_sample) < len(training)
            problem = (
                f"{'at least ' if is_sampled else ''}{len(twinned):,} of "
                f"{count(len(split.records), f'{ROLE_WORDS[role]} image')} {'has' if len(twinned) == 1 else 'have'} "
                f"a twin in training, which flatters the score ({listing(twinned)})"
            )
            problems.append(Problem(str(dataset.root), problem, "kept the splits as they are"))
    return problems


def report_shared_images(dataset: Dataset) -> None:
    by_length = defaultdict(list)
    for role, split in dataset.splits.items():
        for record in split.records:
            by_length[record.picture.path.stat().st_size, record.picture.offset].append((role, record.picture))
    for group in by_length.values():
        if len({role for role, _ in group}) > 1:
            first: dict[bytes, tuple[str, Picture]] = {}
            for role, picture in group:
                digest = hashlib.sha1(images.read_encoded(picture)).digest()
                earlier_role, earlier = first.setdefault(digest, (role, picture))
                if earlier_role != role:
                    twin = "" if earlier == picture else f", as {earlier.path.name}"
                    problem = f"this {role} image is in {earlier_role} too{twin}, which flatters the score"
                    dataset.problems.append(Problem(str(picture), problem, "kept both"))


def warn_of_trained_images(dataset: Dataset, past: Past) -> None:
    if not isinstance(past, Seen) or not past.trained or "val" not in dataset.splits:
        return
    digests = digests_of(dataset.splits["val"].records, dataset)
    if trained := sum(digest in past.trained for digest in digests):
        total = count(len(digests), "validation image")
        log.warning("The model was trained on %s of %s, which flatters the score", f"{trained:,}", total)


def _spread(records: list[Record], most: int | None) -> list[Record]:
    """Evenly spaced, so that every clip has its share."""
    return records[:: math.ceil(len(records) / most)] if most and records else records
