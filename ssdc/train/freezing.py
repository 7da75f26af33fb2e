"""Which parameters learn, and by which rule."""

import re

from ssdc.backends.updating import Rule, rule_for
from ssdc.config.settings import Settings
from ssdc.diagnostics import SsdcError, listing
from ssdc.ir.graph import Graph, Parameter
from ssdc.ir.ops import BatchNorm, Kind
from ssdc.passes.optimize import freeze_statistics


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
    return freeze_statistics(graph, still), trained


def find_live_statistics(graph: Graph) -> list[str]:
    """Those that training goes on measuring."""
    norms = [node for node in graph if isinstance(node.op, BatchNorm) and not node.op.use_global_stats]
    return [name for name, parameter in graph.parameters(norms).items() if parameter.is_statistic]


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
