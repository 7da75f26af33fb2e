"""Caffe's noise steps, in its order."""

from collections.abc import Callable

import cv2
import numpy as np

from ssdc.config.augment import Noise


def add_noise(pixels: np.ndarray, settings: Noise, rng: np.random.Generator) -> np.ndarray:
    if rng.random() >= settings.prob:
        return pixels
    if settings.decolorize:
        pixels = cv2.cvtColor(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
    if settings.gauss_blur:
        pixels = cv2.GaussianBlur(pixels, (7, 7), 1.5)
    if settings.hist_eq:
        pixels = _on_luma(pixels, cv2.equalizeHist)
    if settings.clahe:
        pixels = _on_luma(pixels, cv2.createCLAHE(4, (8, 8)).apply)
    if settings.jpeg > 0:
        _, encoded = cv2.imencode(".jpg", pixels[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, settings.jpeg])
        pixels = np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR_RGB))
    if settings.erode:
        pixels = cv2.erode(pixels, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3)))
    if settings.posterize:
        pixels = pixels // 64 * 64 + 32
    if settings.inverse:
        pixels = 255 - pixels
    if settings.saltpepper:
        height, width = pixels.shape[:2]
        spots = int(settings.saltpepper.fraction * height * width)
        pixels = pixels.copy()
        pixels[rng.integers(height, size=spots), rng.integers(width, size=spots)] = settings.saltpepper.value
    return convert_colours(pixels, settings)


def convert_colours(pixels: np.ndarray, settings: Noise) -> np.ndarray:
    if settings.convert_to_hsv:
        pixels = cv2.cvtColor(pixels, cv2.COLOR_RGB2HSV)
    return cv2.cvtColor(pixels, cv2.COLOR_RGB2Lab) if settings.convert_to_lab else pixels


def _on_luma(pixels: np.ndarray, change: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    luma, *chroma = cv2.split(cv2.cvtColor(pixels, cv2.COLOR_RGB2YCrCb))
    return cv2.cvtColor(cv2.merge([change(luma), *chroma]), cv2.COLOR_YCrCb2RGB)
