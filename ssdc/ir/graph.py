"""The graph: named nodes in a networkx DAG, and the levels that detect objects."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Literal, Self

import numpy as np

from ssdc.boxes.anchors import Grid
from ssdc.config.network import Tap
from ssdc.ir.ops import Dims, Kind, Op, Reach, Shape, Slot
from ssdc.size import Size

if TYPE_CHECKING:
    import networkx as nx

INPUT = "data"
# The two roles of a head's predictors. The graph's outputs are named after them.
OFFSETS, LOGITS = "offsets", "logits"
NO_LIMIT = 1e9  # in pixels; files cannot hold infinity
UNKNOWN = Shape(0, 0, 0)

Part = Literal["backbone", "neck", "extras", "head"]
Weights = dict[str, np.ndarray]


@dataclass(frozen=True)
class Node:
    name: str
    op: Op
    inputs: tuple[str, ...] = ()
    key: str = ""  # the config entry that made it
    part: Part = "backbone"
    origins: Mapping[str, str] = field(default_factory=dict)  # the key that sets each field
    owner: str = ""  # names its parameters, where its own name does not. Nodes with one owner share them.
    predicts: str | None = None  # OFFSETS or LOGITS, on the last convolution of a head's branch
    # Filled in by shape inference.
    shape: Shape = UNKNOWN
    reach: Reach = field(default_factory=Reach)

    @property
    def stride(self) -> Dims:
        return self.reach.stride

    def origin(self, field: str) -> str:
        return self.origins.get(field, f"{self.key}.{field}")


@dataclass(frozen=True)
class Parameter:
    name: str
    node: Node  # the first of those that use it
    slot: Slot

    @property
    def shape(self) -> Dims:
        return self.slot.shape

    @property
    def kind(self) -> Kind:
        return self.slot.kind

    @property
    def is_statistic(self) -> bool:
        return self.kind is Kind.STATISTIC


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
        self._nodes = {node.name: node for node in nodes}
        self._dag: nx.DiGraph[str] | None = None
        self.outputs = tuple(outputs)
        self.levels = tuple(levels)

    @property
    def dag(self) -> nx.DiGraph[str]:
        """The wiring. It is built when first asked for, since most passes only walk the nodes."""
        if self._dag is None:
            import networkx as nx  # only now, since it is slow to import

            dag = nx.DiGraph()
            dag.add_nodes_from(self._nodes)
            dag.add_edges_from((source, node.name) for node in self for source in node.inputs)
            self._dag = dag
        return self._dag

    def __getitem__(self, name: str) -> Node:
        return self._nodes[name]

    def __contains__(self, name: str) -> bool:
        return name in self._nodes

    def __iter__(self) -> Iterator[Node]:
        return iter(self._nodes.values())

    def __len__(self) -> int:
        return len(self._nodes)

    def with_nodes(self, nodes: Iterable[Node]) -> Self:
        return type(self)(nodes, self.outputs, self.levels)

    def with_levels(self, levels: Iterable[Level]) -> Self:
        """Before there are heads, the tapped layers are the outputs."""
        levels = list(levels)
        return type(self)(self, [level.source for level in levels], levels)

    def upstream(self, names: Iterable[str]) -> set[str]:
        """These nodes and all that they depend on."""
        found, waiting = set(), list(names)
        while waiting:
            if (name := waiting.pop()) not in found:
                found.add(name)
                waiting += self[name].inputs
        return found

    def has_one_reader(self, node: Node) -> bool:
        """Whether a rewrite may change this node's value, given that it mends the reader."""
        return self.dag.out_degree(node.name) == 1 and node.name not in self.outputs

    def source_shape(self, node: Node) -> Shape:
        return self[node.inputs[0]].shape if node.inputs else node.shape

    def parameters_of(self, node: Node) -> dict[str, Parameter]:
        """By the op's own word for each, such as `bias`."""
        slots = node.op.parameters(self.source_shape(node))
        return {word: Parameter(f"{node.owner or node.name}_{word}", node, slot) for word, slot in slots.items()}

    def parameters(self, nodes: Iterable[Node] | None = None) -> dict[str, Parameter]:
        """By name, so a shared one is there once."""
        chosen = self if nodes is None else nodes
        first_uses: dict[str, Parameter] = {}
        for node in chosen:
            for parameter in self.parameters_of(node).values():
                first_uses.setdefault(parameter.name, parameter)
        return first_uses

    def parameter_count(self, nodes: Iterable[Node] | None = None) -> int:
        parameters = self.parameters(nodes).values()
        return sum(math.prod(parameter.shape) for parameter in parameters if not parameter.is_statistic)

    def macs(self, nodes: Iterable[Node] | None = None) -> int:
        """Multiply-accumulates for one image."""
        chosen = self if nodes is None else nodes
        return sum(node.op.macs(self.source_shape(node), node.shape) for node in chosen)

    def predictors(self, role: str) -> list[Node]:
        """Each level's convolution for OFFSETS or LOGITS."""
        return [node for node in self if node.predicts == role]

    @property
    def size(self) -> Size:
        return self[INPUT].op.shape().size

    def anchors(self) -> np.ndarray:
        return np.concatenate([level.grid.anchors() for level in self.levels])

    def variances(self) -> np.ndarray:
        """The four variances of each anchor."""
        per_level = np.array([level.grid.variance for level in self.levels], np.float32)
        return per_level.repeat([level.grid.count for level in self.levels], axis=0)

    def largest_sides(self) -> np.ndarray | None:
        """The width and height, as fractions, up to which each anchor's box is reported; None if there is no limit."""
        grids = [level.grid for level in self.levels]
        if not any(grid.longest for grid in grids):
            return None
        per_level = np.array([np.divide(grid.longest or NO_LIMIT, grid.image.xy) for grid in grids], np.float32)
        return per_level.repeat([grid.count for grid in grids], axis=0)


def rewire(node: Node, renamed: Mapping[str, str]) -> Node:
    return replace(node, inputs=tuple(renamed.get(name, name) for name in node.inputs))
