"""Cameras, URLs and standard input, and stopping them. Every server here is the test's own, on loopback."""

import io
import itertools
import json
import os
import signal
import subprocess
import threading
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace

import av
import cv2
import numpy as np
import pytest
from helpers import RELEASED, SSDC, error_of, write_video
from serving import Files, serving

from ssdc import api
from ssdc.detect import streams
from ssdc.detect.sources import Stream
from ssdc.detect.streams import Pace, StreamReader

MODEL = RELEASED / "run/best.safetensors"
PICTURE = cv2.imread(str(RELEASED / "shapes.png"))
JPEG = cv2.imencode(".jpg", PICTURE)[1].tobytes()
RATE = 25


def camera_server(sent, frames=None, then=lambda: None):
    """Sends JPEGs as a network camera does, and notes each in `sent`."""

    class Camera(Files):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
            self.end_headers()
            with suppress(OSError):
                for number in itertools.islice(itertools.count(), frames):
                    header = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(JPEG)}\r\n\r\n"
                    self.wfile.write(header.encode() + JPEG + b"\r\n")
                    sent.append(number)
                    time.sleep(1 / RATE)
                then()

    return serving(Camera)


def numbered_stream(frames):
    """The pieces of an MPEG stream in H.264, one for each frame, whose brightness is its number."""
    buffer, pieces = io.BytesIO(), []
    with av.open(buffer, "w", "mpegts", container_options={"flush_packets": "1"}) as container:
        track = container.add_stream("libx264", RATE, {"tune": "zerolatency", "g": "10", "qp": "1"})
        track.codec_context.width = track.codec_context.height = 32
        for number in range(frames):
            start = buffer.tell()
            container.mux(track.encode(av.VideoFrame.from_ndarray(np.full((32, 32, 3), number, np.uint8), "rgb24")))
            pieces.append(buffer.getvalue()[start:])
    return pieces


@contextmanager
def piped_in(pieces, pause=0.0, sent=None):
    def write():
        with suppress(BrokenPipeError), open(inlet, "wb", buffering=0) as pipe:
            for piece in pieces:
                pipe.write(piece)
                if sent is not None:
                    sent.append(piece)
                time.sleep(pause)

    (outlet, inlet), before = os.pipe(), os.dup(0)
    os.dup2(outlet, 0)
    threading.Thread(target=write, daemon=True).start()
    try:
        yield
    finally:
        os.dup2(before, 0)
        os.close(before), os.close(outlet)


def read(address):
    with closing(StreamReader(Stream.parse(address), threading.Event())) as reader:
        yield from reader.frames()


def drawn_video():
    """The frames and the seconds of the one drawing."""
    (path,) = Path("drawn").glob("*.mp4")
    with av.open(path) as container:
        return sum(1 for _ in container.decode(video=0)), container.duration / av.time_base


@pytest.mark.parametrize(("name", "codec"), [("v.mp4", "mp4v"), ("v.avi", "MJPG"), ("v.mkv", "MJPG")])
def test_a_piped_file_gives_what_the_file_does(name, codec):
    wanted = [result.detections for result in api.detect(MODEL, [write_video(name, codec)], threshold=0.1)]
    with piped_in([Path(name).read_bytes()]):
        results = list(api.detect(MODEL, ["-"], threshold=0.1))
    assert [(result.image, result.frame) for result in results] == [("-", number) for number in range(12)]
    assert [result.detections for result in results] == wanted


def test_a_recording_loses_no_frame_to_a_slow_reader(monkeypatch):
    monkeypatch.setattr(streams, "MOST_PACKETS", 4)
    pieces = numbered_stream(40)
    Path("v.ts").write_bytes(b"".join(pieces))
    with piped_in(pieces), serving(Files) as address:
        for source in ("-", f"{address}/v.ts"):
            frames = read(source)
            first = next(frames)
            time.sleep(3 * streams.STALE_SECONDS)
            assert [frame.number for frame in (first, *frames)] == list(range(40))


def test_a_live_url_stays_current_and_its_drawing_keeps_time():
    sent, numbers = [], []
    with camera_server(sent) as address, closing(api.detect(MODEL, [address], draw="drawn")) as results:
        next(results)
        for _ in range(3):
            time.sleep(0.5)
            newest = sent[-1]
            numbers.append(next(results).frame)
            assert numbers[-1] > newest - RATE / 3
    frames, seconds = drawn_video()
    assert frames == 4 and seconds > 1


@pytest.mark.parametrize("most_packets", [1000, 5])
def test_a_live_pipe_is_told_by_its_pace_and_its_frames_keep_their_numbers(monkeypatch, most_packets):
    monkeypatch.setattr(streams, "MOST_PACKETS", most_packets)
    monkeypatch.setattr(streams, "HOPELESS_SECONDS", 0.1)
    monkeypatch.setattr(Pace, "SECONDS", 0.3)
    sent = []
    with piped_in(numbered_stream(250), 1 / RATE, sent), closing(read("-")) as frames:
        before = next(frame for frame in frames if frame.number > 35)
        time.sleep(1)
        newest, after = len(sent), next(frames)
    assert after.number >= newest - RATE / 2 > before.number + 1
    assert after.pixels.mean() == pytest.approx(after.number, abs=1.5)


@pytest.mark.parametrize(
    ("waits", "is_live"),
    [([0.04] * 100, True), ([0, 0, 0.12] * 40, True), ([0.012] * 400, False), ([0] * 10 + [5] + [0] * 99, False)],
    ids=["steady", "in bursts", "a quick converter", "a stall"],
)
def test_the_pace_of_a_live_pipe(waits, is_live):
    pace = Pace()
    assert any(pace.shows_live(wait, 0.04) for wait in waits) == is_live


def test_a_stream_that_falls_silent_fails_and_keeps_its_output(monkeypatch):
    monkeypatch.setattr(streams, "SILENCE_SECONDS", 1.5)
    results, over = [], threading.Event()
    with camera_server([], 16, over.wait) as address:
        with_password = address.replace("//", "//me:secret@")
        error = error_of(results.extend, api.detect(MODEL, [with_password], threshold=0.1, draw="drawn", save="saved"))
        over.set()
    assert (error.code, error.where, error.exit_status) == ("source-lost", address, 1)
    assert drawn_video()[0] == len(results) > 0
    saved = Path("saved/detections.json").read_text()
    assert len(json.loads(saved)) == sum(len(result.detections) for result in results)
    assert "secret" not in f"{error} {saved} {results[0].to_json()} {list(Path().rglob('*'))}"


@pytest.mark.skipif(os.name != "posix", reason="sends a signal")
def test_ctrl_c_leaves_every_output_valid_up_to_the_same_frame():
    """The pipe stays open and silent, so nothing but the signal ends the run."""
    outputs = ["--jsonl", "--draw", "drawn", "--crops", "crops", "--save", "saved"]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([*SSDC, "detect", MODEL, "-", "--threshold", "0.15", *outputs], **pipes) as process:
        process.stdin.write(write_video("v.mkv", "MJPG").read_bytes()[:-3000])
        process.stdin.flush()
        lines = [process.stdout.readline() for _ in range(3)]
        process.send_signal(signal.SIGINT)
        lines += process.stdout.readlines()
        assert (process.wait(), process.stderr.read()) == (130, b"")
    objects = sum(len(json.loads(line)["detections"]) for line in lines)
    assert drawn_video()[0] == len(lines)
    assert len(json.loads(Path("saved/detections.json").read_text())) == len(list(Path().glob("crops/*/*"))) == objects
    assert objects and not list(Path().rglob(".part*"))


def test_stopping_before_the_first_frame_replaces_nothing():
    list(api.detect(MODEL, [write_video("v.mp4")], threshold=0.1, draw="out", save="out"))
    before, stop = {path: path.read_bytes() for path in Path("out").iterdir()}, threading.Event()
    stop.set()
    assert list(api.detect(MODEL, ["v.mp4"], draw="out", save="out", stop=stop)) == []
    assert {path: path.read_bytes() for path in Path("out").iterdir()} == before


def test_a_camera_gives_its_newest_frame_until_it_is_unplugged(monkeypatch):
    taken, unplugged, released = [], threading.Event(), threading.Event()

    def take():
        time.sleep(1 / RATE)
        taken.append(len(taken))
        return not unplugged.is_set(), PICTURE

    camera = SimpleNamespace(isOpened=lambda: True, get=lambda _: RATE, read=take, release=released.set)
    monkeypatch.setattr(cv2, "VideoCapture", {2: camera, 3: cv2.VideoCapture()}.get)
    results = api.detect(MODEL, ["camera:2"], threshold=0.1)
    assert next(results).detections == api.load(MODEL)(RELEASED / "shapes.png", 0.1)
    time.sleep(0.3)
    assert taken[-1] - 1 <= next(results).frame
    unplugged.set()
    assert error_of(list, results).code == "source-lost"
    assert released.is_set()
    assert error_of(list, api.detect(MODEL, ["camera:3"])).code == "no-camera"


def test_a_source_that_cannot_be_read_gets_one_message():
    Path("page.html").write_text("<p>No video here")
    with serving(Files) as address:
        assert "404" in error_of(list, read(f"{address}/nothing")).message
        assert error_of(list, read(f"{address}/page.html")).code == "bad-stream"
    for content in (b"", b"text\n" * 1000):
        with piped_in([content]):
            assert error_of(list, read("-")).code == "bad-stream"
    assert "rtsp://" in error_of(Stream.parse, "rstp://127.0.0.1/a").help


@pytest.mark.parametrize("mark", "/?#")
def test_a_password_that_breaks_its_url_is_not_shown(mark):
    error = error_of(Stream.parse, f"rtsp://me:top{mark}secret@127.0.0.1/a")
    assert error.where == "rtsp://127.0.0.1/a" and "secret" not in str(error)


@pytest.mark.parametrize("rest", ["127.0.0.1:554/a@b", "127.0.0.1?from=a@b", "[::1]:554/a@b"])
def test_an_at_sign_after_the_host_is_no_password(rest):
    assert Stream.parse(f"rtsp://{rest}").name == Stream.parse(f"rtsp://me:p@ss@{rest}").name == f"rtsp://{rest}"
