"""From an image to what the network is run on: one input for the whole image, or one for each tile."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from os import PathLike
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from ssdc.boxes.tiles import Tile, lay_tiles
from ssdc.config.settings import Settings
from ssdc.data import images
from ssdc.data.augment.transform import Decode, Transform
from ssdc.data.augment.view import View
from ssdc.data.records import Picture, Record
from ssdc.diagnostics import SsdcError
from ssdc.size import Size

USUAL_OVERLAP = 0.3  # for a model that does not know how large its objects are


class MeasuredImage(NamedTuple):
    """An image that has been measured, and can be decoded at the size that is needed."""

    decode: Decode
    size: Size

    @classmethod
    def of(cls, image: str | PathLike[str] | np.ndarray) -> Self:
        if not isinstance(image, np.ndarray):
            picture = Picture(Path(image))
            return cls(partial(images.decode, picture), images.measure(picture))
        if image.dtype != np.uint8 or image.shape[2:] != (3,) or not image.size:
            message = f"expected height x width x 3 RGB bytes, found {image.dtype} of shape {image.shape}"
            raise SsdcError("bad-image", message, help="convert the array, or pass the file's path")
        return cls(partial(images.reduce, image), Size(*image.shape[:2]))

    @classmethod
    def of_record(cls, record: Record, decode: Callable[[Picture, int], np.ndarray] = images.decode) -> Self:
        return cls(partial(decode, record.picture), record.shape)


class Cutting(NamedTuple):
    """One input that is yet to be made."""

    make: Callable[[], tuple[np.ndarray, View]]
    tile: Tile | None
    is_last: bool  # of its image


class Cutter:
    def __init__(self, settings: Settings) -> None:
        self.transform, detect = Transform(settings), settings.detect
        self._tile_size = Size(*detect.tile_size) if detect.tile_size else settings.size
        self._overlap = USUAL_OVERLAP if detect.tile_overlap is None else detect.tile_overlap

    def count_inputs(self, size: Size, in_tiles: bool) -> int:
        return sum(1 for _ in lay_tiles(size, self._tile_size, self._overlap)) if in_tiles else 1

    def cut(self, image: MeasuredImage, in_tiles: bool) -> Iterator[Cutting]:
        if not in_tiles:
            yield Cutting(partial(self.transform.for_testing, *image), None, is_last=True)
            return
        tiles = list(lay_tiles(image.size, self._tile_size, self._overlap))
        decode = _decode_once(image, self.transform.view_of(image.size, tiles[0].window).reduction)
        for tile in tiles:
            yield Cutting(partial(self.transform.for_testing, decode, image.size, tile.window), tile, tile is tiles[-1])


def _decode_once(image: MeasuredImage, finest: int) -> Decode:
    """Decode the image now, and reduce it further for the larger tiles."""
    pixels = image.decode(finest)
    return cache(lambda reduction: images.reduce(pixels, max(1, reduction // finest)))
