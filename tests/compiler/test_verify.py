"""A pass that breaks the graph is named at once."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import compiled, error_of, random_weights

from ssdc.ir.graph import LOGITS
from ssdc.passes import optimize, pipeline

CONV = "stage2_1_conv"


def change_conv(graph, **changes):
    return graph.with_nodes(
        replace(node, op=replace(node.op, **changes)) if node.name == CONV else node for node in graph
    )


def drop_a_layer(graph):
    return graph.with_nodes(node for node in graph if node.name != CONV)


def reverse_the_layers(graph):
    return graph.with_nodes(reversed(list(graph)))


def drop_an_output(graph):
    return graph.with_nodes(node for node in graph if node.name != LOGITS)


def leave_a_stale_shape(graph):
    return change_conv(graph, filters=5)


def leave_an_op_that_does_not_fit(graph):
    return change_conv(graph, groups=5)


@pytest.mark.parametrize(
    ("faulty", "breach"),
    [
        (drop_a_layer, "`stage2_1_bn` reads a layer that is missing"),
        (reverse_the_layers, "comes later"),
        (drop_an_output, "`logits` is an output or a tap, and is missing"),
        (leave_a_stale_shape, "is noted as 32x32x32, and gives 5x32x32"),
        (leave_an_op_that_does_not_fit, "5 groups do not divide"),
    ],
)
def test_a_pass_that_breaks_the_graph(faulty, breach, monkeypatch):
    monkeypatch.setattr(pipeline, "check_heads", faulty)
    error = error_of(compiled, "network=tiny")
    assert f"the pass `{faulty.__name__}`" in error.message
    assert breach in error.message


def lose_a_weight(graph, weights):
    return graph, {name: value for name, value in weights.items() if name != f"{CONV}_weight"}


def flatten_a_weight(graph, weights):
    return graph, weights | {f"{CONV}_weight": np.ravel(weights[f"{CONV}_weight"])}


@pytest.mark.parametrize("faulty", [lose_a_weight, flatten_a_weight])
def test_a_rewrite_that_breaks_the_weights(faulty, monkeypatch):
    network = compiled("network=tiny")
    monkeypatch.setattr(optimize, "merge_heads", faulty)
    error = error_of(optimize.for_inference, network.graph, random_weights(network.graph), network.settings.input)
    assert f"`{faulty.__name__}` left a broken graph: `{CONV}_weight` has no weights" in error.message
