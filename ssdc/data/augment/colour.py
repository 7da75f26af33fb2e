"""Caffe's photometric distortion, as look-up tables."""

import cv2
import numpy as np

from ssdc.config.augment import Distort

LEVELS = np.arange(256, dtype=np.float32)


def distort(pixels: np.ndarray, settings: Distort, rng: np.random.Generator) -> np.ndarray:
    def draw(chance: float, low: float, high: float, neutral: float) -> float:
        return rng.uniform(low, high) if rng.random() < chance else neutral

    brightness = draw(settings.brightness_prob, -settings.brightness_delta, settings.brightness_delta, 0)
    contrast = draw(settings.contrast_prob, settings.contrast_lower, settings.contrast_upper, 1)
    saturation = draw(settings.saturation_prob, settings.saturation_lower, settings.saturation_upper, 1)
    hue = draw(settings.hue_prob, -settings.hue_delta, settings.hue_delta, 0)
    through_hsv = saturation != 1 or hue != 0
    contrast_last = rng.random() < 0.5 and through_hsv

    if brightness != 0 or (contrast != 1 and not contrast_last):
        brightened = _bytes(LEVELS + brightness)
        pixels = cv2.LUT(pixels, brightened if contrast_last else _bytes(brightened * contrast))
    if through_hsv:
        table = np.stack([np.rint(LEVELS + hue) % 180, LEVELS * saturation, LEVELS], axis=-1)
        pixels = cv2.cvtColor(cv2.LUT(cv2.cvtColor(pixels, cv2.COLOR_RGB2HSV), _bytes(table[None])), cv2.COLOR_HSV2RGB)
    if contrast != 1 and contrast_last:
        pixels = cv2.convertScaleAbs(pixels, alpha=contrast)
    return pixels[..., rng.permutation(3)] if rng.random() < settings.random_order_prob else pixels


def _bytes(levels: np.ndarray) -> np.ndarray:
    return np.rint(levels).clip(0, 255).astype(np.uint8)
