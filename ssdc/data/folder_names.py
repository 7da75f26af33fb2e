"""What the name of a folder or file says: which split it holds, and what sets it apart from its neighbours."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

ROLES = {
    **dict.fromkeys(("train", "training", "trainval"), "train"),
    **dict.fromkeys(("val", "valid", "validate", "validation", "dev"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}
EVERYDAY_WORDS = ("test", "testing", "dev")  # these begin many names that are not of splits
# Words for what a folder or file holds. `train_images` and `labels/train` are the same place.
CONTENT_WORD = re.compile(
    r"(jpeg)?image(set)?|img|jpe?g|png|photo|pic(ture)?|label|ann(o|ot|otation)?|instance|b?boxe?|gt"
    r"|xml|txt|json|csv|coco|voc|yolo|obj|main|data(set)?|set|split|list|file"
)
VERSION = re.compile(r"v?\d+")
DIGITS = "0123456789"

Place = tuple[str, ...]


class SplitWord(NamedTuple):
    word: str  # `val2017` in `instances_val2017`
    others: tuple[str, ...]  # the words beside it that mean something: `rig` in `test_rig`
    leads: bool  # some of those follow it


def role_of(split: str | None) -> str | None:
    return ROLES.get(split.casefold().rstrip(DIGITS)) if split else None


def split_named(name: str, neighbours: Iterable[str]) -> str | None:
    """The split that a name stands for. With other words in it, it needs a neighbour that names a split."""
    own = _split_word(name)
    if own is None:
        return None
    if not own.others:
        return own.word
    splits = [split for split in map(_split_word, neighbours) if split]
    rivals = [other for other in splits if role_of(other.word) != role_of(own.word)]
    if any(rival.others == own.others for rival in rivals):  # train_rig and test_rig
        return own.word
    if not own.leads:  # day_train and night_val
        return own.word if any(not rival.leads for rival in rivals) else None
    if own.word.rstrip(DIGITS) in EVERYDAY_WORDS:
        return None
    return own.word if any(not split.others for split in splits) else None  # train and val_clean


@lru_cache(maxsize=65_536)
def place_of(folders: tuple[str, ...]) -> Place:
    """Folders without the words for their content, so that labels have the same place as their images."""
    phrases = (" ".join(map(_with_usual_role, _telling_words(folder))) for folder in folders)
    return tuple(phrase for phrase in phrases if phrase)


def shared_start(first: Iterable[str], second: Iterable[str]) -> int:
    """How many parts two paths have in common before they differ."""
    length = 0
    for one, other in zip(first, second, strict=False):
        if one.casefold() != other.casefold():
            break
        length += 1
    return length


def _split_word(name: str) -> SplitWord | None:
    words = [word for word in _telling_words(name) if not VERSION.fullmatch(word)]
    naming = [word for word in words if role_of(word)]
    if len({role_of(word) for word in naming}) != 1:
        return None
    others = tuple(word for word in words if not role_of(word))
    return SplitWord(naming[-1], others, leads=words[-1] != naming[-1])


def _telling_words(name: str) -> list[str]:
    words = re.findall(r"[^\W\d_]+\d*|\d+", name.casefold())
    return [word for word in words if not CONTENT_WORD.fullmatch(word.removesuffix("s"))]


def _with_usual_role(word: str) -> str:
    """`valid2017` becomes `val2017`."""
    role = role_of(word)
    return role + word[len(word.rstrip(DIGITS)) :] if role else word
