"""The graph as text."""

from ssdc.config.schema import spell
from ssdc.ir.graph import Graph, Node


def to_text(graph: Graph) -> str:
    return "\n".join([*map(_line, graph), f"return {', '.join(graph.outputs)}"])


def _line(node: Node) -> str:
    settings = [f"{key}={spell(value)}" for key, value in node.op.stated_fields().items()]
    return f"{node.name}: {node.shape} = {node.op.kind}({', '.join([*node.inputs, *settings])})  # {node.key}"
