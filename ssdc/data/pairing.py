"""Find the image that labels belong to, for every format.

Paths in label files are often from another computer, so an image is found by its name, and folders only decide between
images of one name. Where the right image is missing, the labels get none: never another of the same name.
"""

import filecmp
import os
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from pathlib import Path
from urllib.parse import unquote, unquote_plus

from ssdc.data.folder_names import Place, place_of, role_of, shared_start
from ssdc.data.images import SUFFIXES
from ssdc.data.tree import Tree
from ssdc.diagnostics import SsdcError

FEW_NAMESAKES = 16  # up to this many images of one name are all compared


class Likeness(IntEnum):
    """How an image's name answers to the name that was looked for."""

    NONE = 0
    STATED_INSIDE = 1  # a label file names it, though it is itself named otherwise
    OTHER_SUFFIX = 2
    RESPELT = 3  # but for case or percent-encoding
    SAME = 4
    WHOLE_PATH = 5


@dataclass(frozen=True, slots=True)
class Claim:
    """What labels say about their image."""

    name: str
    folders: tuple[str, ...]  # those written before the name
    source: Path
    place: Place  # of the source and those folders
    role: str | None


@dataclass(frozen=True, slots=True)
class Match:
    claim: Claim
    image: Path | None = None
    likeness: Likeness = Likeness.NONE
    has_namesakes: bool = False
    tied_with: Path | None = None
    outdone: bool = False  # other labels fit the image better

    def path(self) -> Path:
        """The image, or else the path that was looked for."""
        claim = self.claim
        if self.tied_with:
            raise SsdcError(
                "ambiguous",
                f"`{'/'.join((*claim.folders, claim.name))}` could be either of two images",
                claim.source,
                shown=[str(self.image), str(self.tied_with)],
                help="remove one, or point dataset.root at a folder that holds only the right one",
            )
        return self.image or claim.source.parent.joinpath(*claim.folders, claim.name)


def folded(name: str) -> str:
    """A name without what changes between computers: case, the form of accents, and percent-encoding."""
    return unicodedata.normalize("NFC", unquote(name)).casefold()


def without_image_suffix(name: str) -> str:
    stem, suffix = os.path.splitext(name)
    return stem if suffix.lower() in SUFFIXES else name


class Pairing:
    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self._by_name: dict[str, list[Path]] = defaultdict(list)
        self._by_stem: dict[str, list[Path]] = defaultdict(list)
        self._by_folder_word: dict[tuple[Path, int], dict[str, list[Path]]] = {}
        for path in tree.images():
            self._by_name[folded(path.name)].append(path)
            self._by_stem[folded(path.stem)].append(path)

    def has_image(self, name: str) -> bool:
        return bool(self._namesakes(name)[0])

    def match_references(self, references: Sequence[str], source: Path, split: str | None) -> list[Match]:
        """The images that a table or list means. A reference may be a bare stem, a URL or a path on any computer."""
        matches = {reference: self._referred_to(reference, source, split) for reference in dict.fromkeys(references)}
        settled = dict(zip(matches, self._settle(list(matches.values())), strict=True))
        return [settled[reference] for reference in references]

    def match_label_files(self, paths: Sequence[Path], stated_name: Callable[[Path], str]) -> dict[Path, Match]:
        """The image of each label file. The name inside a file is often stale, so it is only a fallback."""
        matches = []
        for path in paths:
            claim = self._claim(path.stem, (), path, None)
            match = self._closest(claim, *self._namesakes(path.stem, is_stem=True))
            if (not match.image or match.tied_with) and (stated := stated_name(path)):
                inside = self._referred_to(stated, path, None)
                if match.tied_with and inside.image and inside.image.stem == match.tied_with.stem:
                    match = replace(match, image=inside.image, tied_with=inside.tied_with)
                elif inside.image and not match.image:
                    match = replace(inside, claim=claim, likeness=Likeness.STATED_INSIDE)
            matches.append(match)
        return dict(zip(paths, self._settle(matches), strict=True))

    def _claim(self, name: str, folders: tuple[str, ...], source: Path, split: str | None) -> Claim:
        written = place_of(folders)
        roles = [role_of(phrase) for phrase in reversed(written)]
        role = next(filter(None, roles), role_of(split or self.tree.split_of(source)))
        return Claim(name, folders, source, self.tree.place_of(source) + written, role)

    def _referred_to(self, reference: str, source: Path, split: str | None) -> Match:
        decoded = unquote(reference)
        spellings = dict.fromkeys([reference, decoded, decoded.partition("?")[0], unquote_plus(reference)])
        misses = []
        for spelling in spellings:
            path = spelling.replace("\\", "/")
            *folders, name = path.split("/")
            claim = self._claim(name, tuple(filter(None, folders)), source, split)
            candidates, likeness = self._namesakes(name)
            if (folders or not candidates) and name != without_image_suffix(name):
                for base in (source.parent, self.tree.root):
                    if os.path.isfile(base / path):
                        return Match(claim, Path(os.path.normpath(base / path)), Likeness.WHOLE_PATH)
            if candidates:
                return self._closest(claim, candidates, likeness)
            misses.append(Match(claim))
        return misses[0]

    def _namesakes(self, name: str, is_stem: bool = False) -> tuple[list[Path], Likeness]:
        """`a.webp` may be a whole name, or the stem of `a.webp.jpg`."""
        key = folded(name)
        for index in (self._by_stem, self._by_name) if is_stem else (self._by_name, self._by_stem):
            if key in index:
                return index[key], Likeness.RESPELT
        return self._by_stem.get(without_image_suffix(key), []), Likeness.OTHER_SUFFIX

    def _closest(self, claim: Claim, candidates: list[Path], likeness: Likeness) -> Match:
        if not candidates:
            return Match(claim)
        best, tied_with = candidates[0], None
        if len(candidates) > 1:
            ranked = [(self._closeness(claim, path), path) for path in self._narrow(claim, candidates)]
            ranked.sort(key=lambda pair: pair[0], reverse=True)
            top, best = ranked[0]
            ties = (path for closeness, path in ranked[1:] if closeness == top)
            tied_with = next((path for path in ties if not filecmp.cmp(best, path, shallow=False)), None)
        if claim.name in (best.name, best.stem):
            likeness = Likeness.SAME
        return Match(claim, best, likeness, len(candidates) > 1, tied_with)

    def _narrow(self, claim: Claim, candidates: list[Path]) -> list[Path]:
        """A thousand clips may each have a `0001.jpg`. Only those in a folder that the claim names need comparing."""
        if len(candidates) <= FEW_NAMESAKES:
            return candidates
        key = candidates[0], len(candidates)
        if key not in self._by_folder_word:
            self._by_folder_word[key] = defaultdict(list)
            for path in candidates:
                for phrase in set(self.tree.place_of(path)):
                    self._by_folder_word[key][phrase].append(path)
        index = self._by_folder_word[key]
        return min((index[phrase] for phrase in claim.place if phrase in index), key=len, default=candidates)

    def _closeness(self, claim: Claim, image: Path) -> tuple[int, ...]:
        folders, place = self.tree.inside(image)[:-1], self.tree.place_of(image)
        return (
            shared_start(reversed(folders), reversed(claim.folders)),
            bool(claim.role) and role_of(self.tree.split_of(image)) == claim.role,
            len(set(place) & set(claim.place)),
            place == claim.place,
            shared_start(folders, self.tree.inside(claim.source)[:-1]),
            claim.name in (image.name, image.stem),
            any("image" in folder.casefold() for folder in folders),  # not the masks of the same name
            not place,
        )

    def _settle(self, matches: list[Match]) -> list[Match]:
        """Take back each image that the other matches show to be another's."""
        found = [match.image for match in matches if match.image]
        image_places = {phrase for image in found for phrase in self.tree.place_of(image)}
        claimed_places = {phrase for match in matches for phrase in match.claim.place}
        names_repeat = any(match.has_namesakes for match in matches)

        def lies_elsewhere(claim: Claim, image: Path) -> bool:
            role = role_of(self.tree.split_of(image))
            # A table may deal out the images of `train/` anew, if their names alone tell them apart.
            if role and claim.role and role != claim.role and (names_repeat or any(map(role_of, claim.place))):
                return True
            place = set(self.tree.place_of(image))
            lacking, extra = set(claim.place) - place, place - set(claim.place)
            return bool(lacking and extra and (lacking & image_places or extra & claimed_places))

        kept = [
            Match(match.claim)
            if match.image and match.likeness < Likeness.WHOLE_PATH and lies_elsewhere(match.claim, match.image)
            else match
            for match in matches
        ]
        return self._keep_best_fits(kept)

    def _keep_best_fits(self, matches: list[Match]) -> list[Match]:
        def fit(match: Match, image: Path) -> tuple[int, int]:
            lacking = set(match.claim.place) - set(self.tree.place_of(image))
            is_exact = match.likeness == Likeness.WHOLE_PATH
            strays = 0 if is_exact else sum(not role_of(phrase) for phrase in lacking)
            return min(match.likeness, Likeness.SAME), -strays

        rivals = defaultdict(list)
        for position, match in enumerate(matches):
            if match.image:
                rivals[match.image].append(position)
        settled = list(matches)
        for image, positions in rivals.items():
            if len(positions) > 1:
                fits = {position: fit(matches[position], image) for position in positions}
                best = max(fits.values())
                for position in positions:
                    if fits[position] < best:
                        settled[position] = Match(matches[position].claim, outdone=True)
        return settled
