"""Which images a model has seen. They are known by their bytes, so copying, moving and renaming change nothing."""

import base64
import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from ssdc import progress
from ssdc.config.settings import Data
from ssdc.data import images
from ssdc.data.records import Dataset, Record

DIGEST_BYTES = 6  # short, since a model carries one for each image


@dataclass(frozen=True)
class Seen:
    trained: frozenset[bytes] = frozenset()  # in any run that the weights come from
    validated: frozenset[bytes] = frozenset()

    @classmethod
    def from_json(cls, values: Mapping[str, str]) -> Self:
        return cls(_unpack(values["trained"]), _unpack(values["validated"]))

    def to_json(self) -> dict[str, str]:
        return {"trained": _pack(self.trained), "validated": _pack(self.validated)}


@dataclass(frozen=True)
class SplitByName:
    """A model of format 1 records no images. It held out by their names, so its dataset can still tell."""

    data: Data
    seed: int


Past = Seen | SplitByName
NOTHING = Seen()


def digest_of(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()[:DIGEST_BYTES]


def digests_of(records: Sequence[Record], dataset: Dataset) -> list[bytes]:
    unread = [record.picture for record in records if record.picture not in dataset.digests]
    for picture in progress.each("Identifying images", len(unread), unread) if unread else ():
        dataset.digests[picture] = digest_of(images.read_encoded(picture))
    return [dataset.digests[record.picture] for record in records]


def after_training(dataset: Dataset, past: Past) -> Seen:
    """What a model has seen once it has trained on this dataset."""
    before = past if isinstance(past, Seen) else NOTHING
    if dataset.format == "shapes":
        return before
    trained = frozenset(digests_of(dataset.splits["train"].records, dataset))
    validated = digests_of(dataset.splits["val"].records, dataset) if "val" in dataset.splits else []
    return Seen(before.trained | trained, (before.validated - trained).union(validated))


def _pack(digests: frozenset[bytes]) -> str:
    return base64.b64encode(b"".join(sorted(digests))).decode()


def _unpack(text: str) -> frozenset[bytes]:
    joined = base64.b64decode(text, validate=True)
    return frozenset(joined[start : start + DIGEST_BYTES] for start in range(0, len(joined), DIGEST_BYTES))
