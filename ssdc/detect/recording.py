"""Write frames as H.264 in MP4, which browsers and phones play. Each frame keeps its time."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.container import OutputContainer
from av.video.reformatter import ColorPrimaries, ColorRange, Colorspace, ColorTrc, VideoReformatter

from ssdc import files
from ssdc.detect.frames import Frame

TICKS_A_FRAME = 4  # fine enough for a varying rate, and coarse enough to even out times that were rounded
FINEST_RATE = 1001  # as a denominator
# Without B-frames, the order of decoding is that of showing, and the length is exact even where frames were dropped.
ENCODING = {"preset": "veryfast", "crf": "21", "bf": "0"}


class Recorder:
    def __init__(self, container: OutputContainer, first: Frame) -> None:
        self._container, self._reformatter = container, VideoReformatter()
        rate = first.rate.limit_denominator(FINEST_RATE)
        self._tick = Fraction(1, TICKS_A_FRAME) / rate
        self._track = container.add_stream("libx264", rate, ENCODING, time_base=self._tick)
        codec = self._track.codec_context
        codec.height, codec.width = _pad_to_even(first.pixels).shape[:2]
        codec.pix_fmt, codec.thread_type = "yuv420p", "AUTO"
        codec.colorspace, codec.color_range = Colorspace.ITU709, ColorRange.MPEG
        codec.color_primaries, codec.color_trc = ColorPrimaries.BT709, ColorTrc.BT709
        self._origin, self._last_tick = first.seconds, -TICKS_A_FRAME

    def write(self, frame: Frame) -> None:
        codec = self._track.codec_context
        picture = self._reformatter.reformat(
            av.VideoFrame.from_ndarray(_pad_to_even(frame.pixels), "rgb24"),
            codec.width,
            codec.height,
            "yuv420p",
            dst_colorspace=Colorspace.ITU709,
            dst_color_range=ColorRange.MPEG,
        )
        picture.pts, picture.time_base = self._place(frame.seconds), self._tick
        self._mux(picture)

    def finish(self) -> None:
        self._mux(None)
        self._container.close()

    def _place(self, seconds: float) -> int:
        tick = round((seconds - self._origin) / self._tick)
        if tick < self._last_tick - TICKS_A_FRAME:  # the source's clock started again
            tick = self._last_tick + TICKS_A_FRAME
            self._origin = seconds - tick * self._tick
        self._last_tick = max(tick, self._last_tick + 1)
        return self._last_tick

    def _mux(self, picture: av.VideoFrame | None) -> None:
        for packet in self._track.encode(picture):
            packet.duration = TICKS_A_FRAME  # only the last frame's counts
            self._container.mux(packet)


@contextmanager
def recording(path: Path, first: Frame) -> Iterator[Recorder]:
    """The video appears only if the block succeeds. Its index comes first, so it plays while it downloads."""
    with files.replacing(path) as scratch:
        container = av.open(str(scratch.absolute()), "w", "mp4", container_options={"movflags": "+faststart"})
        try:
            recorder = Recorder(container, first)
            yield recorder
            recorder.finish()
        finally:
            with suppress(av.FFmpegError):  # it must not hide the failure that led here
                container.close()


def _pad_to_even(pixels: np.ndarray) -> np.ndarray:
    """Colour is stored for squares of four pixels."""
    rows, columns = pixels.shape[0] % 2, pixels.shape[1] % 2
    return np.pad(pixels, [(0, rows), (0, columns), (0, 0)], "edge") if rows or columns else pixels
