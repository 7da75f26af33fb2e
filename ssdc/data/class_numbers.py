"""Give class numbers their names, in any format."""

import re
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

from ssdc.data.entries import Entry, Reading
from ssdc.data.names import Names
from ssdc.diagnostics import SsdcError

NUMBER = re.compile(r"(\d{1,9})([.,]0*)?", re.ASCII)

NumbersInUse = Callable[[], set[int]]  # by all the labels that a list names, in every split


def class_number(value: float) -> str:
    """Raises ValueError for what is not one."""
    if not 0 <= value < 1e9 or not value.is_integer():
        raise ValueError(f"`{value:g}` is not a class number")
    return str(int(value))


@lru_cache(maxsize=16_384)
def as_number(name: str) -> int | None:
    match = NUMBER.fullmatch(name)
    return int(match[1]) if match else None


def numbers_of(entries: list[Entry]) -> set[int]:
    numbers = (as_number(label.name) for entry in entries for label in entry.labels)
    return {number for number in numbers if number is not None}


def name_numbers(entries: list[Entry], names: Names, in_use: NumbersInUse, reading: Reading) -> None:
    """Rename the labels of entries that share a class list."""
    sure = [entry for entry in entries if entry.first_class is not None]
    if any(entry.first_class == 0 for entry in sure):
        _refuse_counting_from_one(sure, names, in_use)
    for entry in sure:
        _name_or_drop(entry, names, reading)

    # Where the list itself has names such as `10`, a `10` in a format of names is that name.
    if all(as_number(name) is None for name in names.values()):
        _name_where_listed([entry for entry in entries if entry.first_class is None], names, in_use, reading)


def _name_or_drop(entry: Entry, names: Names, reading: Reading) -> None:
    labels, entry.labels = entry.labels, []
    for position, label in enumerate(labels, 1):
        name = names.get(int(label.name) - (entry.first_class or 0))
        if name is None:
            problem = f"class {label.name} has no name among the {len(names)} in {_file_name(names)}"
            reading.lose_box(entry, f"box {position}", problem)
        else:
            entry.labels.append(label._replace(name=name))


def _name_where_listed(entries: list[Entry], names: Names, in_use: NumbersInUse, reading: Reading) -> None:
    numbers = numbers_of(entries)
    if not numbers:
        return
    counts_from_one = 0 not in numbers and 0 not in in_use() and (names.is_label_map or _runs_one_past(names, in_use()))
    first = 1 if counts_from_one else 0

    def name_of(stated: str) -> str:
        number = as_number(stated)
        return stated if number is None else names.get(number - first, stated)

    for entry in entries:
        entry.labels = [label._replace(name=name_of(label.name)) for label in entry.labels]
    reading.category_ids = {name_of(name): id for name, id in reading.category_ids.items()}
    for number in sorted(numbers):
        if number - first not in names:
            reading.report(names.path or Path(), f"class {number} is not in this list", "kept its number as its name")


def _refuse_counting_from_one(entries: list[Entry], names: Names, in_use: NumbersInUse) -> None:
    if _runs_one_past(names, numbers_of(entries)) and in_use() == {number + 1 for number in names}:
        raise SsdcError(
            "class-names",
            f"the labels number their classes from 1 to {len(names)}, and this format counts from 0",
            names.path or "",
            help="add the missing class to the list, or number the names in a data.yaml: names: {1: cat, 2: dog}",
        )


def _runs_one_past(names: Names, numbers: set[int]) -> bool:
    return 0 in names and max(numbers, default=0) == max(names) + 1


def _file_name(names: Names) -> str:
    return names.path.name if names.path else "the list"
