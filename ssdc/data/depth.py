"""Scale an image of more than eight bits to bytes, by the rule in docs/data.md.

The scale follows from the image alone, so it is the same in training and in detection.
"""

import numpy as np

SENSOR_BITS = (8, 10, 12, 14, 16)
DIMMEST_BYTE_IMAGE = 64  # a float image that peaks lower is not on the scale of bytes
OVERSHOOT = 1.25  # of white, which resampling or sharpening leaves in a float image
UNDERSHOOT = 0.25  # of the peak, likewise


def to_bytes(samples: np.ndarray, stated_bits: int | None = None) -> np.ndarray:
    """`stated_bits` is the depth where the file gives it, and not merely the size of a sample."""
    is_float = samples.dtype.kind == "f"
    finite = samples[np.isfinite(samples)] if is_float else samples
    lowest, peak = float(finite.min(initial=0)), float(finite.max(initial=0))
    if lowest < -UNDERSHOOT * peak:  # signed data, whose black is its lowest value
        samples, peak = samples.astype(np.float64) - lowest, peak - lowest
    if is_float and peak <= 255 * OVERSHOOT:
        levels = samples * (255 / _float_white(peak))
        if peak < DIMMEST_BYTE_IMAGE:
            levels = levels.round()
    else:
        bits = stated_bits or _bits_for(peak)
        levels = samples >> (bits - 8) if samples.dtype.kind == "u" else samples / 2.0 ** (bits - 8)
    return np.nan_to_num(levels.clip(0, 255)).astype(np.uint8)


def _float_white(peak: float) -> float:
    if peak <= OVERSHOOT:
        return 1
    return peak if peak < DIMMEST_BYTE_IMAGE else 255


def _bits_for(peak: float) -> int:
    needed = int(peak).bit_length()
    return next((bits for bits in SENSOR_BITS if bits >= needed), needed)
