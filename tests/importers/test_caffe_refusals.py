import random
from pathlib import Path

import numpy as np
import pytest
from fuzzing import damaged
from helpers import error_of
from importers.caffe_files import PLAIN, STEM, declare_input, imported, in_place, layer, random_caffemodel

from ssdc import api
from ssdc.config import limits
from ssdc.config.load import Request
from ssdc.diagnostics import SsdcError
from ssdc.importers.caffe import prototxt

FILES = ("net.prototxt", "net.caffemodel")


def after_stem(text):
    return PLAIN.replace(STEM, STEM + text)


REFUSED = {
    "`b/lrn` is a LRN layer": after_stem(in_place("LRN", "b", "lrn_param { local_size: 5 }")),
    "`up` is a Deconvolution layer": after_stem(layer("Deconvolution", "up", "b", tops="b")),
    "negative_slope: 0.1": after_stem(in_place("ReLU", "b", "relu_param { negative_slope: 0.1 }")),
    "across_spatial": after_stem(in_place("Normalize", "b")),
    "use_global_stats": after_stem(in_place("BatchNorm", "b", "batch_norm_param { use_global_stats: false }")),
    "`level0_prior` is a PriorBox layer with the field `density`": PLAIN.replace(
        "min_size: 8", "density: 4 min_size: 8"
    ),
    "the field `strid`": PLAIN.replace("stride", "strid"),
    "`level0_loc` gives 16x19x23 offsets, where 3 anchors": PLAIN.replace("max_size: 16", ""),
    "another order": PLAIN.replace("order: 2 order: 3", "order: 3 order: 2"),
    "`scores` is a Softmax layer with another axis": PLAIN.replace("num_classes: 3", "num_classes: 4"),
    "background_label_id: 2": PLAIN.replace("background_label_id: 0", "background_label_id: 2"),
    "4 channels": PLAIN.replace("dim: 1 dim: 3", "dim: 1 dim: 4"),
    "`b` reads `gone`": PLAIN.replace('bottom: "a" top: "b"', 'bottom: "gone" top: "b"'),
    "not an SSD, or it is cut off: it ends in ReLU `b/relu`": declare_input() + STEM,
    "cut off, or lacks a closing brace": PLAIN[:-9],
    "not a valid prototxt at line 1": "<!DOCTYPE html>\n<html></html>" + ">" * 9,
    "not UTF-8 text": PLAIN.encode("utf-16"),
    "`b` is a Convolution layer with no bottom": PLAIN.replace('bottom: "a" top: "b"', 'top: "b"'),
    "older than SSD": 'layers { name: "a" type: CONVOLUTION }',
    "at most 65,536": PLAIN.replace("num_output: 8", "num_output: 4000000000"),
    "at most 8,192": PLAIN.replace("dim: 37", "dim: 100000"),
    "nests over": "a {\n" * 100_000,
    "over 20,000 layers": "layer{}\n" * (limits.LAYERS + 1),
    "a line of over": "a:1 " * 100_000,
    "over the limit of 2 MB": "#" * (prototxt.PROTOTXT_MB * 2**20 + 1),
}


@pytest.mark.parametrize("words", REFUSED)
def test_a_prototxt_is_refused_with_its_cause(words):
    error = error_of(imported, REFUSED[words])
    assert words in error.message
    assert error.where == "net.prototxt"
    assert not Path("o").exists()


def test_weights_that_do_not_belong_are_refused():
    whole = random_caffemodel(PLAIN).SerializeToString()
    not_numbers = random_caffemodel(PLAIN)
    not_numbers.layer[1].blobs[2].data[0] = np.float32("nan").tobytes()
    cases = {
        "cut off": whole[: len(whole) // 2],
        "not the caffemodel": b"",
        "NaN": not_numbers,
        "none for `b`": random_caffemodel(PLAIN.replace('name: "b"', 'name: "other"')),
        "`a` has 2 arrays, and needs 1": random_caffemodel(PLAIN.replace("bias_term: false", "")),
        "`level0_conf_weight` has shape (84, 8, 3, 3)": random_caffemodel(PLAIN.replace("output: 12", "output: 84")),
    }
    for words, caffemodel in cases.items():
        error = error_of(imported, PLAIN, caffemodel)
        assert words in error.message
        assert error.where == "net.caffemodel"
    assert "weights" in error_of(api.import_model, "net.caffemodel", "net.prototxt").message


def test_weights_past_the_limit_are_not_read(monkeypatch):
    monkeypatch.setattr(limits, "WEIGHTS_MB", 1)
    assert error_of(imported, PLAIN, bytes(2**20 + 1)).code == "limit"


def test_a_size_that_the_file_lacks_is_asked_for():
    text = PLAIN.replace(declare_input(), 'input: "data"\n')
    assert error_of(imported, text).where == "--data-shape"
    assert imported(text, None, "data_shape=32").compiled.graph.size == (32, 32)


@pytest.mark.parametrize("victim", FILES)
def test_a_damaged_file_imports_or_gets_a_diagnostic(victim, monkeypatch):
    sound = dict(zip(FILES, (PLAIN.encode(), random_caffemodel(PLAIN).SerializeToString()), strict=True))
    settings = Request(["recipe=caffe", "out=o", "overwrite=true"]).alone()
    monkeypatch.setattr(Request, "alone", lambda _: settings)  # composing them each time would take longest
    rng, refused = random.Random(0), 0
    for attempt in range(90):
        content = sound[victim]
        content = damaged(content, rng) if attempt % 3 else content[: rng.randrange(len(content))]
        try:
            imported(*(sound | {victim: content}).values())
        except SsdcError as error:
            assert error.where in FILES
            assert error.help
            refused += 1
    assert refused >= 30
