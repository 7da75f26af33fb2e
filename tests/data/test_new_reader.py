"""A new format takes one class and its entry in `READERS`. To be chosen by name it needs a `Format` and a preset."""

from typing import get_args

from data.samples import BOX, boxes_of, load, written

from ssdc.config.load import presets
from ssdc.config.settings import Format
from ssdc.data import text
from ssdc.data.entries import Entry
from ssdc.data.readers import READERS
from ssdc.data.readers.base import TableReader
from ssdc.data.records import Label


class MarksReader(TableReader):
    suffixes = (".marks",)

    def recognises(self, path):
        return True

    def parse(self, source, reading):
        rows = (line.split() for _, line in text.lines(source.path))
        return [Entry(source.path, image, [Label(name, tuple(map(float, box)))]) for image, name, *box in rows]


def test_splits_images_class_names_and_units_are_found_for_it(monkeypatch):
    monkeypatch.setitem(READERS, "marks", MarksReader)
    labels = {
        "train.marks": "C:/old/a.jpg 1 10 20 50 60",
        "val.marks": "b 0 0.1 0.25 0.5 0.75",
        "classes.txt": "bolt\nnut",
    }
    data = load(written(labels, "images/a.jpg images/b.jpg"))
    assert (data.format, list(data.splits)) == ("marks", ["train", "val"])
    assert boxes_of(data) == [((80, 100), "bolt", *BOX), ((80, 100), "nut", *BOX)]


def test_every_reader_can_be_chosen_by_name():
    assert {*READERS, "auto", "shapes"} == set(get_args(Format)) == set(presets("dataset"))
