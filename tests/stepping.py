"""One training step on a backend, to compare with another."""

import numpy as np
import pytest
from helpers import (
    CPU,
    backend,
    compiled,
    objects,
    random_boxes,
    random_images,
    random_weights,
)

from ssdc.backends.protocol import Course
from ssdc.config.settings import SettledTrain
from ssdc.loss.multibox import MultiboxLoss
from ssdc.passes import optimize
from ssdc.train.freezing import what_learns

UNUSED = {"epochs": 1, "batch_size": 1, "lr": 1, "backbone_lr_mult": 1, "eval_every": 1}  # by a learner


def stepped(name, *words, devices=(CPU,), steps=1, batch=4):
    """The loss of the last step, and how far each weight has moved."""
    network = compiled("network.pretrained=null", "num_classes=2", *words)
    settings, start = network.settings, random_weights(network.graph)
    graph, trained = what_learns(network.graph, settings)
    graph, weights = optimize.for_training(graph, start, settings.input, trained)
    loss = MultiboxLoss.of(graph, settings.loss)
    train = SettledTrain(**vars(settings.train) | UNUSED | {"precision": "float32"})
    averages = {key: start[key] for key in trained} if train.average else {}
    learner = backend(name).learner(
        Course(graph, weights, trained, {}, averages, loss, train, list(devices), batch // train.accumulate, 2, steps)
    )
    rng = np.random.default_rng(0)
    # Near-copies of anchors leave no ties in matching.
    anchors = graph.anchors()
    boxes = [anchors[rng.choice(len(anchors), 2)] + random_boxes(rng, 2) / 200 for _ in range(batch)]
    targets = [objects(pair, [0, 1]) for pair in boxes]
    for step in range(1, steps + 1):
        slices = zip(
            np.split(random_images(batch, graph.size), train.accumulate),
            np.split(np.arange(batch), train.accumulate),
            strict=True,
        )
        parts = [
            learner.backpropagate(images, loss.prepare([targets[at] for at in places])) for images, places in slices
        ]
        terms = learner.update(0.01 / step, type(parts[0])(*map(sum, zip(*parts, strict=True))), step)
    moved = learner.averages() or learner.weights()
    return float(terms.total) / max(1, float(terms.count)), {key: moved[key] - start[key] for key in trained}


def assert_same_step(got, wanted, tolerance=2e-3):
    assert got[0] == pytest.approx(wanted[0], rel=1e-3)
    assert_same_moves(got[1], wanted[1], tolerance)


def assert_same_moves(got, wanted, tolerance=2e-3):
    assert got.keys() == wanted.keys()
    for name, move in wanted.items():
        assert np.linalg.norm(got[name] - move) <= tolerance * np.linalg.norm(move) + 1e-6, name
