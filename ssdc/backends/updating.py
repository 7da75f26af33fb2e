"""How each parameter is updated, as far as that is the same on every backend."""

from typing import NamedTuple

from ssdc.config.settings import Train
from ssdc.ir.graph import Parameter
from ssdc.ir.ops import Kind

ADAM_BETA2, ADAM_EPS = 0.999, 1e-8
# What each method remembers about a parameter. It is stored as `PARAMETER.SLOT`.
STATE_SLOTS = {"sgd": ("momentum",), "adamw": ("momentum", "variance"), "muon": ("momentum",)}


class Rule(NamedTuple):
    """The method that updates a parameter, and what its rate and its decay are multiplied by."""

    method: str
    rate: float
    decay: float


def rule_for(parameter: Parameter, settings: Train) -> Rule:
    in_backbone = parameter.node.part == "backbone"
    rate = settings.backbone_lr_mult if in_backbone and settings.backbone_lr_mult is not None else 1
    if parameter.kind is Kind.BIAS:
        rate *= settings.backbone_bias_lr_mult if in_backbone else settings.bias_lr_mult
    decays = {Kind.WEIGHT: 1, Kind.GAIN: settings.gamma_wd_mult, Kind.SCALE: settings.scale_wd_mult}
    method = (in_backbone and settings.backbone_optimizer) or settings.optimizer
    if method == "muon" and not _is_hidden_matrix(parameter):
        method = "adamw"
    return Rule(method, rate, decays.get(parameter.kind, 0))


def share_of_newest(step: int, settings: Train) -> float:
    """How far the average moves to the weights after step number `step`, from 1. Its memory grows with the run."""
    return 1 / (1 + settings.average * (step - 1))


def _is_hidden_matrix(parameter: Parameter) -> bool:
    """Not a predictor, whose rows are unlike each other, nor a depthwise filter, which mixes no channels."""
    return parameter.kind is Kind.WEIGHT and not parameter.node.predicts and parameter.shape[1] > 1
