"""Expand a network's tables, with their blocks and repeats, into plain layers."""

from collections import ChainMap, Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, NamedTuple

from ssdc.config import limits
from ssdc.config.network import Channels, NetworkFile, Table
from ssdc.config.schema import Range, convert, typed, unknown_key
from ssdc.diagnostics import SsdcError, suggest
from ssdc.ir import placeholders
from ssdc.ir.graph import INPUT, Node, Part
from ssdc.ir.ops import LAYERS, Conv, Padding, Pair, Relu

Repeat = Annotated[int, Range(1, limits.REPEATS)]
STRUCTURE = ("op", "name", "from", "repeat", "first", "after")


@dataclass(frozen=True)
class Extra:
    """SSD's added pair: a 1x1 convolution that narrows, then a 3x3 one, each with a ReLU."""

    filters: Channels
    stride: Pair = (2, 2)
    pad: Padding = (1, 1)
    min_filter: Channels = 128


@dataclass(frozen=True)
class Reference:
    """A `from`, looked up once every layer exists."""

    name: str
    scope: Scope
    key: str


Wire = str | Reference  # a str is a node's name
Scope = ChainMap[str, list[Wire]]


@dataclass(frozen=True)
class Fields:
    """Values, and for each the key where the user wrote it."""

    values: dict[str, Any] = field(default_factory=dict)
    keys: dict[str, str] = field(default_factory=dict)

    @classmethod
    def at(cls, key: str, values: Mapping[str, Any] | None) -> Fields:
        return cls(dict(values or {}), {name: f"{key}.{name}" for name in values or {}})

    def __or__(self, other: Fields) -> Fields:
        return Fields(self.values | other.values, self.keys | other.keys)

    def get(self, name: str, hint: Any, default: Any = None) -> Any:
        value = self.values.get(name)
        return default if value is None else convert(hint, value, self.keys[name])

    def without(self, name: str) -> Fields:
        return Fields({other: value for other, value in self.values.items() if other != name}, self.keys)

    def arguments(self) -> dict[str, Any]:
        return {name: value for name, value in self.values.items() if name not in STRUCTURE and value is not None}


@dataclass(frozen=True)
class Call:
    """Where a table is being expanded."""

    part: Part
    entry: str = ""  # the key of the top-level entry
    prefix: str = ""
    arguments: Fields = field(default_factory=Fields)
    blocks: tuple[str, ...] = ()
    shared: bool = False  # within a head's entry whose weights serve every level


class Layer(NamedTuple):
    """A node that is not yet wired."""

    node: Node
    sources: list[Wire]
    references: list[Wire]
    shared: bool


class Expansion:
    def __init__(self, network: NetworkFile) -> None:
        self.network = network
        self.layers: list[Layer] = []
        self._uses: Counter[str] = Counter()
        self._ops = [*LAYERS, "extra", *(name for name, block in network.blocks.items() if block)]
        for op in network.op_defaults:
            if op not in self._ops:
                raise unknown_key(f"network.op_defaults.{op}", network.op_defaults[op], self._ops)

    def expand_body(self) -> Scope:
        """Everything but the heads. Returns what each top-level key stands for."""
        scope: Scope = ChainMap({"input": [INPUT]})
        end = self._expand_table(self.network.backbone, "network.backbone", [INPUT], scope, Call("backbone"))
        self._expand_table(self.network.neck, "network.neck", end, scope, Call("neck"))
        self._expand_table(self.network.extras, "network.extras", end, scope, Call("extras"))
        return scope

    def expand_head(self, head: Table, source: str, name: str, filters: Mapping[str, int]) -> Scope:
        """One level's head. `filters` holds the width of each role's predictor."""
        scope: Scope = ChainMap({"input": [source]})
        call = Call("head", prefix=f"{name}_", arguments=Fields({"name": name, **filters}))
        self._expand_table(head, "network.head", [source], scope, call)
        return scope

    def _expand_table(self, table: Table, key: str, above: list[Wire], scope: Scope, call: Call) -> list[Wire]:
        for entry in _order_entries(table, key):
            entry_key = f"{key}.{entry}"
            if entry in scope.maps[0]:
                raise SsdcError("name-clash", f"the key `{entry}` is already taken", entry_key, help="rename it")
            own, inner = Fields.at(entry_key, table[entry]), replace(call, entry=call.entry or entry_key)
            above = scope[entry] = self._expand_entry(entry, own, entry_key, above, scope, inner)
        return above

    def _expand_entry(
        self, entry: str, own: Fields, key: str, above: list[Wire], scope: Scope, call: Call
    ) -> list[Wire]:
        op = self._find_op(own, key, call)
        if call.part == "head":
            call = replace(call, shared=own.get("shared", bool, call.shared))
            own = own.without("shared")
        # Defaults meant for a backbone's convolutions, such as no bias, would be wrong in the other parts.
        defaults = None if op == "conv" and call.part != "backbone" else self.network.op_defaults.get(op)
        written = Fields.at(f"network.op_defaults.{op}", defaults) | own
        repeat = self._fill(written, call.arguments, call, only="repeat").get("repeat", Repeat, 1)
        first = Fields.at(written.keys.get("first", key), written.get("first", dict[str, Any]))
        for index in range(1, repeat + 1):
            counters = {"n": self._uses[op]}
            if "repeat" in written.values or "i" not in call.arguments.values:
                counters["i"] = index
            self._uses[op] += 1
            arguments = call.arguments | Fields(counters)
            fields = self._fill(written | first if index == 1 else written, arguments, call)
            if index == 1 and (sources := fields.get("from", tuple[str, ...])):
                above = [Reference(source, scope, fields.keys["from"]) for source in sources]
            name = fields.get("name", str, call.prefix + entry + (f"_{index}" if repeat > 1 else ""))
            if self.network.blocks.get(op):
                given = fields | Fields({"name": name, "i": arguments.values["i"]})
                above = self._expand_block(op, given, key, above, scope, replace(call, prefix=f"{name}_"))
            else:
                above = self._add_layer(op, name, fields, key, above, scope, call)
        return above

    def _find_op(self, own: Fields, key: str, call: Call) -> str:
        fields = self._fill(own, call.arguments, call, only="op")
        op: str | None = fields.get("op", str, "extra" if call.part == "extras" and not call.blocks else None)
        if op is None:
            siblings = [name for name in self.network.backbone if f"network.backbone.{name}" != key]
            raise SsdcError(
                "missing-key",
                "this entry has no `op`",
                key,
                note=f"if it is misspelt, {suggest(key.rpartition('.')[2], siblings)}",
                help=f"give it an op, or remove it with {key}=null",
            )
        if op not in self._ops:
            where = fields.keys["op"]
            raise SsdcError(
                "unknown-op", f"there is no op or block `{op}`", where, help=suggest(op, self._ops, where + "={}")
            )
        return op

    def _fill(self, fields: Fields, arguments: Fields, call: Call, only: str = "") -> Fields:
        filled = Fields()
        known = {name: value for name, value in arguments.values.items() if value is not None}
        for name, value in fields.values.items():
            if name == "first" or only not in ("", name):
                continue
            try:
                filled.values[name] = placeholders.fill(value, known)
            except KeyError as missing:
                raise SsdcError(
                    "missing-argument",
                    f"`{value}` needs the argument `{missing.args[0]}`",
                    fields.keys[name],
                    help=f"set {call.entry}.{missing.args[0]}=1, or the value that you mean",
                ) from None
            except ValueError:
                raise SsdcError(
                    "wrong-type",
                    f"`{value}` adds to something that is not a whole number",
                    fields.keys[name],
                    help="remove the + or -",
                ) from None
            # A field that only hands an argument on is blamed on the caller.
            handed = placeholders.PLACEHOLDER.fullmatch(value) if isinstance(value, str) else None
            filled.keys[name] = arguments.keys.get(handed[1], fields.keys[name]) if handed else fields.keys[name]
        return filled

    def _expand_block(
        self, op: str, given: Fields, key: str, above: list[Wire], scope: Scope, call: Call
    ) -> list[Wire]:
        if op in call.blocks or len(call.blocks) >= limits.NESTING:
            problem = "uses itself" if op in call.blocks else f"is nested over {limits.NESTING} deep"
            raise SsdcError(
                "recursive-block" if op in call.blocks else "limit",
                f"the block `{op}` {problem}",
                key,
                note=" > ".join([*call.blocks, op]),
                help=f"use `repeat` to chain copies, or remove this entry with {key}=null",
            )
        block = self.network.blocks[op]
        taken = placeholders.names_in(block)
        for name, value in given.arguments().items():
            if name not in taken and name != "i":
                raise unknown_key(given.keys[name], value, [*sorted(taken - {"i", "n"}), *STRUCTURE])
        if max(len(str(value)) for value in given.values.values()) > limits.ARGUMENT_CHARACTERS:
            message = f"a name or an argument of `{op}` is over {limits.ARGUMENT_CHARACTERS:,} characters"
            raise SsdcError("limit", message, key, help="shorten it")
        inner = replace(call, arguments=given, blocks=(*call.blocks, op))
        return self._expand_table(block, f"network.blocks.{op}", above, scope.new_child({"input": above}), inner)

    def _add_layer(
        self, op: str, name: str, fields: Fields, key: str, above: list[Wire], scope: Scope, call: Call
    ) -> list[Wire]:
        def locate(field: str) -> str:
            return fields.keys.get(field, f"{key}.{field}")

        origins = {field: locate(field) for field in ("name", "from", *fields.values)}
        if op == "extra":
            extra = typed(Extra, fields.arguments(), key, locate)
            steps = {
                f"{name}_conv_1x1_conv": Conv(filters=max(extra.min_filter, extra.filters // 2), kernel=(1, 1)),
                f"{name}_conv_1x1_relu": Relu(),
                f"{name}_conv_3x3_conv": Conv(filters=extra.filters, kernel=(3, 3), stride=extra.stride, pad=extra.pad),
                f"{name}_conv_3x3_relu": Relu(),
            }
        else:
            steps = {name: typed(LAYERS[op], fields.arguments(), key, locate)}
        for node_name, node_op in steps.items():
            node = Node(node_name, node_op, key=call.entry, part=call.part, origins=origins)
            named = node_op.references().items()
            references: list[Wire] = [Reference(layer, scope, locate(field)) for field, layer in named]
            self.layers.append(Layer(node, above, references, call.shared))
            above = [node_name]
        if max(len(self.layers), self._uses.total() // limits.NESTING) > limits.LAYERS:
            raise SsdcError("limit", f"the network has over {limits.LAYERS:,} layers", call.entry, help="repeat less")
        return above


def _order_entries(table: Table, key: str) -> list[str]:
    """The table's live entries, each one that has `after` moved behind the entry that it names."""
    live = {name: entry for name, entry in table.items() if entry is not None}
    followers: dict[str | None, list[str]] = {}
    for name, entry in live.items():
        after = entry.get("after")
        if after is not None and convert(str, after, f"{key}.{name}.after") not in table:
            where = f"{key}.{name}.after"
            raise SsdcError(
                "unknown-layer",
                f"there is no entry `{after}`",
                where,
                help=suggest(after, live.keys() - {name}, where + "={}"),
            )
        followers.setdefault(after, []).append(name)
    ordered = []
    waiting = [name for name in reversed(table) if name not in live or live[name].get("after") is None]
    while waiting:
        ordered.append(waiting.pop())
        waiting += reversed(followers.get(ordered[-1], []))
    if stuck := sorted(live.keys() - set(ordered)):
        where = f"{key}.{stuck[0]}.after"
        raise SsdcError("cycle", f"{', '.join(stuck)} come after one another", where, help=f"set {where}=null")
    return [name for name in ordered if name in live]
