"""Facts about a compiled network, and how well its anchors suit some boxes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ssdc.boxes import geometry
from ssdc.ir.graph import Graph, Level
from ssdc.passes import fit
from ssdc.passes.pipeline import Compiled, all_layers
from ssdc.prepare.plan import Choice

SIZE_EDGES = (16, 32, 64, 128, 256)


@dataclass(frozen=True)
class Inspection:
    compiled: Compiled
    boxes: np.ndarray | None = None  # the training boxes, as fractions of the input
    box_classes: Sequence[str] = ()
    plan: Sequence[Choice] = ()

    def to_json(self, layers: bool = False) -> dict[str, Any]:
        graph, settings = self.compiled.graph, self.compiled.settings
        facts = {
            "network": settings.network.name,
            "data_shape": list(graph.size),
            "num_classes": settings.num_classes,
            "anchors": sum(level.grid.count for level in graph.levels),
            "parameters": graph.parameter_count(),
            "macs": graph.macs(),
            "levels": [_describe_level(level, graph) for level in graph.levels],
            "anchor_free": settings.network.is_anchor_free,
            "plan": [choice._asdict() for choice in self.plan],
        }
        return facts | self._measure_coverage() | ({"layers": self._describe_layers()} if layers else {})

    def _measure_coverage(self) -> dict[str, Any]:
        if self.boxes is None:
            return {}
        graph, names = self.compiled.graph, np.array(self.box_classes)
        covered = self._find_covered(self.boxes)
        band = np.searchsorted(SIZE_EDGES, np.sqrt(geometry.area(self.boxes) * graph.size.area), side="right")
        edges = (0, *SIZE_EDGES)
        bands = [*(f"{low} to {high} px" for low, high in zip(edges, SIZE_EDGES, strict=False)), f"over {edges[-1]} px"]

        def share(members: np.ndarray) -> dict[str, float]:
            return {"boxes": int(members.sum()), "coverage": float(covered[members].mean())}

        return {
            "coverage": float(covered.mean()),
            "coverage_by_class": {str(name): share(names == name) for name in np.unique(names)},
            "coverage_by_size": {bands[index]: share(band == index) for index in np.unique(band)},
        }

    def _find_covered(self, boxes: np.ndarray) -> np.ndarray:
        """Without anchors to match, a box is covered if it is as large as a cell."""
        graph = self.compiled.graph
        if self.compiled.settings.network.is_anchor_free:
            return geometry.area(boxes) * graph.size.area >= fit.finest_stride(graph) ** 2
        return fit.find_covered(graph.levels, boxes)

    def _describe_layers(self) -> list[dict[str, Any]]:
        nodes = list(all_layers(self.compiled.settings))[1:]
        ends = {node.key: node.name for node in nodes}
        tapped = {level.source for level in self.compiled.graph.levels}
        return [
            {
                "name": node.name,
                "key": node.key.rpartition(".")[2] if ends[node.key] == node.name else None,
                "op": node.op.kind,
                "shape": list(node.shape),
                "stride": list(node.stride),
                "receptive_field": list(node.reach.field),
                "tapped": node.name in tapped,
            }
            for node in nodes
        ]


def _describe_level(level: Level, graph: Graph) -> dict[str, Any]:
    grid, node = level.grid, graph[level.source]
    head = [each for each in graph if each.key == level.key]
    return {
        "name": level.name,
        "tap": level.entry,
        **node.shape._asdict(),
        "stride": list(node.stride),
        "sizes": [round(size / grid.image.height, 6) for priors in grid.priors for size in priors.sizes],
        "ratios": [round(ratio, 6) for priors in grid.priors for ratio in priors.ratios],
        "boxes": [[round(side, 1) for side in pair] for pair in grid.sides()],
        "anchors_per_cell": grid.per_cell,
        "anchors": grid.count,
        "parameters": graph.parameter_count(head),
        "macs": graph.macs(head),
    }
