import struct
import sys
from fractions import Fraction
from functools import partial
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from helpers import RELEASED, error_of, ssdc, write_video
from serving import needs_chromium, run_in_chromium

from ssdc import api
from ssdc.detect.video import VideoReader

MODEL = RELEASED / "run/best.safetensors"
CONTAINERS = [("v.mp4", "mp4v"), ("v.mov", "mp4v"), ("v.avi", "MJPG"), ("v.mkv", "MJPG"), ("v.wmv", "WMV2")]


def detect(path, **options):
    return list(api.detect(MODEL, [path], **options))


@pytest.mark.parametrize("clockwise_turns", [1, 2, 3])
def test_a_phones_video_is_read_and_drawn_as_it_is_displayed(clockwise_turns):
    path = write_video("v.mp4")
    stored = next(VideoReader(path).frames()).pixels
    cos, sin = {1: (0, 1), 2: (-1, 0), 3: (0, -1)}[clockwise_turns]
    content = bytearray(path.read_bytes())
    matrix = content.index(b"tkhd") + 44
    struct.pack_into(">5i", content, matrix, cos << 16, sin << 16, 0, -sin << 16, cos << 16)
    path.write_bytes(content)
    shown = np.ascontiguousarray(np.rot90(stored, -clockwise_turns))
    assert detect(path, threshold=0.1, draw="drawn")[0].detections == api.load(MODEL)(shown, 0.1) != []
    assert next(VideoReader(Path("drawn/v.mp4")).frames()).pixels.shape == shown.shape


@pytest.mark.parametrize("rate", [29.97, 119.943, 239.761, 959.04])
def test_a_drawn_video_keeps_its_rate(rate):
    detect(write_video("v.avi", "MJPG", rate), draw="drawn")
    drawn = cv2.VideoCapture("drawn/v.avi.mp4")
    assert drawn.get(cv2.CAP_PROP_FRAME_COUNT) == 12
    assert drawn.get(cv2.CAP_PROP_FPS) == pytest.approx(rate, rel=1e-4)


@pytest.mark.parametrize(("name", "codec"), CONTAINERS)
def test_a_cut_off_video_is_refused_and_a_whole_one_is_not(name, codec):
    path = write_video(name, codec)
    assert len(detect(path)) == 12
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    error = error_of(detect, path, draw="drawn")
    assert (error.message, error.where) == ("the video is cut off", name)
    assert not Path("drawn").exists()


def test_a_video_that_is_damaged_halfway_does_not_just_end_there():
    path = write_video("v.avi", "MJPG")
    pieces = path.read_bytes().split(b"\xff\xd8")
    frame_length = pieces[6].index(b"\xff\xd9")
    pieces[6] = bytes(frame_length) + pieces[6][frame_length:]
    path.write_bytes(b"\xff\xd8".join(pieces))
    assert error_of(detect, path, draw="drawn").message == "the video is damaged at frame 5"
    assert not list(Path().glob("drawn/*"))


@pytest.mark.skipif(sys.platform != "linux", reason="limits the size of files")
@pytest.mark.parametrize("share", [0.3, 0.995])
def test_a_full_disk_fails_and_leaves_the_earlier_drawing(share):
    import resource

    detect(write_video("v.mp4"), draw="drawn")
    before = Path("drawn/v.mp4").read_bytes()
    limit = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (int(share * len(before)),) * 2)
    result = ssdc("detect", MODEL, "v.mp4", "--draw", "drawn", status=1, preexec_fn=limit)
    assert result.stderr.startswith("error[write]")
    assert "--> drawn/v.mp4" in result.stderr
    assert Path("drawn/v.mp4").read_bytes() == before


def write_timed(name, times, size=(48, 64), colour=(200, 60, 30)):
    """A plain video whose frames come at these hundredths of a second."""
    with av.open(name, "w") as container:
        track = container.add_stream("png", 25, time_base=Fraction(1, 100))
        codec = track.codec_context
        (codec.height, codec.width), codec.pix_fmt = size, "rgb24"
        for time in times:
            frame = av.VideoFrame.from_ndarray(np.full((*size, 3), colour, np.uint8), "rgb24")
            frame.pts, frame.time_base = time, Fraction(1, 100)
            container.mux(track.encode(frame))
        container.mux(track.encode())
    return name


def test_a_drawn_video_keeps_a_rate_that_varies():
    times = [0, 4, 8, 12, 32, 52, 54, 56]
    detect(write_timed("v.mov", times), draw="drawn")
    drawn = [frame.seconds for frame in VideoReader(Path("drawn/v.mov.mp4")).frames()]
    assert drawn == pytest.approx(np.divide(times, 100), abs=0.01)


@needs_chromium
def test_a_drawn_video_plays_in_a_browser_in_its_own_colours():
    detect(write_timed("v.mov", range(0, 40, 4), size=(63, 47)), threshold=1, draw="drawn")
    width, height, seconds, colour = run_in_chromium("""
        const video = Object.assign(document.createElement("video"), {src: "drawn/v.mov.mp4", muted: true});
        await Promise.all([video.play(), new Promise(ended => video.onended = ended)]);
        const context = new OffscreenCanvas(8, 8).getContext("2d");
        context.drawImage(video, 0, 0);
        return [video.videoWidth, video.videoHeight, video.duration, [...context.getImageData(4, 4, 1, 1).data]];
    """)
    assert (width, height, seconds) == (48, 64, pytest.approx(0.4))
    assert colour[:3] == pytest.approx([200, 60, 30], abs=4)
