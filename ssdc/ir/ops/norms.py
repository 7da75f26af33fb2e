"""Normalisations."""

from dataclasses import dataclass
from typing import ClassVar

from ssdc.config.schema import Positive, Share
from ssdc.ir.ops.base import Kind, Op, Shape, Slot


@dataclass(frozen=True)
class BatchNorm(Op):
    kind = "batchnorm"
    eps: Positive = 1e-5
    momentum: Share = 0.9  # the share of the old statistics that is kept
    fix_gamma: bool = False
    use_global_stats: bool = False

    def parameters(self, source: Shape) -> dict[str, Slot]:
        shape = (source.channels,)
        return {
            "gamma": Slot(shape, Kind.UNUSED if self.fix_gamma else Kind.GAIN, "weight", start=1),
            "beta": Slot(shape, Kind.SHIFT, "bias"),
            "moving_mean": Slot(shape, Kind.STATISTIC, "running_mean"),
            "moving_var": Slot(shape, Kind.STATISTIC, "running_var", start=1),
        }


@dataclass(frozen=True)
class LayerNorm(Op):
    """Over the channels at each position."""

    kind = "layernorm"
    eps: Positive = 1e-6

    def parameters(self, source: Shape) -> dict[str, Slot]:
        shape = (source.channels,)
        return {"gamma": Slot(shape, Kind.GAIN, "weight", start=1), "beta": Slot(shape, Kind.SHIFT, "bias")}


@dataclass(frozen=True)
class L2Norm(Op):
    """Unit length over the channels at each position, times a scale per channel."""

    kind = "l2norm"
    eps: ClassVar[float] = 1e-10
    scale: float
    fixed: bool = False

    def parameters(self, source: Shape) -> dict[str, Slot]:
        return {} if self.fixed else {"scale": Slot((1, source.channels, 1, 1), Kind.SCALE, "scale", self.scale)}
