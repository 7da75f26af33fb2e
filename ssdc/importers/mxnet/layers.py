"""Turn MXNet's operators into layers."""

from typing import NamedTuple

from ssdc.importers.foreign import Entry, Layer, make_image, make_layer, upstream
from ssdc.importers.mxnet.symbol import Operator
from ssdc.ir import ops
from ssdc.ir.graph import Weights
from ssdc.size import Size

ADDS = ("elemwise_add", "_Plus", "_plus", "_add", "broadcast_add", "broadcast_plus", "add_n", "ElementWiseSum")
SCALAR_PRODUCTS = ("_mul_scalar", "_MulScalar")
PARAMETERS = {"Convolution": ("weight", "bias"), "BatchNorm": ("gamma", "beta", "moving_mean", "moving_var")}


class Normalization(NamedTuple):
    """An L2Normalization with the products that scale it."""

    source: Operator
    scale: Operator | None  # the learnt one
    factor: float  # and the constant one


def translate(ends: list[Operator], size: Size, arrays: Weights | None) -> dict[Operator, Layer]:
    """The layer of each of these operators, and of all that they read."""
    layers: dict[Operator, Layer] = {}
    for operator in upstream(ends, _sources):
        inputs = [layers[source] for source in _sources(operator)]
        if operator.op == "null":
            if layers:
                raise operator.refuse("a second input")
            layers[operator] = make_image(size)
        elif normalization := _find_normalization(operator):
            layers[operator] = _normalize(operator.name, normalization, inputs, arrays)
        else:
            values = None if arrays is None else _find_values(operator, arrays)
            layers[operator] = make_layer(operator.name, *_describe(operator), inputs, values)
    return layers


def _sources(operator: Operator) -> list[Operator]:
    if normalization := _find_normalization(operator):
        return [normalization.source]
    return operator.inputs if operator.op in (*ADDS, "Concat") else operator.inputs[:1]


def _find_values(operator: Operator, arrays: Weights) -> Weights:
    """Old symbols do not list batch norm's statistics as inputs."""
    listed = [source.name for source in operator.inputs[1:]]
    words = PARAMETERS.get(operator.op, ())
    names = {word: listed[at] if at < len(listed) else f"{operator.name}_{word}" for at, word in enumerate(words)}
    return {word: arrays[name] for word, name in names.items() if name in arrays}


def _describe(operator: Operator) -> tuple[type[ops.Op], Entry]:
    op, attributes = operator.op, operator.attributes
    if op == "Convolution":
        return ops.Conv, _window(operator) | {
            "filters": int(operator.number("num_filter")),
            "groups": int(operator.number("num_group", 1)),
            "dilate": operator.pair("dilate", 1),
            "bias": not operator.flag("no_bias"),
        }
    if op == "BatchNorm" and operator.number("axis", 1) == 1:
        return ops.BatchNorm, {
            "eps": operator.number("eps", 1e-3),
            "momentum": operator.number("momentum", 0.9),
            "fix_gamma": operator.flag("fix_gamma", True),
            "use_global_stats": operator.flag("use_global_stats"),
        }
    if op == "relu" or (op == "Activation" and attributes.get("act_type") == "relu"):
        return ops.Relu, {}
    if op == "clip" and operator.number("a_min") == 0:
        return ops.Relu, {"max": operator.number("a_max")}
    if op == "Pooling":
        return _describe_pool(operator)
    if op in ADDS:
        return ops.Add, {}
    if op == "Concat" and operator.number("dim", 1) == 1:
        return ops.Concat, {}
    raise operator.refuse(f"act_type={attributes['act_type']}" if "act_type" in attributes else "")


def _describe_pool(operator: Operator) -> tuple[type[ops.Op], Entry]:
    kind, rounding = operator.attributes.get("pool_type", "max"), operator.attributes.get("pooling_convention", "valid")
    if kind not in ("max", "avg") or rounding not in ("valid", "full"):
        raise operator.refuse(f"pool_type={kind} and pooling_convention={rounding}")
    op = ops.MaxPool if kind == "max" else ops.AvgPool
    if operator.flag("global_pool"):
        return op, {"global": True}
    if operator.attributes.get("count_include_pad", "").lower() in ("false", "0") and any(operator.pair("pad", 0)):
        raise operator.refuse("count_include_pad=False")
    return op, _window(operator) | {"ceil": rounding == "full"}


def _window(operator: Operator) -> Entry:
    return {key: operator.pair(key, default) for key, default in (("kernel", 0), ("stride", 1), ("pad", 0))}


def _find_normalization(operator: Operator) -> Normalization | None:
    scale, factor = None, 1.0
    while operator.op in (*SCALAR_PRODUCTS, "broadcast_mul"):
        if operator.op in SCALAR_PRODUCTS:
            operator, factor = operator.inputs[0], factor * operator.number("scalar")
        else:
            scale, operator = sorted(operator.inputs, key=lambda source: source.op == "L2Normalization")
            if scale.op in SCALAR_PRODUCTS:
                scale, factor = scale.inputs[0], factor * scale.number("scalar")
    if operator.op != "L2Normalization":
        return None
    if operator.attributes.get("mode") != "channel":
        raise operator.refuse(f"mode={operator.attributes.get('mode', 'instance')}")
    return Normalization(operator.inputs[0], scale, factor)


def _normalize(name: str, normalization: Normalization, inputs: list[Layer], arrays: Weights | None) -> Layer:
    _, scale, factor = normalization
    if scale is None:
        return make_layer(name, ops.L2Norm, {"scale": factor, "fixed": True}, inputs)
    values = None
    if arrays is not None:
        values = {"scale": arrays[scale.name] * factor} if scale.name in arrays else {}
    return make_layer(name, ops.L2Norm, {"scale": scale.numbers("__init__", 1)[-1] * factor}, inputs, values)
