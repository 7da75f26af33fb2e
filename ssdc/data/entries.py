"""Labels on their way from a file to records, and what was noticed on that way."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from ssdc.data.records import Label, Picture, Problem, Record
from ssdc.diagnostics import SsdcError, count
from ssdc.size import Size


@dataclass(slots=True)
class Entry:
    """One image's labels as a file states them. A reader fills in what it knows; the rest is worked out for it."""

    source: Path
    reference: str = ""  # the image, as the file names it
    labels: list[Label] = field(default_factory=list)
    size: Size | None = None
    id: int | str | None = None
    first_class: int | None = None  # if the classes are surely numbers, the number of the first
    picture: Picture | None = None
    fractional: bool = False
    lost_boxes: bool = False
    left_out: bool = False
    may_be_unlabelled: bool = False  # it has no shapes, and the file does not say that anyone looked at it

    def record(self) -> Record:
        assert self.picture, "an entry is paired before it becomes a record"
        return Record(self.picture, tuple(self.labels), self.source, self.size, self.fractional, self.id)


@dataclass
class Reading:
    """All that came of reading some label files."""

    entries: list[Entry] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    dropped: int = 0  # boxes
    classes: list[str] = field(default_factory=list)  # in the order that the dataset gives, where it gives one
    category_ids: dict[str, int | str] = field(default_factory=dict)
    # Images that belong here though no label file names them, if no other labels claim them.
    listed_images: list[Path] = field(default_factory=list)
    nearby_images: list[Path] = field(default_factory=list)
    without_area: dict[Path, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))  # by kind of shape

    def records(self) -> list[Record]:
        return [entry.record() for entry in self.entries if not entry.left_out]

    def report(self, path: Path, problem: str, action: str) -> None:
        self.problems.append(Problem(str(path), problem, action))

    def lose_box(self, entry: Entry, place: str, problem: object) -> None:
        self.dropped += 1
        entry.lost_boxes = True
        self.report(entry.source, f"{place}: {problem}", "dropped the box")

    def pass_over(self, entry: Entry, kind: str) -> None:
        """A point or a line. There may be many to an image, so they are reported by the file."""
        self.dropped += 1
        self.without_area[entry.source][kind] += 1

    def report_shapes_without_area(self) -> None:
        for path, kinds in self.without_area.items():
            each = ", ".join(f"{kind}: {number:,}" for kind, number in kinds.items())
            self.report(path, f"{count(kinds.total(), 'shape')} with no area ({each})", "dropped them")

    def lose_entry(self, entry: Entry, problem: str) -> None:
        boxes = f", with its {count(len(entry.labels), 'box')}" if entry.labels else ""
        self.report(entry.source, problem, f"left its image out{boxes}")
        self.dropped += len(entry.labels)
        entry.labels, entry.left_out = [], True

    def lose_file(self, entry: Entry, error: SsdcError) -> None:
        """One image's label file is broken. A limit is never passed over, though."""
        if error.code == "limit":
            raise error
        self.lose_entry(entry, f"{error.message}; {error.help}")
