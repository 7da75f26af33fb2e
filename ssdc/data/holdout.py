"""Choose the images to hold out for validation: whole groups of look-alikes, and none that the model has trained on."""

import hashlib
import logging
import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from ssdc.data import likeness
from ssdc.data.records import Dataset, Picture, Record
from ssdc.data.seen import NOTHING, Seen, digests_of

log = logging.getLogger(__name__)
# Where all images look alike, as from one fixed camera, they are parted ever more finely. The last joins only copies.
LIKENESSES = (*(1 - (1 - likeness.SAME_SCENE) * 0.7**step for step in range(26)), 2.0)

Copies = dict[bytes, list[Record]]  # the records that share each digest


@dataclass(frozen=True)
class Group:
    digests: list[bytes]
    records: list[Record]

    @cached_property
    def labelled(self) -> int:
        return sum(bool(record.labels) for record in self.records)

    @cached_property
    def classes(self) -> set[str]:
        return {label.name for record in self.records for label in record.labels}


def by_likeness(dataset: Dataset, share: float, seed: int, seen: Seen) -> set[Picture]:
    """What was held out before, and about `share` of the images that are new, leaving labelled ones on each side."""
    if not share:
        return set()
    records = dataset.splits["train"].records
    copies: Copies = defaultdict(list)
    for digest, record in zip(digests_of(records, dataset), records, strict=True):
        copies[digest].append(record)
    labelled = {digest for digest in copies if _gather([digest], copies).labelled}
    if len(labelled) < 2:
        return set()
    if labelled <= seen.validated or labelled <= seen.trained - seen.validated:
        seen = NOTHING  # keeping to it would leave one side empty
    held = _gather([digest for digest in copies if digest in seen.validated], copies)
    chosen = held.records + _choose_new(copies, share, seed, seen, must_hold_some=not held.labelled)
    return {record.picture for record in chosen}


def by_name(records: Sequence[Record], share: float, seed: int) -> set[Picture]:
    """The images that a model of format 1 held out."""

    def rank(picture: Picture) -> bytes:
        return hashlib.sha1(os.fsencode(f"{seed}/{picture.path.name}/{picture.offset}")).digest()

    labelled = sorted((record.picture for record in records if record.labels), key=rank)
    background = sorted((record.picture for record in records if not record.labels), key=rank)
    if not share or len(labelled) < 2:
        return set()
    size = min(max(1, round(share * len(labelled))), len(labelled) - 1)
    return {*labelled[:size], *background[: round(share * len(background))]}


def _choose_new(copies: Copies, share: float, seed: int, seen: Seen, must_hold_some: bool) -> list[Record]:
    new = _gather(sorted(copies.keys() - seen.trained - seen.validated), copies)
    if not new.records:
        return []
    # A hash of the content keeps most images on their side when others are added, and all when they are renamed.
    ranked = sorted(copies, key=lambda digest: hashlib.sha256(f"{seed}/".encode() + digest).digest())
    looks = likeness.looks_of([copies[digest][0] for digest in ranked])
    wanted = max(round(share * new.labelled), int(must_hold_some))

    for least in LIKENESSES:
        rows_of_groups = sorted(likeness.group(looks, least), key=min)
        groups = [_gather([ranked[row] for row in rows], copies) for rows in rows_of_groups]
        untrained = [group for group in groups if seen.trained.isdisjoint(group.digests)]
        free = [group for group in untrained if seen.validated.isdisjoint(group.digests)]
        tied_to_held = [group for group in untrained if not seen.validated.isdisjoint(group.digests)]
        teaching = [group for group in groups if not seen.validated.issuperset(group.digests)]
        chosen = _pick_labelled(free, teaching, wanted)
        if not must_hold_some or 2 * sum(group.labelled for group in chosen) >= wanted:
            break
    if must_hold_some and not chosen:  # each image is the only one of some class
        chosen = [group for group in free if group.labelled][:1]
    if least > likeness.TWIN:
        log.warning(
            "Too many images look alike to hold out whole groups, so this takes those that are least like the rest. "
            "Expect a lower score on other scenes; dataset.val=DIR validates on images of your choice"
        )

    background = sum(len(group.records) - group.labelled for group in chosen)
    chosen += _pick_background(free, round(share * (len(new.records) - new.labelled)) - background)
    return [record for group in chosen + tied_to_held for record in group.records]


def _pick_labelled(free: list[Group], teaching: list[Group], wanted: int) -> list[Group]:
    """Groups with about `wanted` labelled images between them. Every class stays in one of `teaching` at least."""
    teachers = Counter(name for group in teaching for name in group.classes)

    def can_be_spared(group: Group) -> bool:
        return all(teachers[name] > 1 for name in group.classes)

    chosen, passed_over, lacking = [], [], wanted
    for group in (group for group in free if group.labelled):
        brings_nearer = group.labelled < 2 * lacking
        if brings_nearer and can_be_spared(group):
            chosen.append(group)
            teachers.subtract(group.classes)
            lacking -= group.labelled
        else:
            passed_over.append(group)

    # With a few long clips, the shortest is held out whole, as long as half of the images still train.
    smallest = min(filter(can_be_spared, passed_over), key=lambda group: group.labelled, default=None)
    half = sum(group.labelled for group in teaching) / 2
    if smallest and 2 * lacking > wanted and wanted - lacking + smallest.labelled <= half:
        chosen.append(smallest)
    return chosen


def _pick_background(free: list[Group], lacking: int) -> list[Group]:
    chosen = []
    for group in free:
        if not group.labelled and len(group.records) < 2 * lacking:
            chosen.append(group)
            lacking -= len(group.records)
    return chosen


def _gather(digests: list[bytes], copies: Copies) -> Group:
    return Group(digests, [record for digest in digests for record in copies[digest]])
