import json
from pathlib import Path

import numpy as np
import pytest
from helpers import assert_same_detections, error_of, mxnet, needs, random_images, random_weights, smallest
from hypothesis import given, settings
from hypothesis import strategies as st

from ssdc import api
from ssdc.backends.mxnet import params
from ssdc.backends.protocol import planes
from ssdc.diagnostics import SsdcError

CLASSIC = [
    "vgg16_reduced",
    "legacy_vgg16_ssd_300",
    "legacy_vgg16_ssd_512",
    "resnet50",
    "resnet101",
    "inceptionv3",
    "mobilenet",
    "densenet121",
]


def assert_detects_as_mxnet(symbol, weights, size):
    mx, image = mxnet(), random_images(1, size) // 64 + np.array([123, 117, 104], np.uint8)
    mx.nd.save("m-0000.params", {f"arg:{name}": mx.nd.array(value) for name, value in weights.items()})
    executor = mx.sym.load(str(symbol)).simple_bind(mx.cpu(), "null", data=(1, 3, *size))
    for name, array in (executor.arg_dict | executor.aux_dict).items():
        array[:] = planes(image - [123, 117, 104]) if name == "data" else weights[name]
    theirs = executor.forward()[0].asnumpy()[0]
    api.import_model(symbol, "m-0000.params", f"data_shape={list(size)}", "out=imported")
    ours = np.array(
        [
            [int(d.name), d.score, *(np.array(d.box) / (size[::-1] * 2))]
            for d in api.load("imported/model.safetensors")(image[0], 0.01)
        ]
    )
    theirs = theirs[theirs[:, 0] >= 0]
    assert len(ours) and len(theirs)
    assert_same_detections(ours, theirs, cut=min(ours[-1, 1], theirs[-1, 1]))


@needs("mxnet")
@pytest.mark.parametrize(
    "words",
    [
        *(f"network={preset} data_shape={smallest(preset)}" for preset in CLASSIC),
        "network=tiny data_shape=[70,110] "
        "network.taps.stage2={boxes:[[9,20],[14,8]],normalize:4,interm_layer:8,step:4}",
    ],
)
def test_a_compiled_symbol_imports_and_detects_the_same(words):
    network = api.compile(*words.split(), "num_classes=2")
    graph = network.compiled.graph
    assert_detects_as_mxnet(network.save() / "deploy-symbol.json", random_weights(graph), graph.size)


@pytest.mark.parametrize("kind", ["deploy", "train"])
def test_a_symbol_alone_gives_a_network_file(kind):
    network = api.compile("network=vgg16_reduced", "data_shape=512", "num_classes=7")
    imported = api.import_model(network.save() / f"{kind}-symbol.json", None, "data_shape=512", "out=o")
    again = api.compile("network=o/network.yaml", "num_classes=7")
    assert imported.compiled.settings.num_classes == 7
    assert again.compiled.graph.parameters().keys() == network.compiled.graph.parameters().keys()
    np.testing.assert_allclose(again.anchors, network.anchors, atol=1e-6)
    assert "  multi_feat_6: {filters: 256, stride: 1}\n" in Path("o/network.yaml").read_text()


def hand_made(mx):
    """A symbol in the style of the first mxnet-ssd."""
    sym = mx.sym
    first = sym.Activation(
        sym.BatchNorm(
            sym.Convolution(sym.identity(sym.var("data")), kernel=(3, 3), stride=(4, 4), num_filter=8, name="_c1")
        ),
        "relu",
    )
    second = sym.Dropout(sym.Convolution(first, sym.var("odd_name"), kernel=(3, 3), stride=(2, 2), num_filter=8))
    sources = [
        20 * sym.broadcast_mul(sym.var("learnt", shape=(1, 8, 1, 1)), sym.L2Normalization(first, mode="channel")),
        3 * sym.L2Normalization(second + second, mode="channel"),
        sym.Pooling(second, kernel=(1, 1), global_pool=True, pool_type="avg"),
    ]

    def head(filters):
        convs = [sym.Convolution(source, kernel=(3, 3), pad=(1, 1), num_filter=filters) for source in sources]
        return sym.Concat(*(sym.Flatten(sym.transpose(conv, (0, 2, 3, 1))) for conv in convs))

    priors = [
        sym.contrib.MultiBoxPrior(source, sizes=(size,), ratios=(1, 2), clip=True)
        for source, size in zip(sources, (0.1, 0.4, 1.1), strict=True)
    ]
    anchors = sym.Reshape(sym.Concat(*map(sym.Flatten, priors)), (0, -1, 4))
    scores = sym.SoftmaxActivation(sym.transpose(sym.Reshape(head(6), (0, -1, 3)), (0, 2, 1)), mode="channel")
    return sym.contrib.MultiBoxDetection(
        scores, head(8), anchors, nms_threshold=0.3, force_suppress=True, variances=(0.2, 0.2, 0.1, 0.1)
    )


@needs("mxnet")
def test_an_old_style_symbol():
    symbol = hand_made(mxnet())
    shapes, _, statistics = symbol.infer_shape(data=(1, 3, 40, 56))
    named = zip(symbol.list_arguments() + symbol.list_auxiliary_states(), shapes + statistics, strict=True)
    rng = np.random.default_rng(0)
    symbol.save("new-symbol.json")
    assert_detects_as_mxnet(
        "new-symbol.json", {name: rng.normal(name.endswith("var"), 0.05, shape) for name, shape in named}, (40, 56)
    )

    old = json.loads(
        symbol.tojson()
        .replace("_contrib_", "")
        .replace(",)", ")")
        .replace('"attrs"', '"param"')
        .replace("(3, 3)", "(3L,3L)")
    )
    for node in old["nodes"]:
        node["inputs"] = [entry[:2] for entry in node["inputs"][: 3 if node["op"] == "BatchNorm" else None]]
    Path("old-symbol.json").write_text(json.dumps(old))
    api.import_model("old-symbol.json", "m-0000.params", "data_shape=[40,56]", "out=old", classes=["a", "b"])
    assert (
        Path("old/network.yaml").read_text().replace("name: old", "name: new")
        == Path("imported/network.yaml").read_text()
    )


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    network = api.compile("network=tiny", f"out={tmp_path_factory.mktemp('tiny')}")
    return (network.save() / "deploy-symbol.json").read_text(), params.pack(random_weights(network.compiled.graph))


def imported(symbol, checkpoint=None):
    Path("s.json").write_text(symbol)
    Path("p.params").write_bytes(checkpoint or b"")
    return api.import_model("s.json", checkpoint and "p.params", "data_shape=128")


def test_what_cannot_be_imported_is_refused_by_name(tiny):
    symbol, checkpoint = tiny
    assert "`stage1_relu` is a LeakyReLU" in error_of(imported, symbol.replace("Activation", "LeakyReLU")).message
    assert "classifier" in error_of(imported, symbol.replace("_contrib_MultiBoxDetection", "SoftmaxOutput")).message
    assert error_of(imported, symbol, checkpoint[:-999]).where == "p.params"
    assert (
        "stage1_bn_beta" in error_of(imported, symbol, checkpoint.replace(b"stage1_bn_beta", b"stage1_bn_zeta")).message
    )


@settings(max_examples=60)
@given(st.data())
def test_a_damaged_symbol_imports_or_gets_a_diagnostic(tiny, data):
    content = json.loads(tiny[0])
    node = data.draw(st.sampled_from([node for node in content["nodes"] if node["op"] != "null"]))
    table = data.draw(st.sampled_from([node, node["attrs"] or node]))
    table[data.draw(st.sampled_from(list(table)))] = data.draw(
        st.sampled_from([None, "", "1e999", "(0,)", "-1", [], [[0]], [[9999, 0]], {}])
    )
    try:
        assert imported(json.dumps(content)).compiled.graph.levels
    except SsdcError as error:
        assert error.where == "s.json"


@settings(max_examples=200)
@given(st.integers(0, 90), st.binary(min_size=1, max_size=8))
def test_damaged_params_load_or_get_a_diagnostic(at, junk):
    packed = params.pack({"arg:a": np.ones((2, 2))})
    Path("p.params").write_bytes(packed[:at] + junk + packed[at + len(junk) :])
    try:
        assert len(params.read(Path("p.params"))) <= 1
    except SsdcError as error:
        assert error.where == "p.params"
