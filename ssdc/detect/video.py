"""Read a video's frames ahead of their use, and write a copy."""

import itertools
import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import cv2
import numpy as np

from ssdc import files
from ssdc.data.prefetch import prefetch
from ssdc.diagnostics import SsdcError


class Video(ExitStack):
    def __init__(self, path: Path, copy: Path | None) -> None:
        super().__init__()
        os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
        self._capture = cv2.VideoCapture(str(path.absolute()), cv2.CAP_FFMPEG)
        self._writer = cv2.VideoWriter()
        if not self._capture.isOpened():
            raise SsdcError("bad-image", "the video cannot be read", path, help="convert it to MP4")
        self.length = max(0, int(self._capture.get(cv2.CAP_PROP_FRAME_COUNT))) or None
        if copy:
            size = [int(self._capture.get(side)) for side in (cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT)]
            scratch, rate = self.enter_context(files.replacing(copy)), self._capture.get(cv2.CAP_PROP_FPS) or 25
            self._writer.open(str(scratch), cv2.VideoWriter.fourcc(*"mp4v"), rate, size)
        # Workers may still be reading or writing when the video is closed.
        self._reading, self._writing = threading.Lock(), threading.Lock()
        self.callback(self._release)

    def frames(self) -> Iterator[np.ndarray]:
        for frame in prefetch(self._read, itertools.count(), workers=1, ahead=8):
            if frame is None:
                return
            yield frame

    def write(self, pixels: np.ndarray) -> None:
        with self._writing:
            self._writer.write(cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR))

    def _read(self, _: int) -> np.ndarray | None:
        with self._reading:
            found, frame = self._capture.read()
        return cv2.cvtColor(frame, cv2.COLOR_BGR2RGB) if found else None

    def _release(self) -> None:
        with self._reading, self._writing:
            self._capture.release()
            self._writer.release()
