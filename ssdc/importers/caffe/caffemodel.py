"""Read the arrays of a caffemodel."""

from collections import defaultdict
from pathlib import Path

import numpy as np
from google.protobuf.message import DecodeError

from ssdc import files
from ssdc.config import limits
from ssdc.diagnostics import SsdcError, count
from ssdc.importers.caffe import schema
from ssdc.importers.caffe.schema import Message
from ssdc.importers.foreign import WrongWeights
from ssdc.ir.graph import Weights

RAW_TYPES = {0: "<f8", 1: "<f4", 2: "<f2"}  # NVIDIA's Caffe, and OpenCV's files of half precision


class Caffemodel:
    def __init__(self, path: Path) -> None:
        self._path = path
        net = schema.new_message(schema.CAFFEMODEL)
        try:
            net.ParseFromString(files.read_bytes(path, limits.WEIGHTS_MB))
        except DecodeError:
            raise self._damage_error() from None
        if not 0 < len(net.layer) <= 2 * limits.LAYERS:  # Caffe adds a layer for each blob that several read
            raise self._damage_error()
        self.layers: list[Message] = list(net.layer)
        self._untaken: dict[str, list[Message]] = defaultdict(list)
        for layer in self.layers:
            if layer.blobs:
                self._untaken[layer.name.decode(errors="replace")].append(layer)

    @property
    def untaken(self) -> list[str]:
        """The layers whose arrays nothing has asked for."""
        return [name for name, layers in self._untaken.items() if layers]

    def take(self, name: str, words: list[str]) -> Weights:
        """A layer's arrays under these words. Layers of one name are taken in turn."""
        if not self._untaken.get(name):
            raise WrongWeights(f"there are none for `{name}`")
        blobs = self._untaken[name].pop(0).blobs
        if len(blobs) != len(words):
            raise WrongWeights(f"`{name}` has {count(len(blobs), 'array')}, and needs {len(words)}: {', '.join(words)}")
        return {word: self._decode(blob) for word, blob in zip(words, blobs, strict=True)}

    def _decode(self, blob: Message) -> np.ndarray:
        legacy_shape = [blob.num, blob.channels, blob.height, blob.width]
        shape = legacy_shape if any(legacy_shape) else list(blob.shape.dim)
        try:
            if blob.raw_data:
                numbers = np.frombuffer(blob.raw_data, RAW_TYPES[blob.raw_data_type])
            elif blob.double_data:
                numbers = np.frombuffer(b"".join(blob.double_data), "<f8")
            else:
                numbers = np.frombuffer(b"".join(blob.data), "<f4")
            return numbers.reshape(shape).astype(np.float32, copy=False)
        except KeyError, ValueError:
            raise self._damage_error() from None

    def _damage_error(self) -> SsdcError:
        message = "the file is cut off, damaged or not the caffemodel of an SSD"
        return SsdcError("bad-model", message, self._path, help="copy it again")
