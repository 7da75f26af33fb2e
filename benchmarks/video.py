"""`detect` on 1080p video against what its slower stage allows, and its memory over 100,000 frames.

To use a model that is at hand: python -m benchmarks.video INT8.onnx PHOTO [FRAMES [ROUNDS]]
"""

import os
import subprocess
import sys
import tempfile
import time
from fractions import Fraction
from importlib.util import find_spec
from pathlib import Path

import av
import cv2
import numpy as np

from benchmarks.measuring import ROOT, SSDC, THREADS, Row, in_turns
from ssdc import api
from ssdc.detect.frames import Frame
from ssdc.detect.recording import recording

FRAMES, WARM_UP, RATE = 320, 16, 30
LONG_RUN = 100_000
SMALL = ROOT / "tests/released/format1"


def write_pan(photo, path, frames, size):
    """The view sways across the photograph."""
    width, height = size
    scene = cv2.resize(cv2.imread(str(photo))[..., ::-1], (width * 5 // 4, height))

    def frame(number):
        left = round(width / 8 * (1 - np.cos(number / RATE)))
        return Frame(number, number / RATE, Fraction(RATE), np.ascontiguousarray(scene[:, left : left + width]))

    with recording(path, frame(0)) as recorder:
        for number in range(frames):
            recorder.write(frame(number))
    return path


def decoding_rate(clip):
    """FFmpeg alone on one core, as far as RGB."""
    with av.open(clip) as container:
        container.streams.video[0].codec_context.thread_count = 1
        reformatter, start = av.video.reformatter.VideoReformatter(), time.perf_counter()
        frames = sum(1 for each in container.decode(video=0) if reformatter.reformat(each, format="rgb24", threads=1))
        return frames / (time.perf_counter() - start)


def network_rate(model, threads):
    """At the better of two batch sizes, suppression included."""
    return max(1000 * size / api.bench(model, f"threads={threads}", batch_size=size)["network_ms"] for size in (1, 8))


def watch(*arguments, **options):
    """Yield the process for each line that `detect --jsonl` prints."""
    command = list(map(str, [*SSDC, "detect", *arguments, "--jsonl"]))
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment, **options) as process:
        for _ in process.stdout:
            yield process
    if process.returncode:
        raise RuntimeError(f"{command} failed")


def end_to_end_rate(model, clip, threads):
    """Lines come a batch at a time, so the clock starts and stops at the end of one."""
    times = [time.perf_counter() for _ in watch(model, clip, f"threads={threads}")]
    return (len(times) - WARM_UP) / (times[-1] - times[WARM_UP - 1])


def measure_speed(model, photo, folder, frames=FRAMES, rounds=3):
    clip = write_pan(photo, folder / "pan.mp4", frames, (1920, 1080))
    for threads in sorted({max(1, THREADS - 1), THREADS}):
        contenders = {
            "decoding": lambda: decoding_rate(clip),
            "network": lambda threads=threads: network_rate(model, threads),
            "detect": lambda threads=threads: end_to_end_rate(model, clip, threads),
        }
        rates = in_turns(contenders, rounds)
        yield Row(
            f"1080p in int8, with the network on {threads} of {THREADS} cores",
            f"{rates['detect']:.1f} frames/s",
            f"network {rates['network']:.1f}, decoding on one core {rates['decoding']:.1f}",
            f"{rates['detect'] / min(rates['network'], rates['decoding']):.0%}",
        )


def resident_megabytes(process):
    pages = int(Path(f"/proc/{process.pid}/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 2**20


def measure_memory(folder, frames=LONG_RUN):
    """Small frames and a small model, since a leak grows with the count of frames."""
    clip = write_pan(SMALL / "shapes.png", folder / "long.mp4", frames, (64, 64))
    options = ["--threshold", "0.15", "--draw", folder / "drawn", *["--track"] * bool(find_spec("trackforge"))]
    marks = [frames // 10, frames // 2, frames * 99 // 100]
    for name, source in (("a file", clip), ("standard input", "-")):
        with clip.open("rb") as content:
            lines = enumerate(watch(SMALL / "model.onnx", source, "threads=1", *options, stdin=content))
            sizes = [f"{resident_megabytes(process):.0f}" for number, process in lines if number in marks]
        yield Row(f"Memory at frames {', '.join(map(str, marks))} of {name}, drawing", f"{', '.join(sizes)} MB")


def measure(places):
    data = places.data / "aquarium"
    model, _ = places.train("aquarium-mxnet", f"dataset.root={data}")
    (exported,) = api.export(model, "overwrite=true", int8=True).files
    yield from measure_speed(exported, min(data.glob("valid/images/*.jpg")), places.out)
    yield from measure_memory(places.out)


if __name__ == "__main__":
    model, photo, *counts = sys.argv[1:]
    with tempfile.TemporaryDirectory() as scratch:
        for row in measure_speed(model, photo, Path(scratch), *map(int, counts)):
            print(" | ".join(row), flush=True)
