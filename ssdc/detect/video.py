"""Read a video's frames as they are displayed, and write a copy. OpenCV reports hardly any failure, so this looks."""

import itertools
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np

from ssdc import files
from ssdc.data.prefetch import prefetch
from ssdc.detect import containers
from ssdc.diagnostics import SsdcError

USUAL_RATE = 25
FINEST_TIME_BASE = 65535  # MPEG-4 counts time in no more parts of a second
READS_PAST_A_FAILURE = 250
UNDECODED = -1  # as CAP_PROP_FORMAT


class VideoReader:
    def __init__(self, path: Path) -> None:
        self._path = path
        if containers.is_cut_off(path):
            remedy = "copy it again, or keep what is there with: ffmpeg -i VIDEO -c copy NEW"
            raise SsdcError("bad-image", "the video is cut off", path, help=remedy)
        self._capture = _open(path)
        if not self._capture.isOpened():
            raise SsdcError("bad-image", "the video cannot be read", path, help="convert it to MP4")
        self._capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)  # a phone stores portrait video on its side
        self.length = max(0, int(self._capture.get(cv2.CAP_PROP_FRAME_COUNT))) or None
        self.rate = self._capture.get(cv2.CAP_PROP_FPS)
        self._in_use = threading.Lock()  # a worker may still be reading when the video is closed

    def frames(self) -> Iterator[np.ndarray]:
        for frame in prefetch(self._read, itertools.count(), workers=1, ahead=8):
            if frame is None:
                return
            yield frame

    def close(self) -> None:
        with self._in_use:
            self._capture.release()

    def _read(self, index: int) -> np.ndarray | None:
        with self._in_use:
            found, frame = self._capture.read()
            if found:
                return cv2.cvtColor(frame, cv2.COLOR_BGR2RGB)
            # A frame that cannot be decoded looks like the end, except that more follow.
            if index == 0 or any(self._capture.grab() for _ in range(READS_PAST_A_FAILURE)):
                remedy = "copy it again, or keep what can be read with: ffmpeg -i VIDEO NEW.mp4"
                raise SsdcError("bad-image", f"the video is damaged at frame {index:,}", self._path, help=remedy)
        return None


class VideoWriter:
    def __init__(self, path: Path, rate: float) -> None:
        self._path, self._rate = path, writable_rate(rate)
        self._writer = cv2.VideoWriter()
        self._frames, self._is_closed = 0, False
        self._in_use = threading.Lock()  # a worker may still be writing when the video is closed

    def write(self, pixels: np.ndarray) -> None:
        with self._in_use:
            if self._is_closed:
                return
            if not shutil.disk_usage(self._path.parent).free:
                raise OSError("the disk is full")
            if not self._frames:
                height, width = pixels.shape[:2]
                name, codec = str(self._path.absolute()), cv2.VideoWriter.fourcc(*"mp4v")
                if not self._writer.open(name, cv2.CAP_FFMPEG, codec, self._rate, (width, height)):
                    raise OSError(f"no MP4 video of {width}x{height} can be started here")
            self._writer.write(cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR))
            self._frames += 1

    def close(self) -> None:
        with self._in_use:
            self._is_closed = True
            self._writer.release()

    def check_whole(self) -> None:
        if containers.is_cut_off(self._path) or _count_frames(self._path) != self._frames:
            raise OSError("the video came out incomplete, most likely for lack of room")


@contextmanager
def writing(path: Path, rate: float) -> Iterator[VideoWriter]:
    """The video appears only if it reads back whole."""
    with files.replacing(path) as scratch:
        writer = VideoWriter(scratch, rate)
        try:
            yield writer
        finally:
            writer.close()
        writer.check_whole()


def writable_rate(rate: float) -> float:
    """The nearest rate that MPEG-4 can state. OpenCV writes 119.943 as 119943/1000, which is too fine for it."""
    if not 0.01 <= rate <= FINEST_TIME_BASE:
        return USUAL_RATE
    digits = max(digits for digits in range(4) if rate * 10**digits <= FINEST_TIME_BASE)
    return round(rate, digits)


def _open(path: Path) -> cv2.VideoCapture:
    return cv2.VideoCapture(str(path.absolute()), cv2.CAP_FFMPEG)


def _count_frames(path: Path) -> int:
    capture, frames = _open(path), 0
    capture.set(cv2.CAP_PROP_FORMAT, UNDECODED)
    while capture.grab():
        frames += 1
    capture.release()
    return frames
