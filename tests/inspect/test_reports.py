from pathlib import Path

import numpy as np
from helpers import QUICK, voc_xml, write_tree
from PIL import Image

from ssdc import api


def specks_and_slabs():
    xml = voc_xml(("slab", 100, 100, 300, 275), ("speck", 350, 350, 360, 360), size=(500, 400))
    root = write_tree("d", {f"{n}.xml": xml for n in range(4)} | {f"{n}.jpg": (500, 400) for n in range(4)})
    return f"dataset.root={root}", "dataset.holdout=0", "network=tiny"


def test_boxes_below_the_finest_stride_are_counted_with_a_size_that_serves():
    facts = api.check_data(*specks_and_slabs())
    assert (facts["box_sizes"]["finest_stride"], facts["box_sizes"]["below_finest_stride"]) == (4, 4)
    (problem,) = facts["problems"]
    (remedy,) = (word for word in problem["action"].split() if word.startswith("data_shape="))
    assert not api.check_data(*specks_and_slabs(), remedy)["problems"]


def test_coverage_by_class_and_size_and_a_fit_that_is_no_worse():
    stock = api.inspect(*specks_and_slabs(), "network.fit_anchors=false").to_json()
    assert {name: row["coverage"] for name, row in stock["coverage_by_class"].items()} == {"slab": 1, "speck": 0}
    assert {band: row["boxes"] for band, row in stock["coverage_by_size"].items()} == {
        "0 to 16 px": 4,
        "32 to 64 px": 4,
    }
    assert api.inspect(*specks_and_slabs()).to_json()["coverage"] >= stock["coverage"]


def test_the_preview_shows_augmentation_and_each_stage_can_be_switched_off():
    def sheet(*words):
        return np.asarray(Image.open(api.preview_data(*QUICK, *words, out=Path("p.png"), images=9)))

    plain, switches = sheet("augment=none"), ["augment.distort=null", "augment.jitter=null", "augment.mirror=false"]
    assert np.array_equal(sheet(*switches), plain)
    for left_on in switches:
        assert not np.array_equal(sheet(*(switch for switch in switches if switch != left_on)), plain)
