"""The model file: weights in safetensors, and in its metadata all that is needed to use them."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors
import safetensors.numpy

from ssdc import __version__, files
from ssdc.config.load import to_stored
from ssdc.config.schema import convert, typed
from ssdc.config.settings import Settings
from ssdc.data.seen import NOTHING, Past, Seen, SplitByName
from ssdc.diagnostics import SsdcError, first_line
from ssdc.ir.graph import Graph, Weights
from ssdc.passes.pipeline import compile_network

FORMAT_VERSION = 2
READABLE_VERSIONS = ("1", "2")
OPTIMIZER = "optimizer/"
OWN_KEYS = ("network", "data_shape", "input")  # kept apart from the other settings, for readers without ssdc
CategoryIds = dict[str, int | str]  # COCO's id for each class name; empty for data in other formats


@dataclass(frozen=True)
class Model:
    settings: Settings
    classes: list[str]
    graph: Graph
    weights: Weights
    category_ids: CategoryIds | None = None  # None where the file does not record them
    past: Past = NOTHING  # the images that it was trained and validated on


class Description(NamedTuple):
    settings: Settings
    classes: list[str]
    category_ids: CategoryIds | None
    past: Past


@dataclass(frozen=True)
class Progress:
    """What resuming needs besides the model."""

    history: list[dict[str, float]] = field(default_factory=list)
    optimizer_state: Weights = field(default_factory=dict)


def describe(model: Model) -> dict[str, str]:
    values, classes = to_stored(model.settings), model.classes
    entries = {"format_version": FORMAT_VERSION, "classes": classes, **{key: values.pop(key) for key in OWN_KEYS}}
    entries["settings"] = values
    if model.category_ids is not None:
        entries["category_ids"] = model.category_ids
    if isinstance(model.past, Seen):
        entries["images"] = model.past.to_json()
    return {"ssdc_version": __version__} | {key: json.dumps(value) for key, value in entries.items()}


def read_description(metadata: Mapping[str, str], path: Path) -> Description:
    if "format_version" not in metadata:
        raise SsdcError(
            "not-a-model",
            "the file holds weights, but does not describe an ssdc model",
            path,
            help="use a best.safetensors from `ssdc train`; backbone weights go in network.pretrained.source",
        )
    if metadata["format_version"] not in READABLE_VERSIONS:
        version = metadata["format_version"]
        message = f"the file has format version {version}, and this ssdc reads up to {FORMAT_VERSION}"
        raise SsdcError("newer-model", message, path, help="upgrade ssdc")
    with blame(path):
        values = json.loads(metadata["settings"]) | {key: json.loads(metadata[key]) for key in OWN_KEYS}
        settings = typed(Settings, values, "")
        classes = list(convert(tuple[str, ...], json.loads(metadata["classes"]), "classes"))
        if len(classes) != settings.num_classes:
            raise ValueError(f"it names {len(classes)} classes and predicts {settings.num_classes}")
        category_ids = dict(json.loads(metadata["category_ids"])) if "category_ids" in metadata else None
        seen = Seen.from_json(json.loads(metadata["images"])) if "images" in metadata else None
        return Description(settings, classes, category_ids, seen or SplitByName(settings.dataset, settings.seed))


def save(model: Model, path: Path, progress: Progress | None = None) -> None:
    files.write(path, serialize(model, progress))


def serialize(model: Model, progress: Progress | None = None) -> bytes:
    tensors, metadata = dict(model.weights), describe(model)
    if progress:
        tensors |= {OPTIMIZER + name: value for name, value in progress.optimizer_state.items()}
        metadata["history"] = json.dumps(progress.history)
    return safetensors.numpy.save(tensors, metadata)


def load(path: Path) -> Model:
    with open_tensors(path) as file:
        settings, classes, category_ids, past = read_description(file.metadata() or {}, path)
        with blame(path):
            graph = compile_network(settings, check=False).graph
        names = set(file.keys())
        weights = {name: file.get_tensor(name) for name in graph.parameters() if name in names}
    return Model(settings, classes, graph, check_weights(weights, graph, path), category_ids, past)


def load_past(path: Path) -> Past:
    with open_tensors(path) as file:
        return read_description(file.metadata() or {}, path).past


def load_progress(path: Path) -> Progress:
    with open_tensors(path) as file, blame(path):
        names = [name for name in list(file.keys()) if name.startswith(OPTIMIZER)]
        state = {name.removeprefix(OPTIMIZER): file.get_tensor(name) for name in names}
        history = json.loads(file.metadata()["history"])
    check_finite(state, path)
    return Progress(history, state)


def check_weights(weights: Weights, graph: Graph, path: Path) -> Weights:
    """The weights that the graph needs, each present, of the right shape and fit to compute with."""
    for name, parameter in graph.parameters().items():
        if name not in weights or weights[name].shape != parameter.shape:
            found = f"has shape {weights[name].shape}" if name in weights else "is missing"
            message = f"the weights do not fit the network: `{name}` {found}, where {parameter.shape} is needed"
            raise SsdcError("weights-mismatch", message, path, help="use the weights that were saved with this network")
        if name.endswith("_moving_var") and (weights[name] < 0).any():
            raise _unusable_error(path, f"`{name}` holds a negative variance")
    with np.errstate(over="ignore"):
        needed = {name: weights[name].astype("float32", copy=False) for name in graph.parameters()}
    check_finite(needed, path)
    return needed


def check_finite(tensors: Weights, path: Path) -> None:
    for name, tensor in tensors.items():
        if not np.isfinite(tensor).all():
            raise _unusable_error(path, f"`{name}` holds NaN or infinity")


def _unusable_error(path: Path, reason: str) -> SsdcError:
    remedy = "use an earlier checkpoint, or train again with a lower learning rate"
    return SsdcError("bad-model", f"the weights cannot be used: {reason}", path, help=remedy)


@contextmanager
def open_tensors(path: Path) -> Iterator[Any]:
    if not path.is_file():
        remedy = f"use {path / 'best.safetensors'}" if (path / "best.safetensors").is_file() else "check the path"
        raise SsdcError("missing-file", "there is no such model file", path, help=remedy)
    try:
        with safetensors.safe_open(path, "numpy") as file:
            yield file
    except (safetensors.SafetensorError, TypeError) as error:
        raise damage_error(path, first_line(error)) from None


@contextmanager
def blame(path: Path) -> Iterator[None]:
    """Whatever is wrong inside a file is reported against the file, not against a key that nobody typed."""
    try:
        yield
    except SsdcError as error:
        raise damage_error(path, f"{error.message} ({error.where})") from None
    except (KeyError, ValueError, TypeError, RecursionError) as error:
        raise damage_error(path, f"its description is broken: {first_line(error)}") from None


def damage_error(path: Path, reason: str) -> SsdcError:
    return SsdcError(
        "bad-model", "the file is cut off, damaged or not a model", path, note=reason, help="copy or write it again"
    )
