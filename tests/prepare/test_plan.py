"""The planner reads only sizes and counts, so these datasets have no pixels."""

from pathlib import Path
from types import SimpleNamespace

import hypothesis
import numpy as np
import pytest
from helpers import error_of, settings_of, voc_xml, write_tree
from hypothesis import given
from hypothesis import strategies as st

from ssdc import api
from ssdc.backends.protocol import Gpu
from ssdc.config.load import Request, to_stored
from ssdc.data.records import Dataset, Label, Picture, Record, Split
from ssdc.passes.pipeline import compile_network
from ssdc.prepare import machine
from ssdc.prepare.setup import make_plan
from ssdc.size import Size
from ssdc.train.freezing import what_learns


def dataset(image, smallest, largest, images=50, classes=2):
    """Square objects with sides between these numbers of pixels."""
    sides = np.geomspace(smallest, largest, 4 * images).reshape(4, images).T.tolist()
    names = [f"class {index}" for index in range(classes)]
    records = [
        Record(
            Picture(Path(f"{index}.jpg")),
            tuple(Label(names[index % classes], (0, 0, side, side)) for side in own),
            Path("labels"),
            Size(*image),
        )
        for index, own in enumerate(sides)
    ]
    return Dataset("voc", Path("data"), names, {"train": Split("train", records), "val": Split("val", records[:8])})


def planned(data, *words):
    return make_plan(settings_of(*words), data).settings


def pixels_shown(settings, images):
    return settings.train.epochs * images * settings.augment.window.per_image * settings.augment.window_size.area


def test_small_objects_get_a_large_input_and_windows_and_no_deep_layers():
    settings = planned(dataset((1200, 1600), 30, 120))
    assert settings.size == (608, 832)
    assert settings.network.levels == ("level3", "level4")
    assert settings.augment.window.size == (128, 128)
    assert not any(node.name.startswith("stage4") for node in compile_network(settings).graph)


def test_large_objects_get_a_small_input_shown_whole_and_a_coarse_level():
    settings = planned(dataset((1000, 1000), 400, 900))
    assert settings.size == settings.augment.window.size == (256, 256)
    assert settings.network.levels == ("level3", "level4", "level5")


def test_a_few_large_objects_among_small_ones_get_octaves_and_no_deeper_layers():
    settings = planned(dataset((640, 640), 12, 400))
    assert (settings.network.levels[-1], settings.network.octaves) == ("level4", 3)
    assert settings.network.octave_limit < min(settings.augment.window.size) == 128


def test_without_windows_the_levels_reach_the_large_objects():
    settings = planned(dataset((640, 640), 12, 400), "augment.window=null")
    assert (settings.network.levels[-1], settings.network.octaves) == ("level6", None)


def test_more_windows_lie_on_background_where_objects_are_sparse():
    sparse, dense = (planned(dataset((side, side), 20, 30)).augment.window.on_objects for side in (2000, 400))
    assert sparse < dense


def test_tiny_objects_in_small_images_get_a_finer_level_and_no_invented_pixels():
    settings = planned(dataset((400, 400), 6, 14))
    assert (settings.size, settings.network.levels[0]) == ((384, 384), "level2")


def test_images_too_large_to_shrink_are_tiled_at_the_scale_of_their_objects():
    settings = planned(dataset((6000, 6000), 38, 38))
    assert (settings.detect.tiles, settings.size, settings.detect.tile_size) == (True, (640, 640), (1280, 1280))
    assert not planned(dataset((6000, 6000), 600, 900)).detect.tiles


def test_more_images_and_classes_get_a_longer_run():
    easy, hard = (dataset((600, 600), 30, 90, images, classes) for images, classes in ((100, 1), (600, 8)))
    assert pixels_shown(planned(hard), 600) > 3 * pixels_shown(planned(easy), 100)


def test_what_the_user_sets_stands():
    words = ["data_shape=[320,480]", "network.levels=[level4]", "augment.window.size=96", "train.batch_size=6"]
    plan = make_plan(settings_of(*words, "train.epochs=3"), dataset((6000, 6000), 20, 40))
    settings = plan.settings
    assert (settings.size, settings.network.levels, settings.augment.window.size) == ((320, 480), ("level4",), (96, 96))
    assert (settings.train.batch_size, settings.train.epochs, settings.detect.tiles) == (6, 3, False)
    assert not {choice.key for choice in plan.choices} & {word.partition("=")[0] for word in words}


def test_a_level_that_the_user_insists_on_stays():
    settings = planned(dataset((1000, 1000), 400, 900), "network.taps.level2.optional=false")
    assert settings.network.levels[0] == "level2"


def test_the_classic_recipe_shows_whole_images_at_300():
    settings = planned(dataset((1200, 1600), 30, 120), "recipe=classic")
    assert (settings.network.name, settings.size, settings.augment.window) == ("resnet18", (300, 300), None)
    assert (settings.train.optimizer, settings.train.batch_size, settings.train.epochs) == ("adamw", 4, 50)


@hypothesis.settings(max_examples=15)
@given(st.integers(32, 8000), st.floats(0.3, 3), st.floats(0.002, 0.3), st.floats(1, 3))
def test_any_plan_compiles_fits_the_images_and_is_its_own_plan(height, aspect, share, spread):
    image = Size(height, max(32, round(height * aspect)))
    smallest = max(1, share * min(image))
    data = dataset(image, smallest, smallest * spread, images=8)
    settings = planned(data)
    assert compile_network(settings, check=False).graph.levels
    if settings.detect.tiles:
        assert np.less_equal(settings.size, settings.detect.tile_size).all()
    else:
        assert np.less_equal(settings.size, image).all()
    assert np.less_equal(settings.augment.window.size, settings.size).all()
    again = make_plan(Request().settings(to_stored(settings)), data)
    assert (to_stored(again.settings), again.choices) == (to_stored(settings), [])


@pytest.mark.parametrize("word", ["augment.window.size=64", "detect.tiles=true"])
def test_a_network_with_anchors_cannot_train_on_parts_of_images(word):
    assert error_of(planned, dataset((600, 600), 30, 90), "network=tiny", word).code == "conflict"


def test_an_unknown_level_is_refused_with_those_on_offer():
    assert "level3" in error_of(api.inspect, "network.levels=[p3]").help


def test_inspect_shows_the_plan():
    root = write_tree("d", {"a.xml": voc_xml(("nut", 10, 10, 40, 40), size=(640, 480)), "a.jpg": (640, 480)})
    plan = {choice["key"]: choice["value"] for choice in api.inspect(f"dataset.root={root}").to_json()["plan"]}
    assert plan["data_shape"] == (320, 416)


@pytest.mark.parametrize(
    ("network", "advice"), [("resnet18", "data_shape=384 or a finer"), ("resnet18_fpn", "a finer")]
)
def test_no_more_pixels_are_advised_than_the_images_have(network, advice):
    root = write_tree("d", {"a.xml": voc_xml(("mite", 10, 10, 13, 13), size=(400, 400)), "a.jpg": (400, 400)})
    actions = [
        problem["action"] for problem in api.check_data(f"dataset.root={root}", f"network={network}")["problems"]
    ]
    assert f"kept them; {advice} tap would help find them" in actions


def views(images, *words):
    settings = planned(dataset((900, 1200), 60, 200, images), "network=dinov2_small", *words)
    assert settings.augment.window_size == settings.size
    assert not any(side % 28 for side in settings.size)
    return settings.augment.views


def test_a_frozen_transformer_sees_whole_inputs_in_as_many_views_as_time_and_room_allow():
    assert views(20) == 12 > views(1000) > views(1000, "train.minutes=5", "threads=2") >= views(10_000) == 1
    assert views(20, "train.features_mb=200") < 12
    assert views(20, "augment.views=0") == 0
    assert planned(dataset((900, 1200), 60, 200)).augment.views is None


def test_only_a_timed_run_takes_more_views_on_a_quicker_machine(monkeypatch):
    def views_on(threads, has_bfloat16, *words):
        monkeypatch.setattr("ssdc.host.has_bfloat16", lambda: has_bfloat16)
        return views(100, f"threads={threads}", *words)

    timed = "train.minutes=5"
    assert views_on(2, False, timed) < views_on(2, True, timed) == views_on(4, False, timed) < views_on(8, False, timed)
    assert views_on(2, False) == views_on(8, True)


def planned_for(gpu, monkeypatch, *words):
    backend = SimpleNamespace(describe_gpu=lambda device: gpu)
    monkeypatch.setattr(machine, "choose", lambda settings: SimpleNamespace(backend=backend, devices=[None]))
    return planned(dataset((1200, 1600), 30, 120, images=500), "device=gpu", *words)


def test_a_faster_gpu_trains_longer_in_larger_batches_with_nothing_frozen(monkeypatch):
    plans = [
        planned(dataset((1200, 1600), 30, 120, images=500)),
        *(planned_for(Gpu(16 * 2**30, processors), monkeypatch) for processors in (40, 132)),
    ]
    on_a_cpu, *on_gpus = (pixels_shown(settings, 500) for settings in plans)
    assert [pixels / on_a_cpu for pixels in on_gpus] == pytest.approx([4, 12], rel=0.15)
    assert [settings.train.batch_size for settings in plans] == [16, 32, 64]
    assert [settings.train.freeze_stem for settings in plans] == [True, False, False]


@pytest.mark.parametrize("network", ["resnet18_fpn", "tiny"])
def test_a_gpu_grows_the_batch_only_where_the_epochs_keep_enough_steps(network, monkeypatch):
    on_a_cpu = planned(dataset((1200, 1600), 30, 120, images=500), f"network={network}")
    short, long = (
        planned_for(Gpu(80 * 2**30, 132), monkeypatch, f"network={network}", f"train.epochs={epochs}")
        for epochs in (1, 100)
    )
    assert on_a_cpu.train.batch_size == short.train.batch_size == long.train.batch_size / 4


def test_a_small_gpu_gets_a_batch_that_fits(monkeypatch):
    small, large = (planned_for(Gpu(size * 2**30, 132), monkeypatch, "network=dinov2_small") for size in (8, 80))
    assert 2 <= small.train.batch_size < large.train.batch_size == 16


def test_a_transformer_on_a_gpu_is_fine_tuned_at_rates_that_fall_towards_the_input(monkeypatch):
    settings = planned_for(Gpu(16 * 2**30, 40), monkeypatch, "network=dinov2_small")
    _, rules = what_learns(compile_network(settings).graph, settings)
    rates = [rules[f"block{number}_fc1_weight"].rate for number in range(1, 13)]
    assert settings.augment.views is None
    assert rates == sorted(set(rates))
    assert (rules["patches_weight"].rate, rates[-1]) == pytest.approx((0.003, 0.03))
    assert (rules["block1_fc1_weight"].method, rules["mixed_conv_weight"][:2]) == ("adamw", ("muon", 1))


def test_a_stem_that_is_no_regular_expression_is_one_clear_error():
    settings = planned(dataset((300, 400), 30, 120), "network.stem='('")
    assert "not a regular expression" in error_of(what_learns, compile_network(settings).graph, settings).message
