import json

import numpy as np
import pytest
from helpers import SHARED, compiled, mxnet, needs, needs_shared, random_boxes, settings_of, ssdc, vectors
from hypothesis import given
from hypothesis import strategies as st

from ssdc import api
from ssdc.backends.mxnet.multibox import deploy_symbol
from ssdc.boxes import geometry
from ssdc.config.loss import Loss
from ssdc.config.network import NetworkFile
from ssdc.config.schema import typed
from ssdc.config.settings import Detect, Settings
from ssdc.ir.graph import LOGITS, OFFSETS
from ssdc.passes import fit
from ssdc.passes.pipeline import compile_network
from ssdc.prepare.anchors import fit_network


def graph_of(backbone, tap, size):
    network = {"backbone": backbone, "taps": {list(backbone)[-1]: tap}}
    return compile_network(typed(Settings, {"network": network, "data_shape": size, "num_classes": 1}, "")).graph


def lowered_anchors(graph):
    mx = mxnet()
    symbol = mx.sym.load_json(deploy_symbol(graph, Loss(), Detect())).get_internals()["multibox_anchors_output"]
    return symbol.simple_bind(mx.cpu(), "write", data=(1, 3, *graph.size)).forward()[0].asnumpy()[0]


@vectors("prior_box")
@pytest.mark.parametrize(
    "source",
    [lambda graph: graph.anchors(), pytest.param(lowered_anchors, marks=needs("mxnet"))],
    ids=["ours", "symbol"],
)
def test_caffes_priors(given, expected, tolerance, source):
    tap = {key: value for key, value in given.items() if not key.startswith(("feature_", "image_"))}
    graph = graph_of(
        {"pool": {"op": "max_pool", "kernel": 10, "stride": 10}}, tap, [given["image_height"], given["image_width"]]
    )
    anchors = source(graph)
    assert len(anchors) == expected["count"]
    np.testing.assert_allclose(anchors[expected["indices"]], expected["boxes"], atol=tolerance)
    np.testing.assert_allclose(graph.variances()[-1], expected["variance"], atol=tolerance)


def pairs(low, high):
    return st.lists(st.integers(low, high), min_size=2, max_size=2)


def some(low, high):
    return st.lists(st.floats(low, high), min_size=1, max_size=3)


CONV = st.fixed_dictionaries(
    {
        "op": st.just("conv"),
        "filters": st.integers(1, 4),
        "kernel": pairs(1, 3),
        "stride": pairs(1, 2),
        "pad": pairs(0, 2),
        "dilate": pairs(1, 2),
    }
)
POOL = st.fixed_dictionaries(
    {
        "op": st.sampled_from(["max_pool", "avg_pool"]),
        "kernel": st.just(3),
        "stride": pairs(1, 2),
        "pad": pairs(0, 1),
        "ceil": st.booleans(),
    }
)
PLACING = {"clip": st.booleans(), "step": st.floats(4, 9), "offset": st.floats(0, 1), "ratios": some(0.3, 3)}
FORMS = (
    {"sizes": some(0.1, 1.2)},
    {"min_size": some(2, 40)},
    {"boxes": st.lists(pairs(2, 60), min_size=1, max_size=3)},
)
TAP = st.one_of([st.fixed_dictionaries(form, optional=PLACING) for form in FORMS])


@needs("mxnet")
@given(st.lists(CONV | POOL, min_size=1, max_size=3), TAP, pairs(40, 90))
def test_shapes_and_anchors_agree_with_mxnet(layers, tap, size):
    graph = graph_of({f"layer{index}": layer for index, layer in enumerate(layers)}, tap, size)
    inner = mxnet().sym.load_json(deploy_symbol(graph, Loss(), Detect())).get_internals()
    shapes = dict(zip(inner.list_outputs(), inner.infer_shape(data=(1, 3, *size))[1], strict=True))
    for node in list(graph)[1:-2]:
        assert shapes[f"{node.name}_output"][1:] == node.shape
    for name, parameter in graph.parameters().items():
        assert shapes[name] == parameter.shape
    np.testing.assert_allclose(lowered_anchors(graph), graph.anchors(), atol=1e-5)


@pytest.mark.parametrize("preset", ["mobilenet", "legacy_vgg16_ssd_300"])
def test_ratio_one_is_square_in_pixels_on_a_wide_input(preset):
    first = compiled(f"network={preset}", "data_shape=[300,500]").graph.anchors()[0]
    np.testing.assert_allclose(geometry.sides(first) * (500, 300), [30, 30], rtol=1e-5)


def test_size_range():
    unsized = [f"network.taps.stage{n}.sizes=null" for n in (3, 4, 5)]
    levels = api.inspect("network=tiny", "network.tap_defaults.size_range=[.2,.8]", *unsized).to_json()["levels"]
    assert [level["sizes"] for level in levels] == [[0.1, 0.2], [0.2, 0.8], [0.8, 0.9]]


def test_coverage_equals_a_search_of_all_anchors():
    graph, boxes = (
        compiled("network=mobilenet", "data_shape=[200,330]").graph,
        random_boxes(np.random.default_rng(0), 300),
    )
    best = np.max([level.grid.best_overlap(boxes) for level in graph.levels], axis=0)
    np.testing.assert_allclose(best, geometry.iou(boxes, graph.anchors()).max(axis=1), atol=1e-5)


def generated(widths, heights, count=400):
    rng = np.random.default_rng(0)
    sides = np.column_stack([rng.uniform(*widths, count), rng.uniform(*heights, count)]) / 300
    corner = rng.uniform(0, 1 - sides)
    return np.hstack([corner, corner + sides])


SETS = {
    "small": generated((20, 28), (20, 28)),
    "huge": generated((230, 299), (230, 299)),
    "elongated": np.vstack([generated((20, 26), (150, 290)), generated((150, 290), (20, 26))]),
    "anything": generated((20, 290), (20, 290)),
    "one": generated((50, 50), (70, 70), 1),
    "identical": generated((50, 50), (70, 70), 1).repeat(50, axis=0),
}


@pytest.mark.parametrize("name", SETS)
def test_fitting_covers_the_boxes_and_is_repeatable(name):
    boxes, stock = SETS[name], settings_of("network=resnet18", "data_shape=300")
    fitted = fit_network(stock, boxes, boxes)
    before, after = (fit.find_covered(compile_network(each).graph.levels, boxes).mean() for each in (stock, fitted))
    assert after >= max(0.9, before)
    assert fit_network(stock, boxes, boxes) == fitted


@needs("mxnet")
@pytest.mark.parametrize("preset", ["inceptionv3", "vgg16_reduced"])
def test_fitting_networks_with_unpadded_layers(preset):
    boxes = SETS["anything"]
    graph = compile_network(fit_network(settings_of(f"network={preset}", "data_shape=300"), boxes, boxes)).graph
    np.testing.assert_allclose(lowered_anchors(graph), graph.anchors(), atol=1e-5)


def fit_graph(boxes, *words):
    return compile_network(fit_network(settings_of("data_shape=300", *words), boxes, boxes)).graph


SQUEEZE_EXCITE = "network.blocks.unit={mean:{op:avg_pool,global:true},gated:{op:multiply,from:[relu,mean]}}"
WITH_ANCHORS = ("network.tap_defaults.span=null", "network.tap_defaults.sizes=[0.9]")


@pytest.mark.parametrize(
    "words",
    [("network=resnet18_fpn", *WITH_ANCHORS), ("network=tiny", SQUEEZE_EXCITE, "network.taps.stage3.sizes=[0.9]")],
    ids=["a pyramid", "squeeze-excite"],
)
def test_anchors_spread_over_levels_that_all_depend_on_the_whole_image(words):
    boxes = np.vstack([SETS["small"], SETS["huge"]])
    graph = fit_graph(boxes, *words)
    finest, *_, coarsest = graph.levels
    assert min(graph[finest.source].reach.field) >= 300
    assert fit.find_covered(graph.levels, boxes).mean() >= 0.9
    assert np.max(finest.grid.sides()) < 40
    assert np.min(coarsest.grid.sides()) > 200


def test_levels_that_share_predictors_get_the_same_anchors_in_their_own_strides():
    predictors = [
        f"network.head.{role}={{op:conv,filters:'<{role}>',kernel:1,shared:true}}" for role in (OFFSETS, LOGITS)
    ]
    boxes = SETS["anything"]
    graph = fit_graph(boxes, "network=resnet18_fpn", *WITH_ANCHORS, *predictors, "network.head.logits.from=input")
    first, *others = (np.array(level.tap.boxes) / graph[level.source].stride for level in graph.levels)
    assert others
    for in_strides in others:
        np.testing.assert_allclose(in_strides, first, atol=0.02)
    assert fit.find_covered(graph.levels, boxes).mean() >= 0.9


def test_fitting_keeps_the_keys_of_a_tap_that_are_not_about_its_anchors():
    own = "network.taps.stage3={name:fine,normalize:20,fix_scale:true,interm_layer:8}"
    graph = fit_graph(generated((28, 34), (28, 34)), "network=tiny", own, "network.tap_defaults.variance=0.3")
    (tap,) = (level.tap for level in graph.levels if level.entry == "stage3")
    assert (tap.name, tap.normalize, tap.fix_scale, tap.interm_layer) == ("fine", 20, True, 8)
    assert (tap.variance, tap.sizes) == ((0.3,) * 4, None)


def test_fitting_keeps_a_key_that_it_does_not_know():
    network = NetworkFile(taps={"a": {"sizes": [0.2], "later": 1}}, tap_defaults={"ratios": [1], "later_still": 2})
    fitted = fit.with_taps(network, {"a": {"boxes": [[8, 8]]}})
    assert (fitted.taps, fitted.tap_defaults) == ({"a": {"boxes": [[8, 8]], "later": 1}}, {"later_still": 2})


def test_fitting_for_a_crop_far_smaller_than_the_resized_image():
    crop = ("data_shape=64", "augment.resize.height=256", "augment.resize.width=256", "augment.crop_size=64")
    result = ssdc("inspect", "network=tiny", "dataset=shapes", "dataset.train_images=24", *crop, "--json")
    assert json.loads(result.stdout)["coverage"] > 0.9


def test_boxes_too_small_get_a_size_that_serves(caplog):
    boxes = generated((3, 6), (3, 6))
    fit_network(settings_of("network=resnet18", "detect.tile_size=4000"), boxes, boxes)  # as large images are planned
    (word,) = (word for word in caplog.text.split() if word.startswith("data_shape="))
    larger = fit_network(settings_of("network=resnet18", word), boxes, boxes)
    assert fit.find_covered(compile_network(larger).graph.levels, boxes).mean() >= 0.9


@needs_shared
@pytest.mark.parametrize("dataset", ["bccd", "raccoon"])
def test_fitting_real_data(dataset):
    fitted, stock = (
        api.inspect("network=resnet18", f"dataset.root={SHARED}/data/{dataset}", f"network.fit_anchors={on}").to_json()
        for on in (True, False)
    )
    assert fitted["coverage"] >= max(0.9, stock["coverage"])
    assert fitted["macs"] < stock["macs"]
