"""Run an ONNX model on OpenVINO or ONNX Runtime, with their telemetry off."""

import importlib.util
import os
import sys
import threading
from functools import lru_cache
from typing import Any

import numpy as np

from ssdc import host
from ssdc.backends.protocol import Predictor, planes
from ssdc.diagnostics import SsdcError
from ssdc.ir.graph import INPUT

FATAL_ONLY = 4


def onnxruntime() -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    is_the_callers = "onnxruntime" in sys.modules
    library = host.require("onnxruntime", "onnx")
    library.disable_telemetry_events()
    if not is_the_callers:
        library.set_default_logger_severity(FATAL_ONLY)
    return library


def openvino() -> Any:
    # OpenVINO reports its own import, unless this package seems to be missing.
    sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
    return host.require("openvino", "openvino")


def on_onnxruntime(model: bytes, threads: int) -> Predictor:
    library = onnxruntime()
    options = library.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = FATAL_ONLY
    session = library.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    return lambda images: session.run(None, {INPUT: planes(images)})


def on_openvino(model: bytes, threads: int, precision: str = "f32") -> Predictor:
    core = openvino().Core()
    network = core.read_model(model)
    # Left to itself it would compute in bfloat16 where it can, and give other answers.
    options = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": precision}

    @lru_cache(maxsize=2)
    def request_for(shape: tuple[int, ...]) -> Any:
        fixed = network.clone()
        fixed.reshape(list(shape))
        return core.compile_model(fixed, "CPU", options).create_infer_request()

    # A request holds one batch's input and output. It uses all the threads, so callers lose little by taking turns.
    turn = threading.Lock()

    def predict(images: np.ndarray) -> list[np.ndarray]:
        batch = planes(images)
        with turn:
            return list(request_for(batch.shape).infer(batch, share_inputs=True).to_tuple())

    return predict


RUNTIMES = {"openvino": on_openvino, "onnxruntime": on_onnxruntime}  # the faster first


def choose_runtime(asked: str | None) -> str:
    if asked and asked not in RUNTIMES:
        message = f"{asked} does not run .onnx files"
        raise SsdcError("backend", message, "backend", help="use backend=openvino or backend=onnxruntime")
    return asked or next((name for name in RUNTIMES if importlib.util.find_spec(name)), "onnxruntime")
