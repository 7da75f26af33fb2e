"""Read MXNet's symbol JSON, as any version from 0.9 on wrote it."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from ssdc import files
from ssdc.config import limits
from ssdc.diagnostics import SsdcError
from ssdc.importers.foreign import Unsupported

IDENTITIES = ("_copy", "identity", "Dropout", "BlockGrad", "stop_gradient", "Cast")


@dataclass(eq=False)
class Operator:
    op: str
    name: str
    attributes: dict[str, str] = field(repr=False)
    inputs: list[Operator] = field(repr=False)

    def numbers(self, key: str, *default: float) -> tuple[float, ...]:
        """Takes `(0.1)`, `[3, 3]` and Python 2's `(3L, 3L)` alike."""
        found = re.findall(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?", self.attributes.get(key, ""))
        return tuple(map(float, found)) or default

    def number(self, key: str, *default: float) -> float:
        return self.numbers(key, *default)[0]

    def pair(self, key: str, default: int) -> list[int]:
        return [int(value) for value in (self.numbers(key, default) * 2)[:2]]

    def flag(self, key: str, default: bool = False) -> bool:
        return self.attributes.get(key, str(default)).lower() in ("true", "1")

    def refuse(self, detail: str = "") -> Unsupported:
        return Unsupported(self.name, self.op, detail)


def read(path: Path) -> list[Operator]:
    """The operators in order, with those that pass their input on wired around."""
    content = files.read_json(path, limits.SYMBOL_MB)
    operators: list[Operator] = []
    if len(content["nodes"]) > 10 * limits.LAYERS:
        raise SsdcError("limit", f"the symbol has over {10 * limits.LAYERS:,} nodes", path, help="import a smaller one")
    for node in content["nodes"]:
        attributes = {
            key: str(value) for table in ("param", "attr", "attrs") for key, value in node.get(table, {}).items()
        }
        inputs = [operators[entry[0]] for entry in node["inputs"]]
        op = node["op"].removeprefix("_contrib_").removesuffix("_v1")
        operators.append(inputs[0] if op in IDENTITIES else Operator(op, str(node["name"]), attributes, inputs))
    return list(dict.fromkeys(operators))
