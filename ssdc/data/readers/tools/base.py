"""What the readers of exports share. A tool may write one file, or one for each task, batch or image."""

from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import ClassVar

from ssdc.data.entries import Entry, Reading
from ssdc.data.readers.base import WHOLE, Source, Splits, TableReader
from ssdc.data.readers.tools.drawn import reading_export
from ssdc.diagnostics import SsdcError


class ExportReader(TableReader):
    tool: ClassVar[str]

    def parse_export(self, source: Source, reading: Reading) -> list[Entry]:
        """As `parse`, but it may take the file's structure on trust."""
        raise NotImplementedError

    def is_unfinished(self, path: Path) -> bool:
        """Whether this is a working file, to be read only if there is no finished one."""
        return False

    def parse(self, source: Source, reading: Reading) -> list[Entry]:
        try:
            with reading_export(source.path, self.tool):
                return self.parse_export(source, reading)
        except SsdcError as error:
            if not self._is_for_one_image(source.path):
                raise
            entry = Entry(source.path, source.path.stem)
            reading.lose_file(entry, error)
            return [entry]

    def splits(self) -> Splits:
        """Files for different images make up one split. Two for the same images are rivals, such as two versions."""
        by_split = defaultdict(list)
        for source in self._most_finished(self.every_source()):
            by_split[self.split_of(source) or WHOLE].append(source)
        joined = {name: sources for name, sources in by_split.items() if not self._share_images(sources)}
        rivals = [source for name, sources in by_split.items() if name not in joined for source in sources]
        return self.splits_of(rivals) | joined

    def sources_at(self, path: Path) -> list[Source]:
        sources = self._most_finished(super().sources_at(path))
        if path.is_dir() and self._share_images(sources):
            shown = list(dict.fromkeys(self.tree.relative(source.path) for source in sources))[:5]
            message = f"the {self.tool} files in this folder label some of the same images"
            raise SsdcError("ambiguous", message, path, shown=shown, help="name the right file in the folder's place")
        return sources

    def split_of(self, source: Source) -> str | None:
        """`test_01.json` is named after its image, and not after a split."""
        return self.tree.split_of(source.path) if self._is_for_one_image(source.path) else super().split_of(source)

    def _is_for_one_image(self, path: Path) -> bool:
        return self.folder.pairing.has_image(path.stem)

    def _most_finished(self, sources: list[Source]) -> list[Source]:
        return [source for source in sources if not self.is_unfinished(source.path)] or sources

    def _share_images(self, sources: list[Source]) -> bool:
        if len({source.path for source in sources}) < 2:
            return False
        images: list[Path] = []
        for source in sources:
            with suppress(SsdcError):  # a broken file is reported when it is read
                images += self.labelled_images(source)
        return len(set(images)) < len(images)
