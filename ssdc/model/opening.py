"""Open a model file of either kind, with the user's overrides laid on the settings that it holds."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from ssdc import files, host
from ssdc.backends.choose import choose
from ssdc.backends.onnx.runtime import RUNTIMES, choose_runtime
from ssdc.boxes.objects import Found
from ssdc.coder import Coder
from ssdc.config import limits
from ssdc.config.load import Request
from ssdc.config.settings import AROUND_THE_NETWORK, Detect, Settings
from ssdc.diagnostics import SsdcError, first_line
from ssdc.model import file
from ssdc.model.choosing import with_chosen_classes
from ssdc.model.detector import Detector, make_decoded_finish, make_finish
from ssdc.model.file import Model
from ssdc.model.overriding import apply_overrides, past_for
from ssdc.passes.pipeline import compile_network


def open_model(path: Path, request: Request) -> Model:
    if path.suffix.lower() == ".onnx":
        message = "this needs the trained model, not an export"
        raise SsdcError("not-a-model", message, path, help="pass the .safetensors file")
    model = file.load(path)
    settings = apply_overrides(model.settings, request)
    return replace(model, settings=settings, past=past_for(model.past, settings, request))


def open_detector(path: Path, request: Request) -> Detector:
    return with_chosen_classes(_open_detector(path, request))


def _open_detector(path: Path, request: Request) -> Detector:
    if path.suffix.lower() != ".onnx":
        model = open_model(path, request)
        return Detector.of(model, choose(model.settings))
    onnx, content = host.require("onnx", "onnx"), files.read_bytes(path, limits.WEIGHTS_MB)
    try:
        proto = onnx.load_from_string(content)
        tensors = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in proto.graph.initializer}
    except Exception as error:  # protobuf's
        raise file.damage_error(path, first_line(error)) from None
    metadata = {entry.key: entry.value for entry in proto.metadata_props}
    own, classes, category_ids, past = file.read_description(metadata, path)
    file.check_finite(tensors, path)
    settings, raw = apply_overrides(own, request), len(proto.graph.output) > 1
    if not raw and not _can_stand_in(own.detect, settings.detect):
        remedy = "give these keys to `ssdc export`, or export with --no-nms"
        raise SsdcError("conflict", "this file has its `detect` settings built in", path, help=remedy)
    if settings.on_gpu:
        remedy = "use device=cpu, or the .safetensors file"
        raise SsdcError("no-gpu", "ssdc runs .onnx files on the CPU", "device", help=remedy)
    try:
        detector = onnx_detector(content, raw, settings, classes)
    except SsdcError:
        raise
    except Exception as error:  # each runtime has exceptions of its own
        raise file.damage_error(path, first_line(error)) from None
    if proto.graph.output[0].name == "boxes":  # exported with --no-nms
        detector = replace(detector, finish=make_decoded_finish(settings))
    return replace(detector, category_ids=category_ids, past=past_for(past, settings, request))


def onnx_detector(content: bytes, raw: bool, settings: Settings, classes: list[str]) -> Detector:
    runtime = choose_runtime(settings.backend)
    predict = RUNTIMES[runtime](content, host.thread_count(settings.threads))
    if not raw:
        return Detector(settings, classes, runtime, predict, _read_rows)
    coder = Coder.of(compile_network(settings, check=False).graph, settings.loss)
    return Detector(settings, classes, runtime, predict, make_finish(coder, settings))


def _can_stand_in(built_in: Detect, asked: Detect) -> bool:
    free = {key: getattr(built_in, key) for key in ("confidence_threshold", *AROUND_THE_NETWORK)}
    return asked.confidence_threshold >= built_in.confidence_threshold and replace(asked, **free) == built_in


def _read_rows(outputs: list[np.ndarray], threshold: float) -> tuple[Found, bool]:
    (table,) = outputs
    rows = table[(table[:, 0] >= 0) & (table[:, 1] > threshold)]
    return Found(rows[:, 2:], rows[:, 0].astype(int), rows[:, 1]), len(rows) == len(table)
