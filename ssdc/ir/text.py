"""The graph as text."""

import dataclasses

from ssdc.config.schema import spell
from ssdc.ir.graph import Graph, Node


def to_text(graph: Graph) -> str:
    return "\n".join([*map(_line, graph), f"return {', '.join(graph.outputs)}"])


def _line(node: Node) -> str:
    settings = [
        f"{field.name.rstrip('_')}={spell(getattr(node.op, field.name))}"
        for field in dataclasses.fields(node.op)
        if getattr(node.op, field.name) != field.default
    ]
    return f"{node.name}: {node.shape} = {node.op.kind}({', '.join([*node.inputs, *settings])})  # {node.key}"
