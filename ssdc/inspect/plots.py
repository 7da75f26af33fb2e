"""Pictures of a network: its anchors, and its graph."""

from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np

from ssdc.boxes import geometry
from ssdc.inspect.network import Inspection
from ssdc.ir.graph import Graph
from ssdc.pictures.draw import colour
from ssdc.pictures.figure import figure, log_scale

MOST_POINTS = 5000


def plot_anchors(inspection: Inspection, path: Path) -> None:
    graph = inspection.compiled.graph
    height, width = graph.size
    with figure(path, 11, 5, panels=2) as (image, sizes):
        if inspection.boxes is not None:
            boxes = np.random.default_rng(0).permutation(inspection.boxes)[:MOST_POINTS]
            sides = geometry.sides(boxes) * (width, height)
            sizes.scatter(*sides.T, s=5, color="0.7", linewidths=0, label=" training boxes")
        for index, level in enumerate(graph.levels):
            grid = level.grid
            cells = grid.anchors().reshape(*grid.cells, -1, 4) * graph.size.box_scale
            # Each level shows one cell, further along the diagonal as the anchors grow.
            along = 0.15 + 0.45 * index / max(1, len(graph.levels) - 1)
            for x1, y1, x2, y2 in cells[int(along * grid.cells[0]), int(along * grid.cells[1])]:
                image.plot([x1, x2, x2, x1, x1], [y1, y1, y2, y2, y1], color=colour(index), linewidth=1)
            label = f"{level.entry} ({grid.cells[0]}x{grid.cells[1]})"
            sizes.scatter(
                *np.transpose(grid.sides()),
                s=60,
                marker="s",
                color=colour(index),
                edgecolors="white",
                label=f" {label}",
            )
        image.fill([0, width, width, 0], [0, 0, height, height], color="0.94", zorder=0)
        image.set(title="One cell of each level, on the input", aspect="equal")
        image.invert_yaxis()
        image.grid(False)
        sizes.set(title="Anchor sizes", xlabel="Width (pixels)", ylabel="Height (pixels)")
        log_scale(sizes, "x", "y")
        sizes.legend(loc="upper left", bbox_to_anchor=(1, 1))


def plot_graph(graph: Graph, path: Path) -> None:
    """A box for each entry of the network file, top to bottom, with the heads beside them."""
    entries: Any = nx.DiGraph()
    entries.add_nodes_from((node.key, {"node": node}) for node in graph if node.key != "network.taps")
    entries.add_edges_from(
        (graph[a].key, graph[b].key) for a, b in graph.dag.edges if graph[a].key != graph[b].key != "network.taps"
    )
    heads = {level.key: level for level in graph.levels}
    places = {key: (0, -row) for row, key in enumerate(key for key in entries if key not in heads)}
    places |= {key: (1, places[graph[level.source].key][1]) for key, level in heads.items()}
    with figure(path, 8, min(1 + 0.42 * (len(places) - len(heads)), 300)) as (axes,):
        labels = {}
        for key, node in entries.nodes(data="node"):
            text = f"{key.rpartition('.')[2]}   {node.shape}"
            if key in heads:
                text = f"head on {heads[key].entry}   {heads[key].grid.count:,} anchors"
            box = {"boxstyle": "round", "color": colour(("backbone", "head", "extras", "neck").index(node.part))}
            labels[key] = axes.text(*places[key], text, ha="center", va="center", color="white", bbox=box)
        for start, end in entries.edges:
            skips = places[start][1] - places[end][1] > 1
            arrow = {"arrowstyle": "->", "color": "0.4", "connectionstyle": f"arc3,rad={0.8 * skips}"}
            ends = {"patchA": labels[start].get_bbox_patch(), "patchB": labels[end].get_bbox_patch()}
            axes.annotate("", places[end], places[start], arrowprops=arrow | ends, zorder=4)
        axes.set(xlim=(-0.6, 1.6), ylim=(len(heads) - len(places) + 0.5, 0.5))
        axes.axis("off")
