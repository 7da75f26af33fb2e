"""The one walk over a graph that every backend shares."""

from collections.abc import Mapping

from ssdc.diagnostics import SsdcError
from ssdc.ir.graph import Graph


class Lowering[Value]:
    """A backend adds one method for each kind of op: `kind(self, node, op, *inputs)`."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.given: Mapping[str, Value] = {}
        self.values: dict[str, Value] = {}

    def walk(self, given: Mapping[str, Value] | None = None) -> list[Value]:
        """Translate what the outputs need, starting from the nodes whose values are `given`."""
        self.given = given or {}
        self.values.update(self.given)
        skipped = self.graph.upstream(self.given)
        for node in self.graph:
            if node.name in skipped:
                continue
            translate = getattr(self, node.op.kind, None)
            if translate is None:
                raise SsdcError("unsupported", f"this backend has no `{node.op.kind}`", node.key, help="use another")
            self.values[node.name] = translate(node, node.op, *(self.values[name] for name in node.inputs))
        return [self.values[name] for name in self.graph.outputs]
