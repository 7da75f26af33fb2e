"""The cache of a frozen stem's features changes how long training takes, and nothing else."""

import numpy as np
import pytest
from helpers import BACKENDS, CPU, QUICK, assert_close, backend, compiled, random_images, random_weights

from ssdc import api
from ssdc.backends.choose import Chosen
from ssdc.passes.optimize import for_training
from ssdc.train import loop
from ssdc.train.features import FeatureCache
from ssdc.train.freezing import what_learns

FROZEN = ("network=tiny", "data_shape=64", "train.freeze=stage[12]_", "train.precision=float32")


@pytest.fixture
def computed(monkeypatch):
    """The images that the stem was really run on."""
    images, make = [], FeatureCache._make_predictor

    def make_counting(*arguments):
        predict = make(*arguments)
        return lambda batch: images.extend(batch) or predict(batch)

    monkeypatch.setattr(FeatureCache, "_make_predictor", make_counting)
    return images


def cached_and_plain(name, *words):
    network = compiled(*FROZEN, *words)
    graph, trained = what_learns(network.graph, network.settings)
    graph, weights = for_training(graph, random_weights(graph), network.settings.input, trained)
    stem = FeatureCache(network.settings, Chosen(name, backend(name), [CPU])).stem_of(graph, weights, trained)
    return backend(name).predictor(graph, weights, CPU, stem), backend(name).predictor(graph, weights, CPU)


@pytest.mark.parametrize("name", BACKENDS)
def test_only_new_pixels_are_computed(name, computed):
    cached, plain = cached_and_plain(name)
    images = random_images(3, (64, 64))
    changed = images[::-1].copy()
    changed[0, 5, 5, 0] ^= 128
    for batch in (images, images, changed):
        for got, wanted in zip(cached(batch), plain(batch), strict=True):
            assert_close(got, wanted, 2e-3)
    assert np.array_equal(computed, [*images, changed[0]])


@pytest.mark.parametrize("name", BACKENDS[:1])
def test_what_does_not_fit_is_computed_again_alike(name, computed):
    cached, _ = cached_and_plain(name, "train.features_mb=1")
    images = random_images(200, (64, 64))
    first, second = cached(images), cached(images)
    assert 200 < len(computed) < 400
    assert np.array_equal(first[1], second[1])


@pytest.mark.parametrize("name", BACKENDS)
def test_a_run_learns_the_same_with_the_cache(name, computed, monkeypatch):
    words = (*QUICK, *FROZEN[2:], f"backend={name}", "augment.views=2", "train.epochs=4", "train.eval_every=1")
    cached = api.train(*words)
    assert 24 + 8 < len(computed) <= 2 * 24 + 8
    monkeypatch.setattr(loop, "FeatureCache", lambda *arguments: None)
    plain = api.train(*words)
    assert [line["loss"] for line in cached.history] == pytest.approx(
        [line["loss"] for line in plain.history], rel=0.02
    )
