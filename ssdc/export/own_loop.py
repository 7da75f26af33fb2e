"""A compiled network as a framework's own object, for use in the user's own loop."""

from typing import Any

from ssdc.backends import choose
from ssdc.backends.mxnet import expressible, multibox
from ssdc.passes.optimize import embed_input
from ssdc.passes.pipeline import Compiled
from ssdc.prepare.weights import starting_weights


def symbol(compiled: Compiled, training: bool) -> Any:
    graph, settings = compiled.graph, compiled.settings
    expressible.check_meaning(settings.loss)
    expressible.warn_of_dropped(settings.loss if training else None, settings.detect, graph)
    choose.load("mxnet", settings.threads)
    from ssdc.backends.mxnet.library import mx

    if training:
        return mx.sym.load_json(multibox.train_symbol(graph, settings.loss, settings.detect, settings.train))
    return mx.sym.load_json(multibox.deploy_symbol(graph, settings.loss, settings.detect, settings.train))


def module(compiled: Compiled) -> Any:
    graph, settings = compiled.graph, compiled.settings
    choose.load("torch", settings.threads)
    from ssdc.backends.torch.module import ModuleWriter

    normalization = settings.network.pretrained.input if settings.network.pretrained else settings.input
    own = starting_weights(graph, settings, [], None)
    embedded, weights = embed_input(graph, own, normalization)
    writer = ModuleWriter(embedded)
    built = writer.module(weights)
    for name, tensor in writer.tensors().items():
        tensor.requires_grad_(tensor.requires_grad and name in own)
    return built
