import re

import pytest
from helpers import compiled, error_of, settings_of
from hypothesis import given, settings
from hypothesis import strategies as st

from ssdc.config.schema import plain, typed
from ssdc.config.settings import Settings
from ssdc.diagnostics import SsdcError
from ssdc.passes.pipeline import compile_network

# The mistake, its code, and the key that is blamed. A misspelt key is replaced by the fix; otherwise the fix is added.
MISTAKES = [
    ("network=resnet81", "unknown-network", "network"),
    ("train.epocs=3", "unknown-key", "train.epocs"),
    ("trian.epochs=3", "unknown-key", "trian.epochs"),
    ("network.extras.conv8.filtres=64", "unknown-key", "network.extras.conv8.filtres"),
    ("network.backbone.stage2.filtres=64", "unknown-key", "network.backbone.stage2.filtres"),
    ("network.backbone.relu0.op=rleu", "unknown-op", "network.backbone.relu0.op"),
    ("network.taps.stage_2.sizes=[.1]", "unknown-layer", "network.taps.stage_2"),
    ("network.extras.conv8.from=stag4", "unknown-layer", "network.extras.conv8.from"),
    ("network.extras.conv9.after=conv88", "unknown-layer", "network.extras.conv9.after"),
    ("network.backbone.stage4.filters=many", "wrong-type", "network.backbone.stage4.filters"),
    ("network.backbone.stage2.first.stride=0", "out-of-range", "network.backbone.stage2.first.stride"),
    ("network.backbone.conv0.kernel=[7,7,7]", "wrong-type", "network.backbone.conv0.kernel"),
    ("network.backbone.conv0.groups=2", "groups", "network.backbone.conv0"),
    ("network.taps.stage3.sizes=[]", "empty", "network.taps.stage3.sizes"),
    ("network.taps.stage3.sizes=null", "no-sizes", "network.taps.stage3"),
    ("network.taps.stage3.min_size=30", "two-forms", "network.taps.stage3"),
    ("network.taps.stage1={min_size:30,max_size:20}", "out-of-range", "network.taps.stage1.max_size"),
    ("network.tap_defaults.size_range=[.9,.2]", "out-of-range", "network.tap_defaults.size_range"),
    ("network=vgg16_reduced data_shape=256", "kernel-too-large", "network.extras.conv11"),
    ("network=inceptionv3 data_shape=[40,300]", "kernel-too-large", "network.backbone.mixed_3"),
    ("network.backbone.stage1.filters=48", "shape-mismatch", "network.backbone.stage1"),
    (
        "network.extras.conv8={op:concat,from:[stage3,stage4]}  ~network.extras.conv8.filters",
        "shape-mismatch",
        "network.extras.conv8",
    ),
    ("network.backbone.bn0.from=stage2", "cycle", "network.backbone.bn0.from"),
    ("network.blocks.basic.again={op:basic,filters:8}", "recursive-block", "network.blocks.basic.again"),
    ("network.backbone.relu0.name=bn0", "name-clash", "network.backbone.relu0.name"),
    ("network.extras.conv12.filters=64", "unused-extra", "network.extras.conv12"),
    ("loss.mining_type=MAX_NEGATIV", "unknown-choice", "loss.mining_type"),
    ("loss.share_location=false", "conflict", "loss.share_location"),
    ("loss.background_label_id=-1", "conflict", "loss.background_label_id"),
    ("data_shape=100000", "out-of-range", "data_shape"),
    ("num_classes=0", "out-of-range", "num_classes"),
    ("network.backbone.stage3.repeat=5000", "out-of-range", "network.backbone.stage3.repeat"),
]


@pytest.mark.parametrize(("mistake", "code", "where"), MISTAKES)
def test_each_mistake_names_its_key_and_every_fix_compiles(mistake, code, where):
    words = mistake.split() if mistake.startswith("network=") else ["network=resnet18", *mistake.split()]
    error = error_of(compiled, *words)
    assert (error.code, error.where) == (code, where)
    fixes = [fix for option in error.help.split(" or ") if (fix := re.findall(r"[\w.]+=\S+", option))]
    assert fixes
    for fix in fixes:
        replaces = code.startswith("unknown-")
        assert compiled(*words[: -1 if replaces else None], *(word.rstrip(",") for word in fix)).graph.levels


def test_a_collapse_as_text():
    assert str(error_of(compiled, "network=vgg16_reduced", "data_shape=256")).splitlines() == [
        "error[kernel-too-large]: a 3x3 kernel does not fit the 2x2 input of `conv11`",
        "  --> network.extras.conv11",
        "   |  stride: 1, set by variant `six_levels`",
        "   |  pad: 0, set by variant `six_levels`",
        "   = note: at data_shape=256 the maps shrink 32 > 16 > 8 > 4 > 2 before this layer",
        "   = help: use data_shape=268 or more, or drop the level with network.taps.conv11=null",
    ]


def test_a_misspelling_as_text():
    assert str(error_of(compiled, "train.batchsize=4")).splitlines() == [
        "error[unknown-key]: there is no key `batchsize` in `train`",
        "  --> train.batchsize",
        "   = help: did you mean train.batch_size=4 ?",
    ]


def test_repeats_that_multiply_are_refused():
    words = ["network.blocks.many.x={op:unit,filters:8,repeat:1000}", "network.backbone.big={op:many,repeat:1000}"]
    assert error_of(compiled, "network=tiny", *words).code == "limit"


def places(value, path=()):
    for key, item in value.items():
        yield (*path, key)
        yield from places(item, (*path, key)) if isinstance(item, dict) else ()


NETWORK = plain(settings_of("network=resnet18").network)
WORDS = st.sampled_from(
    ["", "<x>", "<i+1>", "<name-1>", "input", "data", "stage1", "basic", "add", "extra", "1/0", "offsets"]
)
KEYS = st.sampled_from(["op", "from", "name", "after", "first", "repeat", "when", "sizes", "kernel"])
JUNK = st.recursive(
    st.none() | st.booleans() | st.integers(-2, 9) | st.floats() | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=2),
    max_leaves=4,
)


@settings(max_examples=400)
@given(st.sampled_from([*places(NETWORK), ("variants",)]), JUNK)
def test_a_damaged_network_compiles_or_gets_a_diagnostic(place, junk):
    network = table = plain(NETWORK)
    for key in place[:-1]:
        table = table[key]
    table[place[-1]] = junk
    try:
        assert compile_network(typed(Settings, {"network": network}, "")).graph.levels
    except SsdcError as error:
        assert error.where
        assert error.help
