from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from data.samples import XML, boxes_of, load
from helpers import error_of, mxnet, needs, voc_xml, write_tree

from ssdc import api
from ssdc.data import images, recordio
from ssdc.data.writers import TARGETS


@pytest.fixture
def source():
    odd = voc_xml(('a&lt;b> "c"', 1.25, 2, 30, 40), ("no", 50, 10, 100, 80)).replace(
        "</name>", "</name><difficult>1</difficult>", 1
    )
    content = {"train/x y.xml": odd, "val/x y.xml": XML, "train/empty.xml": voc_xml()}
    return write_tree("source", content | dict.fromkeys(["train/x y.jpg", "val/x y.bmp", "train/empty.png"], (100, 80)))


@pytest.mark.parametrize("to", TARGETS)
def test_converting_and_reading_back_keeps_every_box(source, to, caplog):
    before, after = load(source), load(api.convert_data(f"dataset.root={source}", to=to, out="out", shuffle=True))
    assert (after.format, after.classes, boxes_of(after)) == (to, before.classes, boxes_of(before))
    assert [len(split.records) for split in after.splits.values()] == [2, 1]
    kept_flag = any(label.difficult for record in after.splits["train"].records for label in record.labels)
    assert kept_flag != ("no difficult flag" in caplog.text)
    assert kept_flag == (to not in ("yolo", "labelstudio"))


def test_converting_resizes_and_spares_its_source(source):
    resized = load(api.convert_data(f"dataset.root={source}", to="yolo", out="out", resize=50))
    assert boxes_of(resized)[0] == ((40, 50), "Café $1", 5.25, 10, 25, 30)
    for out in (source, source / "inner", "out"):
        assert error_of(api.convert_data, f"dataset.root={source}", to="coco", out=out).code == "exists"


def test_pycocotools_loads_our_coco(source):
    from pycocotools.coco import COCO as Reference

    loaded = Reference(
        api.convert_data(f"dataset.root={source}", to="coco", out="out") / "annotations/instances_val.json"
    )
    assert [annotation["bbox"] for annotation in loaded.anns.values()] == [[10.5, 20, 39.5, 40]]


@needs("mxnet")
def test_mxnet_reads_our_rec(source):
    path = api.convert_data(f"dataset.root={source}", to="rec", out="out") / "train.rec"
    batch = (
        mxnet()
        .io.ImageDetRecordIter(path_imgrec=str(path), data_shape=(3, 32, 32), batch_size=2, preprocess_threads=1)
        .next()
    )
    np.testing.assert_allclose(batch.label[0].asnumpy()[1, 4:12], [2, 6, 1, 0.0125, 0.025, 0.3, 0.5, 1], atol=1e-6)


class ArrayOfNumpy1(np.ndarray):
    """MXNet packs a label with a method that NumPy 2 has renamed."""

    tostring = np.ndarray.tobytes


@needs("mxnet")
def test_we_read_mxnets_rec_and_write_the_same_bytes(source, monkeypatch):
    mx, label = mxnet(), [2, 5, 0, 0.1, 0.25, 0.5, 0.75]
    old_numpy = SimpleNamespace(float32=np.float32, asarray=lambda *a, **k: np.asarray(*a, **k).view(ArrayOfNumpy1))
    monkeypatch.setattr(mx.recordio, "np", old_numpy)
    image = (source / "train/x y.jpg").read_bytes()
    image += bytes(-len(image) % 4) + recordio.MAGIC + b"\xff\xd9"  # the magic number splits a record in two
    Path("d").mkdir()
    writer = mx.recordio.MXRecordIO("d/train.rec", "w")
    writer.write(mx.recordio.pack(mx.recordio.IRHeader(0, label, 5, 0), image))
    writer.close()
    data = load("d")
    assert boxes_of(data) == [((80, 100), "0", 10, 20, 50, 60)]
    assert images.read_encoded(data.splits["train"].records[0].picture) == image
    assert Path("d/train.rec").read_bytes() == recordio.pack(5, label, image)


def test_a_tilde_in_out_is_the_home_folder(source, monkeypatch, tmp_path):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    api.convert_data(f"dataset.root={source}", "out=~/converted", to="yolo")
    assert (tmp_path / "home/converted/data.yaml").is_file()
