"""Which parameters learn, and how fast."""

import re

from ssdc.backends.protocol import Multipliers
from ssdc.config.settings import Settings
from ssdc.diagnostics import SsdcError, listing
from ssdc.ir.graph import Graph, Parameter
from ssdc.ir.ops import BatchNorm
from ssdc.passes.optimize import freeze_statistics


def what_learns(graph: Graph, settings: Settings) -> tuple[Graph, dict[str, Multipliers]]:
    """The graph with frozen layers' statistics held still, and the multipliers of each parameter that is trained."""
    train, parameters = settings.train, graph.parameters()
    from_weights = settings.init or settings.network.pretrained
    key, pattern = "train.freeze", train.freeze
    if pattern is None and train.freeze_stem and from_weights:
        key, pattern = "network.stem", settings.network.stem
    frozen = _matching(pattern, key, parameters) if pattern else set()
    still = {p.node.name for name, p in parameters.items() if name in frozen or train.freeze_statistics}
    trained = {
        name: Multipliers(*train.multipliers(p.role, p.node.part == "backbone"))
        for name, p in parameters.items()
        if name not in frozen and not p.is_statistic
        if not (p.role == "gamma" and isinstance(p.node.op, BatchNorm) and p.node.op.fix_gamma)
    }
    if not trained:
        raise SsdcError("freeze", f"`{pattern}` freezes every parameter", key, help="use a narrower pattern")
    return freeze_statistics(graph, still), trained


def _matching(pattern: str, key: str, parameters: dict[str, Parameter]) -> set[str]:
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
