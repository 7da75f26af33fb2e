"""Read every frame of a video file, or say what is wrong with it."""

import itertools
import threading
from collections.abc import Iterator
from pathlib import Path

import av

from ssdc.data.prefetch import prefetch
from ssdc.detect import containers
from ssdc.detect.frames import Decoder, Frame
from ssdc.diagnostics import SsdcError

FRAMES_AHEAD = 8


class VideoReader:
    def __init__(self, path: Path) -> None:
        self._path = path
        if containers.is_cut_off(path):
            remedy = "copy it again, or keep what is there with: ffmpeg -i VIDEO -c copy NEW"
            raise SsdcError("bad-image", "the video is cut off", path, help=remedy)
        try:
            self._container = av.open(str(path.absolute()))
        except av.FFmpegError:
            raise SsdcError("bad-image", "the video cannot be read", path, help="convert it to MP4") from None
        self._decoder = Decoder(self._container, str(path))
        track = self._decoder.track
        track.codec_context.thread_type = "AUTO"
        seconds = (self._container.duration or 0) / av.time_base
        self.length = track.frames or round(seconds * self._decoder.rate) or None  # an estimate, for showing progress
        self._pictures = itertools.chain.from_iterable(map(self._decoder.decode, self._container.demux(track)))
        self._in_use = threading.Lock()  # a worker may still be reading when the video is closed

    def frames(self) -> Iterator[Frame]:
        for frame in prefetch(self._read, itertools.count(), workers=1, ahead=FRAMES_AHEAD):
            if frame is None:
                return
            yield frame

    def close(self) -> None:
        with self._in_use:
            self._pictures = itertools.chain()
            self._container.close()

    def _read(self, number: int) -> Frame | None:
        with self._in_use:
            try:
                picture = next(self._pictures, None)
            except av.FFmpegError:
                raise self._damage_at(number) from None
            if picture is None and number == 0:
                raise self._damage_at(number)
            return picture and self._decoder.show(number, picture)

    def _damage_at(self, number: int) -> SsdcError:
        remedy = "copy it again, or keep what can be read with: ffmpeg -i VIDEO NEW.mp4"
        return SsdcError("bad-image", f"the video is damaged at frame {number:,}", self._path, help=remedy)
