"""What a Caffe network takes: its size, its channels, and what is done to the pixels first."""

import re
from typing import Any

import numpy as np

from ssdc.config.settings import Settings
from ssdc.importers.caffe.prototxt import Blob
from ssdc.importers.caffe.schema import Message, choice, tidy
from ssdc.importers.foreign import Layer, make_image, make_layer, missing_size_error
from ssdc.ir.ops import Conv

LUMA = {"R": 0.299, "G": 0.587, "B": 0.114}  # as OpenCV reads an image in grey
UNSTATED_MEAN = (
    "The files do not say how pixels are prepared, so this model takes BGR less (104, 117, 123), as Caffe SSD does. "
    "If yours differs, import it with input.mean and input.std"
)
# MobileNet-SSD and the networks that descend from it keep this name, and scale their pixels to run from -1 to 1.
MOBILENET_SSD = re.compile(r"mobilenet.*ssd", re.I)
AS_MOBILENET_SSD = (
    "The files do not say how pixels are prepared, so this model takes BGR from -1 to 1, as MobileNet-SSD does. "
    "If yours differs, import it with input.mean and input.std"
)
MEAN_IN_A_FILE = (
    "The network subtracts a mean_file, which ssdc does not read, so this model takes BGR less (104, 117, 123). "
    "Import it with that file's average colour, as in input.mean=[104/255,117/255,123/255]"
)


def make_input(data: Blob, asked: Settings, has_weights: bool) -> tuple[Layer, list[int]]:
    """The layer that stands for a data layer's images, and their size."""
    channels, *size = _read_shape(data)
    if not asked.data_shape and min(size) < 1:
        raise missing_size_error(f"`{data.name}` does not say what size the network takes")
    size = list(asked.data_shape or size)
    image = make_image(size)
    if channels == 3:
        return image, size
    if channels != 1:
        raise data.refuse(f"{channels} channels")
    # Our images always have three channels, so a first layer mixes them.
    luma = {"weight": np.array([LUMA[colour] for colour in asked.input.order])}
    fields = {"filters": 1, "kernel": 1, "bias": False}
    return make_layer("grey", Conv, fields, [image], luma if has_weights else None), size


def read_preparation(name: str, data: Blob, others: list[Message]) -> tuple[dict[str, Any], dict[str, str]]:
    """The settings for the pixels, and what is left to a guess.

    A deploy file has no data layer. But its output layer may repeat the transform, and a caffemodel that training
    wrote still has the data layer's.
    """
    transforms = [layer.transform_param for layer in (data.layer, *others) if layer.HasField("transform_param")]
    if not transforms and MOBILENET_SSD.search(name):
        guessed = {"input.mean": 0.5, "input.std": 0.5}
        return guessed, dict.fromkeys(guessed, AS_MOBILENET_SSD)
    if not transforms:
        return {}, {"input.mean": UNSTATED_MEAN}
    transform = transforms[0]
    settings: dict[str, Any] = {"input.std": f"{tidy(1 / transform.scale) if transform.scale else 0}/255"}
    if choice(data.layer.transform_param.resize_param, "resize_mode") == "FIT_LARGE_SIZE_AND_PAD":
        settings["augment.resize.resize_mode"] = "FIT_LARGE_SIZE_AND_PAD"
    if transform.mean_file:
        return settings, {"input.mean": MEAN_IN_A_FILE}
    return settings | {"input.mean": [f"{tidy(value)}/255" for value in transform.mean_value or [0]]}, {}


def _read_shape(data: Blob) -> list[int]:
    """Channels, height and width. A side that is not stated is 0."""
    if data.type == "Input":
        shapes = data.layer.input_param.shape
        dims = list(shapes[min(data.index, len(shapes) - 1)].dim) if shapes else []
        if len(dims) not in (0, 4):
            raise data.refuse(f"{len(dims)} axes")
        return dims[1:] or [3, 0, 0]
    if data.index:
        raise data.refuse("a label that the network reads")
    transform = data.layer.transform_param
    height = transform.crop_h or transform.crop_size or transform.resize_param.height
    width = transform.crop_w or transform.crop_size or transform.resize_param.width
    return [1 if transform.force_gray else 3, height, width]
