"""What a backend must offer. Images are always image x height x width x RGB, in bytes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from ssdc.backends.updating import STATE_SLOTS, Rule
from ssdc.config.settings import SettledTrain
from ssdc.ir.graph import Graph, Weights
from ssdc.loss.multibox import MultiboxLoss, Terms
from ssdc.loss.targets import Truth

ONEDNN_BLOCK = 16  # channels in the widest memory layout of the library that both backends use on a CPU

Predictor = Callable[[np.ndarray], list[np.ndarray]]  # images to the graph's outputs, from any thread


class Device(NamedTuple):
    kind: str  # cpu or gpu
    number: int


class Gpu(NamedTuple):
    memory: int  # in bytes
    processors: int  # streaming multiprocessors, which stand for its speed


class Stem(NamedTuple):
    """The frozen start of a graph, whose values a backend is given and need not compute."""

    outputs: tuple[str, ...]
    predict: Predictor


@dataclass(frozen=True)
class Course:
    """All that a backend needs in order to train."""

    graph: Graph
    weights: Weights
    trained: Mapping[str, Rule]  # the rest stay as they are
    optimizer_state: Weights  # empty at the start
    averages: Weights  # of each weight and statistic that training changes; empty if none is kept
    loss: MultiboxLoss
    settings: SettledTrain
    devices: list[Device]
    slice_size: int  # images in one call of `backpropagate`
    most_objects: int
    total_steps: int
    stem: Stem | None = None

    def group_by_rule(self) -> dict[Rule, list[str]]:
        """The trained parameters that are updated alike."""
        groups: dict[Rule, list[str]] = {}
        for name, rule in self.trained.items():
            groups.setdefault(rule, []).append(name)
        return groups

    def state_names(self, parameter: str) -> list[str]:
        return [f"{parameter}.{slot}" for slot in STATE_SLOTS[self.trained[parameter].method]]


class Learner(Protocol):
    def backpropagate(self, images: np.ndarray, truth: Truth) -> Terms:
        """Add one slice's gradients to those gathered since the last update."""

    def update(self, rate: float, terms: Terms, step: int) -> Terms:
        """Take step number `step`, from 1, on the gradients over `terms.count`; return the terms of all processes."""

    def weights(self) -> Weights: ...

    def averages(self) -> Weights: ...

    def optimizer_state(self) -> Weights: ...


class Backend(Protocol):
    """A backend's `runtime` module."""

    def start(self, threads: int | None) -> None: ...

    def count_threads(self) -> int: ...

    def use_threads(self, threads: int) -> None:
        """From the next operation on. They may not be more than the backend started with."""

    def gpu_count(self) -> int: ...

    def describe_gpu(self, device: Device) -> Gpu: ...

    def predictor(self, graph: Graph, weights: Weights, device: Device, stem: Stem | None = None) -> Predictor: ...

    def learner(self, course: Course) -> Learner: ...


def planes(images: np.ndarray) -> np.ndarray:
    """Images as image x RGB x height x width floats."""
    return images.transpose(0, 3, 1, 2).astype(np.float32, order="C")
