"""What the chosen splits leave over: label files, which are named, and images, which may be background."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from ssdc.data import archives, text
from ssdc.data.catalogue import Catalogue, Offer
from ssdc.data.entries import Entry, Reading
from ssdc.data.pairing import folded, without_image_suffix
from ssdc.data.readers import READERS
from ssdc.data.readers.base import Reader, Source
from ssdc.data.records import Picture, Problem
from ssdc.diagnostics import SsdcError, count, listing

LABEL_SUFFIXES = tuple(dict.fromkeys(suffix for reader in READERS.values() for suffix in reader.suffixes))
# What the formats that ssdc does not read have in common.
SIGN_OF_BOXES = re.compile(r'"(bbox|boxes|points|coordinates|regions|rectanglelabels|xmin)"\s*:|<(box|polygon)\s')


def read_with_background(offer: Offer, catalogue: Catalogue) -> Reading:
    reading = offer.read()
    _add_background(offer, reading, catalogue)
    return reading


def _add_background(offer: Offer, reading: Reading, catalogue: Catalogue) -> None:
    """Add the images that nothing labels, unless labelling looks unfinished."""
    known = {entry.picture.path for entry in reading.entries if entry.picture}
    listed = [path for path in reading.listed_images if path not in known]
    nearby = [path for path in reading.nearby_images if path not in known]
    if not listed and not nearby:
        return
    catalogue = catalogue if offer.reader.tree is catalogue.tree else Catalogue(offer.reader.tree, "auto", None)
    own = {Source(entry.source) for entry in reading.entries} | offer.covered
    labelled = _labelled_elsewhere(catalogue, own)
    nearby = [path for path in nearby if path not in labelled]
    if len(nearby) > len(reading.entries):
        problem = f"{count(len(nearby), 'image')} have no labels, which is most ({listing(p.name for p in nearby)})"
        action = "left them out; give true background images a label file with no boxes"
        reading.report(nearby[0].parent, problem, action)
        nearby = []

    strays = _Strays(_stray_labels(catalogue, known | labelled))
    for path in dict.fromkeys(listed + nearby):
        if not os.path.isfile(path):
            reading.report(path, "the image is missing", "left it out")
        elif path in labelled:
            reading.report(path, "the image has labels only in files that are not used", "left it out")
        elif stray := strays.resembling(path):
            reading.report(path, f"the image has no labels, but those of `{stray}` may be meant for it", "left it out")
        else:
            reading.report(path, "the image has no labels", "kept it as background")
            reading.entries.append(Entry(path, picture=Picture(path)))


def unused_labels(catalogue: Catalogue, used: list[Offer], read: set[Path], train: str) -> Iterator[Problem]:
    """`read` holds the files that entries came from, since one format may use the files of another."""
    covered = {source for offer in used for source in offer.covered}
    for format, reader in catalogue.readers.items():
        unused = [s for s in reader.every_source() if s not in covered and (s.part or s.path not in read)]
        yield from _name_unused(unused, format, reader, catalogue, train)
    for path in _in_other_formats(catalogue):
        if path not in read:
            yield Problem(str(path), "the file seems to hold labels, in no format that ssdc reads", "did not use them")
    for path in archives.with_packed_labels(catalogue.tree, LABEL_SUFFIXES):
        yield Problem(str(path), "the archive may hold labels", "did not use them; unpack it to do so")


def _name_unused(
    unused: list[Source], format: str, reader: Reader, catalogue: Catalogue, train: str
) -> Iterator[Problem]:
    whole_splits = {offer.sources[0]: offer for offer in catalogue.offers if offer.reader is reader}
    by_folder = defaultdict(list)
    for source in unused:
        offer = whole_splits.get(source)
        if offer and len(offer.sources) == 1:
            action = f"did not use them; dataset.train={train}+{catalogue.key_for(offer)} would"
            yield Problem(str(source.path), f"the labels in `{offer.word}` are in no split that is used", action)
        else:
            by_folder[source.path.parent].append(source.path.name)
    for folder, names in by_folder.items():
        problem = f"no split uses {count(len(names), f'{format} label file')} ({listing(names)})"
        yield Problem(str(folder), problem, "did not use them")


def _labelled_elsewhere(catalogue: Catalogue, own: set[Source]) -> set[Path]:
    labelled = set()
    for reader in catalogue.readers.values():
        for source in reader.every_source():
            if source not in own:
                with suppress(SsdcError):  # a broken file is named among the unused
                    labelled |= reader.labelled_images(source)
    return labelled


def _stray_labels(catalogue: Catalogue, claimed: set[Path]) -> list[str]:
    """The names of labels that have found no image, or cannot be read."""
    dead = [path for path in catalogue.tree.dead_links if path.suffix.lower() in LABEL_SUFFIXES]
    missing = claimed.difference(catalogue.tree.images())
    return [path.stem for path in (*dead, *_in_other_formats(catalogue))] + sorted(path.name for path in missing)


def _in_other_formats(catalogue: Catalogue) -> list[Path]:
    known = {path for reader in catalogue.readers.values() for path in reader.label_files}
    unknown = [path for path in catalogue.tree.files(".json", ".xml") if path not in known]
    return [path for path in unknown if text.contains(path, SIGN_OF_BOXES)]


class _Strays:
    """Labels with no image. Tools add to names, so `1a2b-cat` and `cat_gt` may both be meant for `cat.jpg`."""

    def __init__(self, names: Iterable[str]) -> None:
        self._whole = {_words(name): name for name in names}
        self._ends = {end: name for words, name in self._whole.items() for end in _ends_of(words)}

    def resembling(self, image: Path) -> str | None:
        words = _words(image.name)
        within_image = (self._whole[end] for end in _ends_of(words) if end in self._whole)
        return self._ends.get(words) or next(within_image, None)


def _words(name: str) -> tuple[str, ...]:
    words = re.findall(r"[^\W\d_]+|\d+", folded(without_image_suffix(name)))
    return tuple(word.lstrip("0") for word in words)


def _ends_of(words: tuple[str, ...]) -> list[tuple[str, ...]]:
    """Every start and every ending."""
    return [end for length in range(1, len(words) + 1) for end in (words[:length], words[-length:])]
