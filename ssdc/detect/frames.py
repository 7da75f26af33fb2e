"""A video's frames as a player shows them, and decoding them with FFmpeg."""

from fractions import Fraction
from typing import NamedTuple

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from ssdc.diagnostics import SsdcError

USUAL_RATE = Fraction(25)
UNTIMED_FORMATS = ("avi", "mpjpeg", "jpeg_pipe", "png_pipe")  # FFmpeg makes their timestamps up


class Frame(NamedTuple):
    number: int  # from 0, counting any that were dropped
    seconds: float
    rate: Fraction  # frames a second, as the source states it
    pixels: np.ndarray


class Decoder:
    """Decodes a container's video track."""

    def __init__(self, container: InputContainer, name: str) -> None:
        tracks = [track for track in container.streams.video if track.codec_context]
        if not tracks:
            raise SsdcError("bad-image", "there is no video in it that can be read", name, help="convert it to MP4")
        self.track = tracks[0]
        stated = self.track.average_rate or self.track.guessed_rate or USUAL_RATE
        self.rate = Fraction(stated.numerator, stated.denominator)
        makes_times_up = container.format.flags & av.format.Flags.no_timestamps.value
        self.is_timed = not makes_times_up and container.format.name not in UNTIMED_FORMATS
        self._has_started = False
        self._reformatter = VideoReformatter()

    def decode(self, packet: av.Packet[av.VideoStream]) -> list[av.VideoFrame]:
        self._has_started |= packet.is_keyframe
        try:
            return packet.decode()
        except av.InvalidDataError:
            if self._has_started:
                raise
            return []  # it was joined between two keyframes

    def show(self, number: int, picture: av.VideoFrame) -> Frame:
        seconds = picture.time if self.is_timed and picture.time is not None else float(number / self.rate)
        pixels = self._reformatter.reformat(picture, format="rgb24", threads=1).to_ndarray()
        upright = np.rot90(pixels, round(picture.rotation / 90))  # a phone stores portrait video on its side
        return Frame(number, seconds, self.rate, np.ascontiguousarray(upright))
