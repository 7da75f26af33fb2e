"""Work out which of a dataset's labels play which role."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ssdc.config.settings import Data
from ssdc.data.catalogue import Catalogue, Offer
from ssdc.data.clean import clean
from ssdc.data.records import Record
from ssdc.diagnostics import SsdcError, listing


@dataclass(frozen=True)
class Choice:
    name: str
    offers: list[Offer]
    is_the_rest: bool = False  # nothing names these labels as the training split: they are what the others leave


def choose_splits(catalogue: Catalogue, settings: Data, roles: Sequence[str]) -> dict[str, Choice]:
    """The splits for those of `roles` that have one."""
    named = {"train": settings.train, "val": settings.val}
    chosen = {role: _as_named(catalogue, name, role) for role, name in named.items() if name}
    if not chosen and not catalogue.offers:
        raise catalogue.no_labels(catalogue.tree.root)

    def with_role(role: str | None) -> list[Offer]:
        taken = [offer for choice in chosen.values() for offer in choice.offers]
        covered = {source for offer in taken for source in offer.covered}
        fitting = [offer for offer in catalogue.offers if offer.role == role and offer not in taken]
        unused = [offer for offer in fitting if not offer.covered or not offer.covered <= covered]
        formats = {offer.format for offer in taken}
        return [offer for offer in unused if offer.format in formats] or unused

    def pick(role: str, offers: list[Offer]) -> None:
        if role not in chosen and offers:
            offer = _one_of(offers, catalogue, role)
            chosen[role] = Choice(offer.word, [offer], is_the_rest=role == "train" and not offer.role)

    if "train" in roles or not settings.val:
        training = with_role("train")
        plain = [offer for offer in training if "trainval" not in offer.word.casefold()]
        pick("train", plain or training or with_role(None))
        if "train" in roles and not settings.val:
            pick("train", with_role("val") or with_role("test"))
    if "val" not in chosen and not ("train" in chosen and "trainval" in chosen["train"].name.casefold()):
        pick("val", with_role("val"))
    if "test" in roles or "val" not in chosen:
        pick("test", with_role("test")[:1])
    # Validation is read alone only if it is a split of its own; it may yet have to be held out of `train`.
    if "train" not in roles and chosen.keys() & {"val", "test"}:
        chosen.pop("train", None)
    return chosen


def _as_named(catalogue: Catalogue, name: str, role: str) -> Choice:
    meanings = [catalogue.offers_named(part, f"dataset.{role}") for part in catalogue.parts_of(name)]
    return Choice(name, [_one_of(_own_parts(offers, role), catalogue, role) for offers in meanings])


def _own_parts(offers: list[Offer], role: str) -> list[Offer]:
    """Of a table that is named whole and has a split column, the rows for this role."""
    narrowed = []
    for offer in offers:
        own = tuple(source for source in offer.sources if source.part in (None, role))
        narrowed.append(Offer(offer.name, offer.format, offer.reader, own) if own else offer)
    return narrowed


def _one_of(offers: list[Offer], catalogue: Catalogue, role: str) -> Offer:
    """The first, if they all hold the same labels."""
    if len(offers) == 1:
        return offers[0]
    readings = _read_each(offers)
    first, *others = readings
    if all(_agree(first[1], records) for _, records in others):
        return first[0]
    formats = list(dict.fromkeys(offer.format for offer, _ in readings))
    keys = [catalogue.key_for(offer) for offer, _ in readings]
    if len(formats) == len(readings):
        message = f"the folder holds {' and '.join(formats)} labels, and their boxes differ"
        choose = " or ".join(f"dataset={format}" for format in formats)
    else:
        message = f"{listing(keys)} could each be the {role} split, and their boxes differ"
        choose = f"dataset.{role}={keys[0]}"
    remedy = f"choose with {choose}, or join them with dataset.{role}={'+'.join(keys[:5])}"
    raise SsdcError("ambiguous", message, catalogue.tree.root, help=remedy)


def _read_each(offers: list[Offer]) -> list[tuple[Offer, list[Record]]]:
    readings, refusals = [], []
    for offer in offers:
        try:
            readings.append((offer, clean(offer.name, offer.read().records(), []).records))
        except SsdcError as error:
            if error.code != "units":  # Caffe's text annotations look like YOLO's in pixels
                raise
            refusals.append(error)
    if not readings:
        raise refusals[0]
    return readings


def _agree(first: list[Record], second: list[Record]) -> bool:
    """Whether both hold the same boxes, to about a pixel, on images of the same names, where those have names."""
    have_names = all(record.picture.offset is None for record in (*first, *second))
    if have_names and _labelled_stems(first) != _labelled_stems(second):
        return False
    ours, theirs = _sorted_corners(first), _sorted_corners(second)
    return ours.shape == theirs.shape and np.allclose(ours, theirs, atol=1.01)


def _labelled_stems(records: list[Record]) -> set[str]:
    return {record.picture.path.stem for record in records if record.labels}


def _sorted_corners(records: list[Record]) -> np.ndarray:
    corners = np.array([label.box for record in records for label in record.labels]).reshape(-1, 4)
    return np.sort(corners, axis=0)
