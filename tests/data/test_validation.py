from data.samples import XML
from helpers import write_tree

from ssdc.config.settings import Data
from ssdc.data import dataset


def test_a_share_is_held_out_by_the_seed():
    root = write_tree(
        "d", {f"{n}.{suffix}": value for n in range(20) for suffix, value in (("png", (100, 80)), ("xml", XML))}
    )

    def held(seed, roles=("train", "val")):
        return {record.id for record in dataset.load(Data(root=str(root)), seed, roles).splits["val"].records}

    assert len(held(0)) == 3
    assert held(0) == held(0, ("val",)) != held(1)


def test_an_unlabelled_test_split_is_not_validated_on():
    content = {"a.xml": XML, "b.xml": XML, "ImageSets/Main/train.txt": "a\nb", "ImageSets/Main/test.txt": "c"}
    settings = Data(root=str(write_tree("d", content | dict.fromkeys(["a.jpg", "b.jpg", "c.jpg"], (100, 80)))))
    assert dataset.load(settings, 0).splits["val"] == dataset.load(settings, 0, ("val",)).splits["val"]
