"""One image in OpenVINO: the aquarium models, suppression included, against YOLO11n at 640 without it."""

import statistics
import time

import numpy as np
import onnx

from benchmarks.measuring import ROOT, THREADS, Row, compared, in_turns, run
from ssdc import api
from ssdc.backends.onnx.runtime import on_openvino
from ssdc.export.quantize import Quantizer

YOLO_SIDE = 640


def timer(path, size):
    """Every contender goes through the same runtime wrapper, from bytes to its outputs."""
    predict = on_openvino(path.read_bytes(), THREADS)
    image = np.random.default_rng(0).integers(0, 256, (1, *size, 3), np.uint8)

    def milliseconds():
        times = []
        for _ in range(25):
            start = time.perf_counter()
            predict(image)
            times.append(1000 * (time.perf_counter() - start))
        return statistics.median(times[5:])

    return milliseconds


def write_yolo(places, classes):
    """In float, and in int8 by the quantizer that ssdc's own models go through."""
    paths = {"float": places.out / "yolo11n.onnx", "int8": places.out / "yolo11n-int8.onnx"}
    run(places.yolo_python, ROOT / "benchmarks/peers/yolo.py", paths["float"], classes)
    images = list(np.random.default_rng(0).integers(0, 256, (4, YOLO_SIDE, YOLO_SIDE, 3), np.uint8))
    onnx.save(Quantizer(onnx.load(paths["float"]), images, places.out).run([]), paths["int8"])
    return paths


def measure(places):
    ours, data = {}, f"dataset.root={places.data / 'aquarium'}"
    models = {
        "resnet18_fpn": places.train("aquarium-mxnet", data)[0],
        "mobilenet_v3": places.train("aquarium-mobilenet_v3", data, "network=mobilenet_v3")[0],
    }
    # MobileNet v3 loses too much in int8, so `export` refuses it.
    for network, precision in (("resnet18_fpn", "int8"), ("resnet18_fpn", "float"), ("mobilenet_v3", "float")):
        exported = api.export(models[network], "overwrite=true", int8=precision == "int8")
        detector = api.load(exported.files[0])
        ours[f"`{network}` in {precision}"] = timer(exported.files[0], detector.settings.size)
    paths = write_yolo(places, len(detector.classes)) if places.yolo_python else {}
    peers = {f"YOLO11n in {precision}": timer(path, (YOLO_SIDE, YOLO_SIDE)) for precision, path in paths.items()}
    times = in_turns(ours | peers, 5)
    for name in ours:
        if not peers:
            yield Row(name, f"{times[name]:.1f} ms")
        for peer in peers:
            yield compared(f"{name}, against {peer}", times[name], times[peer], "ms")
