"""Read a prototxt, and wire its layers by their blobs."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from google.protobuf import text_format

from ssdc import files
from ssdc.config import limits
from ssdc.diagnostics import SsdcError
from ssdc.importers.caffe import schema
from ssdc.importers.caffe.schema import Message
from ssdc.importers.foreign import Unsupported

PROTOTXT_MB = 2
LINE_CHARACTERS = 100_000  # the parser copies a line for each field that it skips there
SHOWN_CHARACTERS = 80
WHAT_TO_PASS = "pass Caffe's NAME.prototxt or MXNet's NAME-symbol.json first, whole and saved as UTF-8"
SOURCES = ("Input", "Data", "Python")  # one of these is in the type of a layer that reads no other
DECODERS = {"TEST": "DetectionOutput", "TRAIN": "MultiBoxLoss"}


@dataclass(eq=False)
class Blob:
    """One top of a layer. A layer that works in place makes a new one."""

    layer: Message = field(repr=False)
    inputs: list[Blob] = field(repr=False)
    index: int = 0  # among the layer's tops
    unknown_field: str = ""

    @property
    def name(self) -> str:
        return self.layer.name

    @property
    def type(self) -> str:
        return self.layer.type

    def refuse(self, detail: str = "") -> Unsupported:
        return Unsupported(self.name, f"{self.type} layer".strip(), detail)

    def check_fields(self) -> None:
        """Forks of Caffe have fields of their own, which may change what a layer computes."""
        if self.unknown_field:
            raise self.refuse(f"the field `{self.unknown_field}`")


@dataclass(frozen=True)
class Net:
    name: str
    layers: list[Message]  # of all phases
    decoder: Blob  # DetectionOutput's, or else MultiBoxLoss's


def read(path: Path) -> Net:
    lines = _read_lines(path)
    net = schema.new_message(schema.PROTOTXT)
    try:
        unknown_fields = dict(_find_unknown_fields(lines, path))
        text_format.ParseLines(lines, net, allow_unknown_field=True)
    except text_format.ParseError as error:
        raise _syntax_error(error, lines, path) from None
    if net.layers:
        remedy = "convert it with Caffe's upgrade_net_proto_text"
        raise SsdcError("unsupported", "the file has `layers`, a format older than SSD", path, help=remedy)
    listed = [(layer, unknown_fields.get(position, "")) for position, layer in enumerate(net.layer)]
    listed = [(layer, "") for layer in _add_input_layers(net)] + listed

    for phase, decoder in DECODERS.items():
        live = [(layer, unknown) for layer, unknown in listed if _runs_in(layer, phase)]
        if any(layer.type == decoder for layer, _ in live):
            return Net(net.name, list(net.layer), _wire(live, decoder, path))
    ending = f"it ends in {listed[-1][0].type} `{listed[-1][0].name}`" if listed else "it has no layers"
    remedy = "import a whole prototxt that has a DetectionOutput or MultiBoxLoss layer"
    raise SsdcError("not-ssd", f"this is not an SSD, or it is cut off: {ending}", path, help=remedy)


def _read_lines(path: Path) -> list[str]:
    content = files.read_bytes(path, PROTOTXT_MB)
    if b"\0" in content:
        raise SsdcError("encoding", "the file is not UTF-8 text", path, help=WHAT_TO_PASS)
    # Comments come in any encoding, and Caffe never decodes them.
    lines = [line.decode("utf-8-sig", "replace") for line in content.splitlines()]
    if max(map(len, lines), default=0) > LINE_CHARACTERS:
        raise SsdcError("limit", f"the file has a line of over {LINE_CHARACTERS:,} characters", path)
    return lines


def _find_unknown_fields(lines: list[str], path: Path) -> Iterator[tuple[int, str]]:
    """Each layer's position with a field that matters and that the parser will skip. This holds the limits too."""
    tokens = text_format.Tokenizer(lines)
    inside: list[str] = []
    name, position = "", -1
    while not tokens.AtEnd():
        token = tokens.token
        if token in (":", "{", "<") and len(inside) == 2 and inside[0] == "layer":
            known = schema.COMPUTING.get(inside[1])
            if known and name not in known:
                yield position, name
        if token in ("{", "<"):
            inside.append(name)
            position += inside == ["layer"]
        elif token in ("}", ">"):
            del inside[-1:]
        elif token != ":":
            name = token
        if len(inside) > limits.NESTING or position >= limits.LAYERS:
            message = f"the file has over {limits.LAYERS:,} layers, or nests over {limits.NESTING} deep"
            raise SsdcError("limit", message, path)
        tokens.NextToken()
    if inside:
        message = f"the file is cut off, or lacks a closing brace: it ends inside `{inside[0][:SHOWN_CHARACTERS]}`"
        raise SsdcError("syntax", message, path, help="copy it again")


def _syntax_error(error: text_format.ParseError, lines: list[str], path: Path) -> SsdcError:
    number = error.GetLine()
    shown = [ascii(lines[number - 1].strip()[:SHOWN_CHARACTERS])[1:-1]] if number and number <= len(lines) else []
    message = "the file is not a valid prototxt" + (f" at line {number:,}" if shown else "")
    return SsdcError("syntax", message, path, shown=shown, help=WHAT_TO_PASS)


def _add_input_layers(net: Message) -> list[Message]:
    """Caffe's older ways of declaring inputs, as `Input` layers."""
    added = []
    for index, name in enumerate(net.input[: limits.LAYERS]):
        layer = net.layer.add(name=name, type="Input", top=[name])
        shapes = net.input_shape[index : index + 1]
        layer.input_param.shape.add(dim=shapes[0].dim if shapes else net.input_dim[4 * index : 4 * index + 4])
        added.append(layer)
    return added


def _runs_in(layer: Message, phase: str) -> bool:
    def names_phase(rule: Message) -> bool:
        return rule.HasField("phase") and schema.choice(rule, "phase") == phase

    included = not layer.include or any(names_phase(rule) or not rule.HasField("phase") for rule in layer.include)
    return included and not any(map(names_phase, layer.exclude))


def _wire(layers: list[tuple[Message, str]], last_type: str, path: Path) -> Blob:
    """The top of the first layer of this type."""
    blobs: dict[str, Blob] = {}
    for layer, unknown_field in layers:
        if missing := [name for name in layer.bottom if name not in blobs]:
            message = f"`{layer.name}` reads `{missing[0]}`, which no layer before it gives"
            raise SsdcError("unknown-layer", message, path, help="correct its `bottom`, or add the missing layer")
        if not layer.bottom and not any(word in layer.type for word in SOURCES):
            raise Blob(layer, []).refuse("no bottom")
        inputs = [blobs[name] for name in layer.bottom]
        if layer.type == last_type:
            break
        blobs |= {name: Blob(layer, inputs, index, unknown_field) for index, name in enumerate(layer.top)}
    return Blob(layer, inputs, 0, unknown_field)
