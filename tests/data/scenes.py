"""Datasets of clips: frames that share a scene and differ a little."""

import cv2
import numpy as np
from helpers import voc_xml, write_tree

from ssdc.data import images

SIDE = 96


def scene(number):
    coarse = np.random.default_rng(number).integers(0, 200, (8, 8, 3), np.uint8)
    return cv2.resize(coarse, (SIDE, SIDE), interpolation=cv2.INTER_CUBIC)


def frame(background, name, corner, kind="nut", side=12):
    """An image with a small white square, and its label file."""
    pixels = cv2.add(background, np.random.default_rng(list(name.encode())).integers(0, 8, background.shape, np.uint8))
    x, y = corner
    pixels[y : y + side, x : x + side] = 255
    return {
        f"{name}.jpg": images.encode(pixels, ".jpg"),
        f"{name}.xml": voc_xml((kind, x, y, x + side, y + side), size=(SIDE, SIDE)),
    }


def write_clips(root, lengths, first=0, kind="nut"):
    """Files named CLIP-FRAME, from a camera that pans."""
    for clip, length in enumerate(lengths, first):
        for step in range(length):
            write_tree(root, frame(np.roll(scene(clip), step, axis=1), f"{clip}-{step}", (10 + step, 40), kind))
    return root


def stems(records):
    return {record.picture.path.stem for record in records}


def clips_of(records):
    return {stem.partition("-")[0] for stem in stems(records)}
