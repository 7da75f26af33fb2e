"""Which parameters learn, and by which rule."""

import re

import numpy as np

from ssdc.backends.updating import Rule, rule_for
from ssdc.config.settings import Settings
from ssdc.diagnostics import SsdcError, listing
from ssdc.ir.graph import Graph, Parameter
from ssdc.ir.ops import BatchNorm, Kind
from ssdc.passes.optimize import freeze_statistics

RATES_IN_A_BACKBONE = 12  # parameters with one rate are updated together


def what_learns(graph: Graph, settings: Settings) -> tuple[Graph, dict[str, Rule]]:
    """The graph with frozen layers' statistics held still, and the rule for each parameter that is trained."""
    train, parameters = settings.train, graph.parameters()
    from_weights = settings.init or settings.network.pretrained
    key, pattern = "train.freeze", train.freeze
    if pattern is None and train.freeze_stem and from_weights:
        key, pattern = "network.stem", settings.network.stem
    frozen = _find_matching(pattern, key, parameters) if pattern else set()

    still = {parameter.node.name for name, parameter in parameters.items() if name in frozen or train.freeze_statistics}
    trained = {
        name: rule_for(parameter, train)
        for name, parameter in parameters.items()
        if name not in frozen and parameter.kind not in (Kind.STATISTIC, Kind.UNUSED)
    }
    if not trained:
        raise SsdcError("freeze", f"`{pattern}` freezes every parameter", key, help="use a narrower pattern")
    if train.backbone_input_lr_mult:
        trained |= _slow_towards_the_input(trained, parameters, train.backbone_input_lr_mult)
    return freeze_statistics(graph, still), trained


def check_statistics(graph: Graph, images: int) -> None:
    """`images` is how many a device sees at a time."""
    parameters = graph.parameters()
    for norm in (parameters[name].node for name in find_live_statistics(graph)):
        if images * norm.shape.size.area == 1:
            message = f"the batch norm `{norm.name}` would get one value, from one image and a 1x1 map"
            remedy = "give each device at least 2 images at a time, or set train.freeze_statistics=true"
            raise SsdcError("conflict", message, "train.batch_size", help=remedy)


def find_live_statistics(graph: Graph) -> list[str]:
    """Those that training goes on measuring."""
    norms = [node for node in graph if isinstance(node.op, BatchNorm) and not node.op.use_global_stats]
    return [name for name, parameter in graph.parameters(norms).items() if parameter.is_statistic]


def _slow_towards_the_input(rules: dict[str, Rule], parameters: dict[str, Parameter], first: float) -> dict[str, Rule]:
    """The backbone's rates fall by equal factors, down to the share `first`."""
    names = [name for name in rules if parameters[name].node.part == "backbone"]
    shares = np.geomspace(first, 1, RATES_IN_A_BACKBONE).tolist()
    return {
        name: rules[name]._replace(rate=rules[name].rate * shares[place * len(shares) // len(names)])
        for place, name in enumerate(names)
    }


def _find_matching(pattern: str, key: str, parameters: dict[str, Parameter]) -> set[str]:
    first_layer = next(iter(parameters.values())).node.name
    try:
        matched = set(filter(re.compile(pattern).match, parameters))
        problem = "matches no parameter"
    except re.error as error:
        matched, problem = set(), f"is not a regular expression: {error}"
    if not matched:
        note = f"it is matched from the start of names such as {listing(parameters, 4)}"
        raise SsdcError("freeze", f"`{pattern}` {problem}", key, note=note, help=f"for example, {key}={first_layer}_")
    return matched
