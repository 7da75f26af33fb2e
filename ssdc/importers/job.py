"""From a symbol, and perhaps its checkpoint, to a network file and a model."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ssdc import runs
from ssdc.backends.mxnet import params
from ssdc.boxes.anchors import Grid
from ssdc.config import yaml_files
from ssdc.config.load import Request
from ssdc.config.network import NetworkFile
from ssdc.config.schema import convert, typed
from ssdc.config.settings import Classes, Detect, Settings
from ssdc.diagnostics import SsdcError, count
from ssdc.importers import layers, symbol
from ssdc.importers.heads import Head, find_heads
from ssdc.importers.symbol import Operator, Unsupported
from ssdc.ir.graph import Graph, Weights
from ssdc.ir.ops import Kind
from ssdc.model import file
from ssdc.passes.pipeline import Compiled, compile_network

NETWORK, MODEL = "network.yaml", "model.safetensors"


@dataclass(frozen=True)
class Imported:
    compiled: Compiled
    files: list[Path]


def import_model(path: Path, checkpoint: Path | None, request: Request, classes: list[str] | None) -> Imported:
    settings = request.with_default("recipe", "mxnet_ssd").alone()
    if not settings.data_shape:
        raise SsdcError(
            "missing-key",
            "a symbol does not say what size it was trained at",
            "--data-shape",
            help="add --data-shape 300",
        )
    with _blame(path):
        operators = symbol.read(path)
        if not (found := find_heads(operators)):
            last = operators[-1]
            message = f"this is a classifier or another network, not an SSD: it ends in {last.op} `{last.name}`"
            raise SsdcError("not-ssd", message, path, help="import a symbol that has MultiBoxPrior operators")
        heads, multibox = found
        network, their_names = _network(operators, heads, multibox, settings, path.name.removesuffix("-symbol.json"))
        detect = _detect(multibox, settings, request)
        settings = replace(settings, network=typed(NetworkFile, network, "network"), detect=detect)
        settings = replace(settings, num_classes=convert(Classes, heads[0].classes, "num_classes"))
        compile_network(settings, check=False)  # what is wrong with it is the symbol's fault
    if any(operator.name == "data.scaled" for operator in operators):  # our own export normalises for itself
        settings = replace(settings, input=replace(settings.input, mean=(0, 0, 0), std=(1 / 255,) * 3, order="RGB"))
    compiled = compile_network(settings)
    settings = compiled.settings
    classes = classes or [str(index) for index in range(settings.num_classes)]
    if len(set(classes)) != settings.num_classes or len(set(classes)) != len(classes):
        message = f"the symbol predicts {count(settings.num_classes, 'class')}, not {len(set(classes))}"
        raise SsdcError("mismatch", message, "--classes", help="name each class once, and leave out the background")
    weights = _weights(checkpoint, compiled.graph, their_names) if checkpoint else None

    contents: dict[str, str | bytes] = {
        NETWORK: yaml_files.dump(network, inline_below=2),
        runs.CONFIG: runs.config_text(compiled.settings),
    }
    if weights:
        contents[MODEL] = file.serialize(file.Model(compiled.settings, classes, compiled.graph, weights))
    folder = runs.write_at_once(settings, "imported", contents)
    return Imported(compiled, [folder / name for name in contents])


def _network(
    operators: list[Operator], heads: list[Head], multibox: Operator, settings: Settings, name: str
) -> tuple[dict[str, Any], dict[str, tuple[str, float]]]:
    """The network file's content, and for each of our parameters its name in the checkpoint and a factor."""
    backbone, extras, names = layers.tables(operators, [head.source for head in heads])
    network: dict[str, Any] = {"name": name, "data_shape": list(settings.size), "backbone": backbone, "extras": extras}
    outline = typed(NetworkFile, network | {"taps": {names[head.source]: {"sizes": [1]} for head in heads}}, "network")
    graph = compile_network(replace(settings, network=outline), check=False).graph
    if len(graph.levels) < len(heads):
        raise Unsupported(heads[-1].offsets, "a layer that another head reads too")

    taps: dict[str, dict[str, Any]] = {}
    theirs: dict[str, tuple[str, float]] = {}
    taken: set[str] = set()
    for head in heads:
        source = names[head.source]
        stated, found, _ = head.offsets.name.partition("_loc_pred")
        prefix = layers.unique(stated if found else source, taken)
        taps[source] = {} if prefix == source else {"name": prefix}
        taps[source] |= head.tap(graph[source].shape[1:], settings.size) | head.layers()
        names |= {head.offsets: f"{prefix}_loc_pred_conv", head.logits: f"{prefix}_cls_pred_conv"}
        names |= {head.intermediate: f"{prefix}_inter_conv"} if head.intermediate else {}
        theirs |= {f"{prefix}_scale": (head.scale.name, head.factor)} if head.scale else {}
    if (variance := multibox.numbers("variances", *Grid.variance)) != Grid.variance:
        network["tap_defaults"] = {"variance": list(variance)}
    for operator, ours in names.items():
        theirs |= {key: (value, 1.0) for key, value in layers.parameter_names(operator, ours).items()}
    return network | {"taps": taps}, theirs


def _detect(multibox: Operator, settings: Settings, request: Request) -> Detect:
    if multibox.op != "MultiBoxDetection":
        return settings.detect
    stated: dict[str, Any] = {
        "confidence_threshold": multibox.number("threshold", 0.01),
        "nms_threshold": multibox.number("nms_threshold", 0.5),
        "top_k": int(multibox.number("nms_topk", -1)),
        "force_suppress": multibox.flag("force_suppress"),
        "clip": multibox.flag("clip", True),
    }
    not_overridden = {key: value for key, value in stated.items() if f"detect.{key}" not in request.given}
    return typed(Detect, vars(settings.detect) | not_overridden, "detect")


def _weights(path: Path, graph: Graph, their_names: dict[str, tuple[str, float]]) -> Weights:
    arrays, weights = params.read(path), {}
    for name, parameter in graph.parameters().items():
        theirs, factor = their_names[name]
        if theirs in arrays:
            array = arrays[theirs] * np.float32(factor)
            shared = parameter.kind is Kind.SCALE and array.size in (1, parameter.shape[1])
            weights[name] = np.broadcast_to(array.reshape(1, -1, 1, 1), parameter.shape).copy() if shared else array
    return file.check_weights(weights, graph, path)


@contextmanager
def _blame(path: Path) -> Iterator[None]:
    try:
        yield
    except Unsupported as error:
        raise SsdcError("unsupported", str(error), path, help="docs/network.md lists the ops that ssdc has") from None
    except SsdcError as error:
        if error.where != str(path):
            error.note, error.where = f"in {error.where}", str(path)
            error.help = "check --data-shape, and that this is the whole symbol"
        raise
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, StopIteration):
        raise SsdcError(
            "syntax", "the file is not a whole MXNet SSD symbol", path, help="pass NAME-symbol.json"
        ) from None
