"""Rename and merge classes by `dataset.rename`, and then keep those of `dataset.classes`."""

import logging
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from typing import Self

from ssdc.config.settings import Data
from ssdc.data.records import Dataset, Record
from ssdc.diagnostics import SsdcError, suggest

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ClassChoice:
    renamed: dict[str, str]
    kept: dict[str, None] | None  # in the user's order

    @classmethod
    def of(cls, settings: Data) -> Self:
        return cls(settings.rename or {}, dict.fromkeys(settings.classes) if settings.classes else None)

    def for_model(self) -> Self:
        """A class that a model has under one of the new names is that class already."""
        new_names = set(self.renamed.values())
        return replace(self, renamed={old: new for old, new in self.renamed.items() if old not in new_names})

    def name_of(self, name: str) -> str | None:
        """None for a class that is not kept."""
        name = self.renamed.get(name, name)
        return name if self.kept is None or name in self.kept else None

    def names_of(self, names: Iterable[str]) -> list[str]:
        chosen = dict.fromkeys(filter(None, map(self.name_of, names)))
        return [name for name in self.kept or chosen if name in chosen]

    def ids_of(self, category_ids: dict[str, int | str]) -> dict[str, int | str]:
        """Merged classes take the id of the one that kept its name, or else of the first."""
        ids: dict[str, int | str] = {}
        for name in sorted(category_ids, key=self.renamed.__contains__):
            if chosen := self.name_of(name):
                ids.setdefault(chosen, category_ids[name])
        return ids

    def check(self, names: Collection[str], is_partial: bool) -> None:
        """Catch a misspelt name. Data that is only scored `is_partial`, and may lack some of a model's classes."""
        renamed = dict.fromkeys(self.renamed.get(name, name) for name in names)
        for key, stated, known in (("dataset.rename", self.renamed, names), ("dataset.classes", self.kept, renamed)):
            for name in (name for name in stated or () if name not in known):
                message, remedy = f"the data has no class `{name}`", suggest(name, known)
                if key == "dataset.classes" and name in self.renamed:
                    remedy = f"renaming comes first, so call it {self.renamed[name]} here"
                if not is_partial or not self.names_of(names):
                    raise SsdcError("unknown-class", message, key, help=remedy)
                log.info("%s names `%s`, which this data does not have", key, name)

    def apply(self, dataset: Dataset, is_partial: bool) -> None:
        """An image that shows only other classes becomes background."""
        if not (self.renamed or self.kept):
            return
        used = {label.name for split in dataset.splits.values() for label in split.labels()}
        names = dict.fromkeys([*dataset.classes, *sorted(used)])
        if used:  # or the lack of boxes is the thing to say
            self.check(names, is_partial)
        dataset.classes = self.names_of(names if self.kept else dataset.classes)
        dataset.renamed = self.for_model().renamed
        dataset.renamed_ids = {str(id): new for old, id in dataset.category_ids.items() if (new := self.name_of(old))}
        dataset.category_ids = self.ids_of(dataset.category_ids)
        for split in dataset.splits.values():
            split.records = list(map(self._apply_to_record, split.records))

    def _apply_to_record(self, record: Record) -> Record:
        named = ((label, self.name_of(label.name)) for label in record.labels)
        labels = (label if name == label.name else label._replace(name=name) for label, name in named if name)
        return replace(record, labels=tuple(labels))
