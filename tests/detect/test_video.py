import struct
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from helpers import RELEASED, error_of, ssdc, write_video

from ssdc import api
from ssdc.detect.video import VideoReader

MODEL = RELEASED / "run/best.safetensors"
CONTAINERS = [("v.mp4", "mp4v"), ("v.mov", "mp4v"), ("v.avi", "MJPG"), ("v.mkv", "MJPG"), ("v.wmv", "WMV2")]


def detect(path, **options):
    return list(api.detect(MODEL, [path], **options))


@pytest.mark.parametrize("clockwise_turns", [1, 2, 3])
def test_a_phones_video_is_read_and_drawn_as_it_is_displayed(clockwise_turns):
    path = write_video("v.mp4")
    stored = next(VideoReader(path).frames())
    cos, sin = {1: (0, 1), 2: (-1, 0), 3: (0, -1)}[clockwise_turns]
    content = bytearray(path.read_bytes())
    matrix = content.index(b"tkhd") + 44
    struct.pack_into(">5i", content, matrix, cos << 16, sin << 16, 0, -sin << 16, cos << 16)
    path.write_bytes(content)
    shown = np.ascontiguousarray(np.rot90(stored, -clockwise_turns))
    assert detect(path, threshold=0.1, draw="drawn")[0].detections == api.load(MODEL)(shown, 0.1) != []
    assert next(VideoReader(Path("drawn/v.mp4")).frames()).shape == shown.shape


@pytest.mark.parametrize("rate", [29.97, 119.943, 239.761, 959.04])
def test_a_drawn_video_keeps_its_rate(rate):
    detect(write_video("v.avi", "MJPG", rate), draw="drawn")
    drawn = VideoReader(Path("drawn/v.avi.mp4"))
    assert (drawn.length, drawn.rate) == (12, pytest.approx(rate, rel=1e-4))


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
    assert not list(Path("drawn").iterdir())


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
