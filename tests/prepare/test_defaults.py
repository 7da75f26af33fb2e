import pytest
from helpers import voc_xml, write_tree

from ssdc import api
from ssdc.prepare.defaults import handed_classes


@pytest.mark.parametrize(
    ("classes", "handed"),
    [
        (["left hand", "Right_Hand", "face"], ["left hand", "Right_Hand"]),
        (["turnLeft", "TURN-RIGHT"], ["turnLeft", "TURN-RIGHT"]),
        ([*"0123456789", "meter"], [*"0123456789"]),
        (["bright spot", "cleft", "copyright"], []),
        (["A", "B", "C"], []),
        ([str(number) for number in range(20)], []),
    ],
)
def test_classes_that_a_mirror_would_confuse(classes, handed):
    assert handed_classes(classes) == handed


@pytest.mark.parametrize(
    ("name", "words", "mirrors"), [("arrow", [], True), ("left", [], False), ("left", ["augment.mirror=true"], True)]
)
def test_mirroring_follows_the_classes_unless_it_is_set(name, words, mirrors):
    root = write_tree("d", {"a.xml": voc_xml((name, 10, 10, 60, 60)), "a.jpg": (100, 80)})
    assert api.inspect(f"dataset.root={root}", "network=tiny", *words).compiled.settings.augment.mirror is mirrors
