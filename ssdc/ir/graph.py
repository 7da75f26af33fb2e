"""The graph: named nodes in a networkx DAG, and the levels that detect objects."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, Self

import networkx as nx
import numpy as np

from ssdc.boxes.anchors import Grid
from ssdc.config.network import Tap
from ssdc.ir.ops import Dims, Op, Shape

INPUT = "data"
UNKNOWN = Shape(0, 0, 0)
Part = Literal["backbone", "extras", "head"]
Weights = dict[str, np.ndarray]
TORCH_ROLES = {"gamma": "weight", "beta": "bias", "moving_mean": "running_mean", "moving_var": "running_var"}


@dataclass(frozen=True)
class Node:
    name: str
    op: Op
    inputs: tuple[str, ...] = ()
    key: str = ""  # the config entry that made it
    part: Part = "backbone"
    origins: Mapping[str, str] = field(default_factory=dict)  # the key that sets each field
    prefix: str = ""  # of its parameters, where that is not its name

    # Filled in by shape inference.
    shape: Shape = UNKNOWN
    stride: Dims = (1, 1)
    receptive_field: Dims = (1, 1)

    def origin(self, field: str) -> str:
        return self.origins.get(field, f"{self.key}.{field}")


@dataclass(frozen=True)
class Parameter:
    node: Node
    role: str
    shape: Dims

    @property
    def name(self) -> str:
        return f"{self.node.prefix or self.node.name}_{self.role}"

    @property
    def torch_role(self) -> str:
        """What PyTorch's modules, and so timm's files, call it."""
        return TORCH_ROLES.get(self.role, self.role)

    @property
    def is_statistic(self) -> bool:
        return self.role.startswith("moving_")


@dataclass(frozen=True)
class Level:
    """A tap. It has a head once it has a grid of anchors."""

    entry: str  # its key under `taps`
    source: str
    tap: Tap
    grid: Grid = field(default_factory=Grid)

    @property
    def key(self) -> str:
        return f"network.taps.{self.entry}"

    @property
    def name(self) -> str:
        return self.tap.name or self.source


class Graph:
    """Passes leave a graph as it is and return another. Nodes keep their order, which a pass makes topological."""

    def __init__(self, nodes: Iterable[Node], outputs: Iterable[str] = (), levels: Iterable[Level] = ()) -> None:
        self.dag: nx.DiGraph[str] = nx.DiGraph()
        self.dag.add_nodes_from((node.name, {"node": node}) for node in nodes)
        self.dag.add_edges_from([(source, node.name) for node in self for source in node.inputs])
        self.outputs = tuple(outputs)
        self.levels = tuple(levels)

    def __getitem__(self, name: str) -> Node:
        node: Node = self.dag.nodes[name]["node"]
        return node

    def __iter__(self) -> Iterator[Node]:
        return (node for _, node in self.dag.nodes(data="node"))

    def __len__(self) -> int:
        return len(self.dag)

    def with_nodes(self, nodes: Iterable[Node]) -> Self:
        return type(self)(nodes, self.outputs, self.levels)

    def upstream(self, names: Iterable[str]) -> set[str]:
        """These nodes and all that they depend on."""
        return {name for layer in nx.bfs_layers(self.dag.reverse(copy=False), list(names)) for name in layer}

    def source_shape(self, node: Node) -> Shape:
        return self[node.inputs[0]].shape if node.inputs else node.shape

    def parameters_of(self, node: Node) -> list[Parameter]:
        return [Parameter(node, role, shape) for role, shape in node.op.parameters(self.source_shape(node)).items()]

    def parameters(self) -> dict[str, Parameter]:
        return {parameter.name: parameter for node in self for parameter in self.parameters_of(node)}

    def parameter_count(self, nodes: Iterable[Node] | None = None) -> int:
        parameters = (p for node in (self if nodes is None else nodes) for p in self.parameters_of(node))
        return sum(math.prod(p.shape) for p in parameters if not p.is_statistic)

    def macs(self, nodes: Iterable[Node] | None = None) -> int:
        """Multiply-accumulates of the convolutions, for one image."""
        parameters = (p for node in (self if nodes is None else nodes) for p in self.parameters_of(node))
        return sum(math.prod(p.shape) * math.prod(p.node.shape[1:]) for p in parameters if p.role == "weight")

    @property
    def size(self) -> tuple[int, int]:
        return self[INPUT].op.shape()[1:]

    def anchors(self) -> np.ndarray:
        return np.concatenate([level.grid.anchors() for level in self.levels])

    def variances(self) -> np.ndarray:
        """The four variances of each anchor."""
        per_level = np.array([level.grid.variance for level in self.levels], np.float32)
        return per_level.repeat([level.grid.count for level in self.levels], axis=0)


def rewired(node: Node, renamed: Mapping[str, str]) -> Node:
    return replace(node, inputs=tuple(renamed.get(name, name) for name in node.inputs))
