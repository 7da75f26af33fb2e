"""Turn MXNet operators into the entries of a network file."""

import itertools
import re
from typing import Any

from ssdc.importers.symbol import Operator, Unsupported
from ssdc.ir.graph import INPUT, LOGITS, OFFSETS

ADDS = ("elemwise_add", "_Plus", "_plus", "_add", "broadcast_add", "broadcast_plus", "add_n", "ElementWiseSum")
ROLES = {"Convolution": ("weight", "bias"), "BatchNorm": ("gamma", "beta", "moving_mean", "moving_var")}
EXTRA_STEPS = ("_conv_1x1_conv", "_conv_1x1_relu", "_conv_3x3_conv", "_conv_3x3_relu")
Entry = dict[str, Any]


def tables(
    operators: list[Operator], tapped: list[Operator]
) -> tuple[dict[str, Entry], dict[str, Entry], dict[Operator, str]]:
    """The backbone and extras that the tapped operators need, and the name of each operator's layer."""
    needed = set(tapped)
    for operator in reversed(operators):
        if operator in needed:
            needed.update(_sources(operator))
    names: dict[Operator, str] = {}
    taken = {INPUT, "input", OFFSETS, LOGITS}
    backbone: dict[str, Entry] = {}
    for operator in (operator for operator in operators if operator in needed):
        if operator.op == "null":
            if INPUT in names.values():
                raise Unsupported(operator, "a second input")
            names[operator] = INPUT
            continue
        entry, sources = _entry(operator), [names[source] for source in _sources(operator)]
        if sources != [next(reversed(backbone), INPUT)]:
            entry["from"] = sources if sources[1:] else sources[0]
        names[operator] = unique(operator.name, taken)
        backbone[names[operator]] = entry
    return backbone, _take_extras(backbone, {names[operator] for operator in tapped}), names


def unique(name: str, taken: set[str]) -> str:
    base = re.sub(r"[^\w-]", "_", name) or "layer"
    name, numbers = base, itertools.count(len(taken))
    while name in taken:
        name = f"{base}_{next(numbers)}"
    taken.add(name)
    return name


def parameter_names(operator: Operator, ours: str) -> dict[str, str]:
    """Their name for each of our parameters. Old symbols do not list batch norm's statistics as inputs."""
    listed = [source.name for source in operator.inputs[1:]]
    roles = ROLES.get(operator.op, ())
    return {
        f"{ours}_{role}": listed[at] if at < len(listed) else f"{operator.name}_{role}" for at, role in enumerate(roles)
    }


def _sources(operator: Operator) -> list[Operator]:
    return operator.inputs if operator.op in (*ADDS, "Concat") else operator.inputs[:1]


def _entry(operator: Operator) -> Entry:
    op, attributes = operator.op, operator.attributes
    if op == "Convolution":
        entry = {"op": "conv", "filters": int(operator.number("num_filter")), **_window(operator)}
        return entry | _unless_default(
            groups=(int(operator.number("num_group", 1)), 1), bias=(not operator.flag("no_bias"), True)
        )
    if op == "BatchNorm" and operator.number("axis", 1) == 1:
        return {"op": "batchnorm", "eps": operator.number("eps", 1e-3)} | _unless_default(
            momentum=(operator.number("momentum", 0.9), 0.9),
            fix_gamma=(operator.flag("fix_gamma", True), False),
            use_global_stats=(operator.flag("use_global_stats"), False),
        )
    if op == "relu" or (op == "Activation" and attributes.get("act_type") == "relu"):
        return {"op": "relu"}
    if op == "clip" and operator.number("a_min") == 0:
        return {"op": "relu", "max": operator.number("a_max")}
    if op == "Pooling":
        return _pool(operator)
    if op in ADDS:
        return {"op": "add"}
    if op == "Concat" and operator.number("dim", 1) == 1:
        return {"op": "concat"}
    raise Unsupported(operator, f"act_type={attributes['act_type']}" if "act_type" in attributes else "")


def _pool(operator: Operator) -> Entry:
    kind, rounding = operator.attributes.get("pool_type", "max"), operator.attributes.get("pooling_convention", "valid")
    if kind not in ("max", "avg") or rounding not in ("valid", "full"):
        raise Unsupported(operator, f"pool_type={kind} and pooling_convention={rounding}")
    if operator.flag("global_pool"):
        return {"op": f"{kind}_pool", "global": True}
    if operator.attributes.get("count_include_pad", "").lower() in ("false", "0") and any(operator.pair("pad", 0)):
        raise Unsupported(operator, "count_include_pad=False")
    return {"op": f"{kind}_pool", **_window(operator)} | _unless_default(ceil=(rounding == "full", False))


def _window(operator: Operator) -> Entry:
    defaults = {"kernel": 0, "stride": 1, "pad": 0, "dilate": 1}
    pairs = {key: operator.pair(key, default) for key, default in defaults.items()}
    return _unless_default(
        **{key: (pair[0] if pair[0] == pair[1] else pair, defaults[key]) for key, pair in pairs.items()}
    )


def _unless_default(**fields: tuple[Any, Any]) -> Entry:
    return {name: value for name, (value, default) in fields.items() if value != default}


def _take_extras(backbone: dict[str, Entry], tapped: set[str]) -> dict[str, Entry]:
    """Move SSD's added pairs from the end of the backbone into one line each."""
    extras: dict[str, Entry] = {}
    while len(backbone) > len(EXTRA_STEPS):
        names = list(backbone)[-len(EXTRA_STEPS) :]
        name = names[0].removesuffix(EXTRA_STEPS[0])
        narrow, relu, wide, last = (backbone[step] for step in names)
        usual = (
            names == [name + step for step in EXTRA_STEPS]
            and name not in backbone
            and relu == last == {"op": "relu"}
            and narrow == {"op": "conv", "filters": narrow.get("filters"), "kernel": 1}
            and wide.keys() <= {"op", "filters", "kernel", "stride", "pad"}
            and (wide["op"], wide.get("kernel")) == ("conv", 3)
            and narrow["filters"] >= wide["filters"] // 2
            and not tapped.intersection(names[:-1])
        )
        if not usual:
            break
        for step in names:
            del backbone[step]
        entry = {"filters": wide["filters"]} | _unless_default(
            stride=(wide.get("stride", 1), 2),
            pad=(wide.get("pad", 0), 1),
            min_filter=(narrow["filters"], max(128, wide["filters"] // 2)),
        )
        extras = {name: entry, **extras}
    return extras
