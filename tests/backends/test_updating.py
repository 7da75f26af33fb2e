"""Muon and the average of weights, against their definitions."""

import numpy as np
import pytest
from helpers import BACKENDS, QUICK, assert_close, compiled, needs
from safetensors.numpy import load_file
from stepping import assert_same_moves, stepped

from ssdc import api
from ssdc.backends.muon import orthogonalise
from ssdc.model import file
from ssdc.train.freezing import what_learns

HIDDEN = "stage3_2_conv_weight"
PLAIN = ("network=tiny", "data_shape=64", "train.weight_decay=0")


def newton_schulz(direction):
    """The iteration as Keller Jordan gives it, scaled to a root mean square of 0.2."""
    tall = direction.shape[0] > direction.shape[1]
    x = (direction.T if tall else direction).astype(float)
    x /= np.linalg.norm(x)
    for _ in range(5):
        gram = x @ x.T
        x = 3.4445 * x + (-4.775 * gram + 2.0315 * gram @ gram) @ x
    x *= 0.2 / np.sqrt(np.mean(x**2))
    return x.T if tall else x


@needs("torch")
def test_orthogonalising_is_the_usual_iteration_on_each_matrix():
    import torch

    from ssdc.backends.torch.optimizers import algebra_on

    rng, shapes = np.random.default_rng(0), [(16, 72), (48, 8), (12, 12), (40, 16), (8, 9)]
    directions = [10**index * rng.standard_normal(shape, np.float32) for index, shape in enumerate(shapes)]
    steps = orthogonalise(list(map(torch.tensor, directions)), algebra_on("cpu"))
    for step, direction in zip(steps, directions, strict=True):
        assert_close(step.numpy(), newton_schulz(direction), 2e-3)


@pytest.mark.parametrize("name", BACKENDS)
def test_muons_first_step_is_the_gradient_with_even_singular_values(name):
    _, downhill = stepped(name, *PLAIN, "train.optimizer=sgd")
    _, moves = stepped(name, *PLAIN, "train.optimizer=muon")
    wanted = 0.01 * newton_schulz(downhill[HIDDEN].reshape(64, -1))
    assert_close(moves[HIDDEN].reshape(64, -1), wanted, 5e-3)


@pytest.mark.parametrize("name", BACKENDS)
def test_muon_takes_a_wide_layer_in_bands(name):
    words = (*PLAIN, "network.backbone.stage3.filters=288")
    _, downhill = stepped(name, *words, "train.optimizer=sgd")
    _, moves = stepped(name, *words, "train.optimizer=muon")
    bands = np.split(downhill[HIDDEN].reshape(288, -1), [128, 256])
    assert_close(moves[HIDDEN].reshape(288, -1), 0.01 * np.vstack([newton_schulz(band) for band in bands]), 5e-3)


def test_muon_takes_only_the_hidden_matrices():
    network = compiled("network=mobilenet_v3", "train.optimizer=muon", "train.freeze_stem=false")
    _, rules = what_learns(network.graph, network.settings)
    predictor = network.graph.predictors("logits")[0].name
    on_muon = ["stage2_unit1_pw_weight", "p3_lateral_weight"]
    on_adamw = ["stage2_unit1_dw_weight", "stage2_unit1_bn1_gamma", f"{predictor}_weight", f"{predictor}_bias"]
    assert [rules[name].method for name in on_muon + on_adamw] == 2 * ["muon"] + 4 * ["adamw"]


@pytest.mark.parametrize("name", BACKENDS)
def test_an_average_over_the_whole_run_is_the_mean_of_its_weights(name):
    words = (*PLAIN, "train.optimizer=sgd")
    history = [stepped(name, *words, steps=steps)[1] for steps in (1, 2, 3)]
    _, average = stepped(name, *words, "train.average=1", steps=3)
    assert_same_moves(average, {key: np.mean([moves[key] for moves in history], axis=0) for key in average})


@pytest.mark.parametrize("name", BACKENDS)
def test_the_model_is_the_average_and_averaging_does_not_change_the_training(name):
    words = (*QUICK, f"backend={name}", "train.optimizer=muon")
    plain, averaged = (api.train(*words, f"train.average={share}").folder / "last.safetensors" for share in (0, 0.5))
    weights, averages = file.load(plain).weights, file.load(averaged).weights
    stored = load_file(averaged)
    for key in (HIDDEN, "stage3_2_bn_moving_mean"):
        assert np.array_equal(stored[f"{file.OPTIMIZER}{key}.latest"], weights[key])
        assert not np.array_equal(averages[key], weights[key])
