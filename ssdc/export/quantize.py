"""Quantize to int8 with ONNX Runtime, and keep in float the layers that cannot take it."""

import logging
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from ssdc import progress
from ssdc.backends.onnx.runtime import onnxruntime
from ssdc.backends.protocol import planes
from ssdc.boxes.geometry import TINY
from ssdc.config.settings import Settings
from ssdc.data.records import Dataset, Record
from ssdc.diagnostics import SsdcError
from ssdc.evaluate.job import evaluate, renumber_classes
from ssdc.ir.graph import INPUT
from ssdc.model.file import Model
from ssdc.model.inputs import Cutter, MeasuredImage
from ssdc.model.opening import onnx_detector

MOST_LOST = 0.01
CALIBRATION_IMAGES = 100
MOST_SCORED = 500
SHARES_IN_FLOAT = (1 / 16, 1 / 8, 1 / 4, 1 / 2, 3 / 4)
KEEP_INT8 = ("Add", "Relu", "Clip", "MaxPool")  # what runtimes can do between two layers without going back to float


class Feed:
    """The reader that the quantizer asks for."""

    def __init__(self, images: list[np.ndarray]) -> None:
        self._images = iter(images)

    def __iter__(self) -> Iterator[dict[str, np.ndarray]]:
        return ({INPUT: planes(image[None])} for image in self._images)

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(iter(self), None)


def quantize(proto: onnx.ModelProto, model: Model, dataset: Dataset) -> tuple[onnx.ModelProto, float, float, list[str]]:
    """The int8 network, the mAP before and after, and the layers left in float."""
    settings = model.settings
    images = _draw_inputs(dataset.splits["train"].records, settings)
    scored = dataset.splits.get("val", dataset.splits["train"])
    scored = replace(scored, records=scored.records[:: 1 + len(scored.records) // (MOST_SCORED + 1)])
    dataset = renumber_classes(replace(dataset, splits={"val": scored}), model.classes)

    def mean_ap(network: onnx.ModelProto) -> float:
        return evaluate(onnx_detector(network.SerializeToString(), True, settings, model.classes), dataset).map

    before = mean_ap(proto)
    with tempfile.TemporaryDirectory() as scratch:
        quantizer = Quantizer(proto, images, Path(scratch))
        for kept in quantizer.attempts():
            network = quantizer.run(kept)
            if before - (after := mean_ap(network)) <= MOST_LOST:
                return network, before, after, kept
    message = f"int8 takes the mAP from {before:.3f} to {after:.3f}, even with most layers left in float"
    raise SsdcError("int8", message, "--int8", help="export without --int8")


def _draw_inputs(records: list[Record], settings: Settings) -> list[np.ndarray]:
    """What the network sees in use: whole images, or a few tiles of each."""
    rng, cutter, inputs = np.random.default_rng(0), Cutter(settings), []
    chosen = rng.permutation(len(records))[:CALIBRATION_IMAGES]
    for index in chosen:
        cuttings = list(cutter.cut(MeasuredImage.of_record(records[index]), bool(settings.detect.tiles)))
        places = rng.permutation(len(cuttings))[: CALIBRATION_IMAGES // len(chosen)]
        inputs += [cuttings[place].make()[0] for place in places]
    return inputs


class Quantizer:
    def __init__(self, proto: onnx.ModelProto, images: list[np.ndarray], scratch: Path) -> None:
        onnxruntime()
        self._proto, self._images, self._scratch = proto, images, scratch
        self._float, self._int8 = scratch / "float.onnx", scratch / "int8.onnx"
        onnx.save(proto, self._float)

    def attempts(self) -> Iterator[list[str]]:
        """Ever more layers to leave in float, the noisiest first."""
        yield []
        ranked = self._by_noise()
        for size in dict.fromkeys(max(1, round(share * len(ranked))) for share in SHARES_IN_FLOAT):
            yield ranked[:size]

    def run(self, kept: list[str]) -> onnx.ModelProto:
        from onnxruntime import quantization

        with progress.task("Quantizing", None), _quiet():
            quantization.quantize_static(
                self._float,
                self._int8,
                Feed(self._images),
                op_types_to_quantize=["Conv", "Add", "MaxPool"],
                nodes_to_exclude=self._find_float_layers(kept),
                per_channel=True,
                reduce_range=True,  # 7-bit weights cannot saturate the 16-bit sums of processors without VNNI
                activation_type=quantization.QuantType.QUInt8,
                weight_type=quantization.QuantType.QInt8,
                # A result is rounded only where a layer in int8 reads it. Before an activation or a norm it spans
                # too wide a range, and the predictors' results need all their digits.
                extra_options={
                    "OpTypesToExcludeOutputQuantization": ["Conv", "Add"],
                    "ForceQuantizeNoInputCheck": True,
                },
            )
        network = onnx.load(self._int8)
        _pool_exact_values(network.graph)
        standard = [entry for entry in network.opset_import if not entry.domain]
        del network.opset_import[:]
        network.opset_import.extend(standard)
        return network

    def _find_float_layers(self, kept: list[str]) -> list[str]:
        """A sum or pool that leads to no convolution in int8, as in a transformer, gains nothing from being rounded."""
        rounded, in_float = set[str](), []
        for node in reversed(self._proto.graph.node):
            is_read_in_int8 = not rounded.isdisjoint(node.output)
            if (node.op_type == "Conv" and node.name not in kept) or (node.op_type in KEEP_INT8 and is_read_in_int8):
                rounded.update(node.input)
            else:
                in_float.append(node.name)
        return in_float

    def _by_noise(self) -> list[str]:
        from onnxruntime.quantization import qdq_loss_debug as debug

        watched = self._scratch / "watched.onnx"
        with _quiet():
            debug.modify_model_output_intermediate_tensors(self._int8, watched)
            activations: Any = debug.collect_activations(str(watched), Feed(self._images[:3]))
        inputs = debug.create_activation_matching(activations)
        weights = {tensor.name: tensor for tensor in self._proto.graph.initializer}
        noise = {}
        for node in self._proto.graph.node:
            if node.op_type == "Conv" and node.input[0] in inputs:
                weight = numpy_helper.to_array(weights[node.input[1]])
                groups = helper.get_node_attr_value(node, "group")
                gains = np.square(weight).sum(axis=(2, 3)).reshape(groups, -1, weight.shape[1])
                noise[node.name] = _estimate_noise(gains, **inputs[node.input[0]])
        return sorted(noise, key=noise.__getitem__, reverse=True)


def _pool_exact_values(graph: onnx.GraphProto) -> None:
    """An average pool gets a rounded map if a convolution reads the same one. On an image that is many times slower."""
    exact: dict[str, str] = {}
    for node in graph.node:
        if node.op_type in ("QuantizeLinear", "DequantizeLinear"):
            exact[node.output[0]] = exact.get(node.input[0], node.input[0])
        elif node.op_type == "AveragePool":
            node.input[0] = exact.get(node.input[0], node.input[0])


def _estimate_noise(gains: np.ndarray, pre_qdq: list[np.ndarray], post_qdq: list[np.ndarray]) -> float:
    """The power that rounding its input adds to a convolution's result, over the result's own, for its mean filter.

    `gains` is the power of the weights, as group x filter x channel. It goes channel by channel, since one large
    channel takes the whole range and yet is itself rounded well.
    """
    groups, _, channels = gains.shape
    exact, rounded = (np.reshape(maps, (len(maps), groups, 1, channels, -1)) for maps in (pre_qdq, post_qdq))

    def pass_on(maps: np.ndarray) -> np.ndarray:
        return (gains * maps.var(axis=(0, 4))).sum(axis=2)

    return float(np.mean(pass_on(rounded - exact) / (pass_on(exact) + TINY)))


@contextmanager
def _quiet() -> Iterator[None]:
    """The quantizer logs advice through the root logger, and would configure that logger in passing."""
    root, sink = logging.getLogger(), logging.NullHandler()
    root.addHandler(sink)
    try:
        yield
    finally:
        root.removeHandler(sink)
