"""Read video from a URL or from standard input. A live stream loses its stale frames, and a recording loses none."""

import shutil
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace
from typing import Any, NamedTuple

import av
from av.container import InputContainer

from ssdc.detect import containers
from ssdc.detect.backlog import Arrival, Backlog
from ssdc.detect.frames import Decoder, Frame
from ssdc.detect.sources import STANDARD_INPUT, Stream
from ssdc.detect.stopping import SourceLostError
from ssdc.diagnostics import SsdcError

STALE_SECONDS = 0.1  # a frame that has waited longer is decoded, since later ones build on it, and then dropped
HOPELESS_SECONDS = 1  # one that has waited this much longer still is not decoded, if a keyframe has come since
SEGMENT_SECONDS = 10  # HLS delivers this much at once, so its frames are bound to wait
SILENCE_SECONDS = 15
MOST_PACKETS = 1000
PROBING = {"analyzeduration": "500000"}  # microseconds; FFmpeg's own five seconds would delay the first result
OVER_TCP = {"rtsp_flags": "prefer_tcp"}  # which loses no packets, and passes firewalls


class Parcel(NamedTuple):
    packet: av.Packet[av.VideoStream]
    decoder: Decoder


class StreamReader:
    """A thread receives the packets, which are small, and they are decoded when a frame is asked for."""

    def __init__(self, stream: Stream, stop: threading.Event) -> None:
        self._stream, self._stop = stream, stop
        self._backlog: Backlog[Parcel] = Backlog(MOST_PACKETS, is_live=False)
        self._patience: float = STALE_SECONDS
        self._stale_before = 0.0  # set each time that a frame is asked for
        self._newest_keyframe = 0

    def frames(self) -> Iterator[Frame]:
        backlog, started = self._backlog, time.monotonic()
        frame = None
        for number, picture, arrival in self._pictures():
            if backlog.is_live and len(backlog) and arrival.time < self._stale_before:
                continue
            decoder = arrival.item.decoder
            frame = decoder.show(number, picture)
            if backlog.is_live and not decoder.is_timed:
                frame = frame._replace(seconds=arrival.time - started)
            yield frame
            self._stale_before = time.monotonic() - self._patience
        if frame is None and not self._stop.is_set():
            raise self._unreadable("it holds no frame that can be decoded")

    def close(self) -> None:
        self._backlog.close()

    def _pictures(self) -> Iterator[tuple[int, av.VideoFrame, Arrival[Parcel]]]:
        """Each decoded frame with its number. After a gap, decoding goes on from a keyframe."""
        backlog = self._backlog
        next_frame = next_packet = 0
        for arrival in backlog.take_from(self._receive, self._stop):
            is_hopeless = arrival.time < self._stale_before - HOPELESS_SECONDS
            if backlog.is_live and is_hopeless and arrival.number < self._newest_keyframe:
                continue
            gap = arrival.number - next_packet
            if gap and not arrival.item.packet.is_keyframe:
                continue
            next_frame, next_packet = next_frame + gap, arrival.number + 1
            for picture in self._decode(*arrival.item):
                yield next_frame, picture, arrival
                next_frame += 1

    def _decode(self, packet: av.Packet[av.VideoStream], decoder: Decoder) -> list[av.VideoFrame]:
        try:
            return decoder.decode(packet)
        except av.FFmpegError as error:
            if self._backlog.is_live:
                return []  # a network loses data now and then, and the picture recovers
            raise self._lost(error) from None

    def _receive(self) -> None:
        with ExitStack() as stack:
            container = stack.enter_context(self._open(stack))
            try:
                self._gather_packets(container)
                self._backlog.end()
            except av.FFmpegError as error:
                self._backlog.end(self._lost(error))
            self._backlog.closed.wait()  # the packets that are left need their container

    def _gather_packets(self, container: InputContainer) -> None:
        backlog, decoder = self._backlog, Decoder(container, self._stream.name)
        is_playlist = container.format.name == "hls"
        has_length = bool(container.duration) or (not is_playlist and (container.size or 0) > 0)
        backlog.is_live = not has_length and self._stream.address != STANDARD_INPUT
        if is_playlist:
            self._patience = SEGMENT_SECONDS
        pace, asked = Pace(), time.monotonic()
        for packet in container.demux(decoder.track):
            if backlog.closed.is_set():
                return
            if not (has_length or backlog.is_live):
                backlog.is_live = pace.shows_live(time.monotonic() - asked, float(1 / decoder.rate))
            if packet.is_keyframe:
                self._newest_keyframe = backlog.received
            backlog.put(Parcel(packet, decoder), packet.size)
            asked = time.monotonic()

    def _open(self, stack: ExitStack) -> InputContainer:
        try:
            if self._stream.address == STANDARD_INPUT:
                # No protocol is allowed, so a playlist that is piped in cannot have other files read.
                pipe = stack.enter_context(_standard_input())
                return av.open(pipe, "r", container_options=PROBING | {"protocol_whitelist": "none"})
            options = PROBING | (OVER_TCP if self._stream.address.startswith("rtsp") else {})
            return av.open(self._stream.address, "r", container_options=options, timeout=SILENCE_SECONDS)
        except av.FFmpegError as error:
            raise self._unreadable(_explain(error)) from None

    def _unreadable(self, reason: str) -> SsdcError:
        if self._stream.address == STANDARD_INPUT:
            remedy = "pipe a video in, as with: ffmpeg -i SOURCE -f mpegts - | ssdc detect MODEL -"
        else:
            remedy = "check the address and any password in a player; if it is a file, download it"
        return SsdcError("bad-stream", f"the stream cannot be read: {reason}", self._stream.name, help=remedy)

    def _lost(self, error: av.FFmpegError) -> SsdcError:
        message = f"the stream broke off: {_explain(error)}"
        remedy = "check the source, or download it if it is a file; any output so far is kept"
        return SourceLostError("source-lost", message, self._stream.name, help=remedy)


class Pace:
    """Tells whether a pipe is live, which it does not state. A live one trickles in, no faster than it plays."""

    SECONDS, PAUSES, PAUSE_SECONDS, LEEWAY = 1, 5, 0.01, 1.5

    def __init__(self) -> None:
        self._waited = self._played = self._pauses = 0.0

    def shows_live(self, waited: float, played: float) -> bool:
        """Take in one packet: the seconds that it took to come, and those that it plays for."""
        self._waited += waited
        self._played += played
        self._pauses += waited > self.PAUSE_SECONDS
        if self._waited < self.SECONDS:
            return False
        is_live = self._pauses >= self.PAUSES and self._played <= self.LEEWAY * self._waited
        self._waited = self._played = self._pauses = 0
        return is_live


@contextmanager
def _standard_input() -> Iterator[Any]:
    # Not `sys.stdin`: Python aborts if it ends while a thread waits for that.
    with open(0, "rb", closefd=False) as pipe:
        if pipe.seekable():
            yield pipe
        elif containers.needs_seeking(pipe.peek()):
            with tempfile.TemporaryFile() as copy:
                shutil.copyfileobj(pipe, copy)
                copy.seek(0)
                yield copy
        else:
            yield SimpleNamespace(read=pipe.read1)  # which gives what is there, and waits for no more


def _explain(error: av.FFmpegError) -> str:
    """FFmpeg's reason alone. The whole message has the address, with any password."""
    if isinstance(error, av.ExitError):
        return f"nothing came for {SILENCE_SECONDS} seconds"
    return str(error.strerror)
