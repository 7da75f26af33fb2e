"""Run the frozen start of a network only once for each input that it meets."""

import hashlib
import importlib.util
import shutil
import tempfile
import weakref
from collections.abc import Collection

import numpy as np

from ssdc import files, host
from ssdc.backends.choose import Chosen
from ssdc.backends.onnx.runtime import RUNTIMES, choose_runtime, on_openvino
from ssdc.backends.protocol import Predictor, Stem
from ssdc.config.settings import Settings
from ssdc.ir.graph import Graph, Weights
from ssdc.passes.structure import frozen_start
from ssdc.size import Size

LARGEST_HALF = float(np.finfo(np.float16).max)


class FeatureCache:
    """Features are found by the pixels that they came from, and last as long as one run, so they cannot go stale.

    They lie in a file with no name, which the system keeps in memory while it has room and removes when the run ends.
    What fits is kept, and nothing is evicted.
    """

    def __init__(self, settings: Settings, chosen: Chosen) -> None:
        self._settings, self._chosen = settings, chosen
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        free = shutil.disk_usage(tempfile.gettempdir()).free
        self._room, self._end = min(settings.train.features_mb * files.MEGABYTE, free // 2), 0
        self._stems: dict[Size, Stem] = {}
        self.computed_macs = 0

    def stem_of(self, graph: Graph, weights: Weights, changing: Collection[str]) -> Stem:
        """The part of the graph that does not depend on the `changing` weights. A run has one for each input size."""
        if graph.size not in self._stems:
            frozen = frozen_start(graph, changing)
            self._stems[graph.size] = Stem(frozen.outputs, self._remember(frozen, weights))
        return self._stems[graph.size]

    def _remember(self, graph: Graph, weights: Weights) -> Predictor:
        compute, macs, places = self._make_predictor(graph, weights), graph.macs(), dict[bytes, int]()
        layout = np.dtype([(name, np.float16, graph[name].shape) for name in graph.outputs])

        def fill(features: np.ndarray, image: np.ndarray) -> None:
            key = hashlib.sha256(np.ascontiguousarray(image).data).digest()
            if key in places:
                self._file.seek(places[key])
                self._file.readinto(features.view(np.uint8).data)
                return
            for name, maps in zip(graph.outputs, compute(image[None]), strict=True):
                features[name] = maps.clip(-LARGEST_HALF, LARGEST_HALF)
            self.computed_macs += macs
            if self._end + layout.itemsize <= self._room:
                places[key] = self._file.seek(self._end)
                self._end += self._file.write(features.tobytes())

        def predict(images: np.ndarray) -> list[np.ndarray]:
            batch = np.empty(len(images), layout)
            for index, image in enumerate(images):
                fill(batch[index : index + 1], image)
            return [batch[name] for name in graph.outputs]

        return predict

    def _make_predictor(self, graph: Graph, weights: Weights) -> Predictor:
        """The ONNX runtimes are quicker than either backend, and OpenVINO more so in bfloat16."""
        runtime = choose_runtime(None)
        if not (importlib.util.find_spec(runtime) and importlib.util.find_spec("onnx")):
            return self._chosen.backend.predictor(graph, weights, self._chosen.devices[0])
        from ssdc.backends.onnx.writer import OnnxWriter

        model = OnnxWriter(graph, weights).model().SerializeToString()
        threads = host.thread_count(self._settings.threads)
        if runtime == "openvino" and host.has_bfloat16() and self._settings.train.precision != "float32":
            return on_openvino(model, threads, "bf16")
        return RUNTIMES[runtime](model, threads)
