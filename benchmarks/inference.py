"""Network and suppression for one image: our int8 export against GluonCV, and against MXNet on the same network."""

from benchmarks.measuring import ROOT, SSDC, Row, compared, in_turns, module, run
from ssdc import api
from ssdc.backends.choose import choose
from ssdc.coder import Coder
from ssdc.config.load import Request
from ssdc.detect.bench import bench
from ssdc.model import file
from ssdc.model.detector import Detector, make_finish
from ssdc.passes import optimize
from ssdc.prepare import setup


def milliseconds(model, *arguments):
    times = run(*SSDC, "bench", model, *arguments, "--json").json()
    return times["network_ms"] + times["postprocess_ms"]


def measure(places):
    model, image = places.out / "bccd-mxnet-1/last.safetensors", next((places.data / "bccd/JPEGImages").iterdir())
    if not model.exists():
        run(*SSDC, "train", "recipe=classic", *places.bccd, "seed=1", f"out={model.parent}")
    exported = api.export(model, int8=True)
    yield Row("Classic BCCD model: mAP in float, then int8", f"{exported.map_before:.3f}, {exported.map_after:.3f}")
    ways = {
        "int8 on OpenVINO": [exported.files[0], "backend=openvino"],
        "int8 on ONNX Runtime": [exported.files[0], "backend=onnxruntime"],
        "float on OpenVINO": [api.export(model).files[0], "backend=openvino"],
        "float on MXNet": [model],
    }
    contenders = {name: lambda way=way: milliseconds(*way, "--image", image) for name, way in ways.items()}
    if places.gluoncv_python:
        script = ROOT / "benchmarks/peers/gluoncv_ssd.py"
        contenders["peer"] = lambda: run(places.gluoncv_python, script, "infer").json()["ms"]
    times = in_turns(contenders, 2)
    for name in ways:
        what = f"Classic BCCD model, {name}"
        yield (
            compared(f"{what}, against GluonCV", times[name], times["peer"], "ms")
            if "peer" in times
            else Row(what, f"{times[name]:.1f} ms")
        )

    for network in ("vgg16_reduced", "mobilenet"):
        path = untrained(network, places.out)
        int8 = api.export(path, int8=True).files[0]
        api.export(path, to="mxnet", out=places.out / network)
        own = milliseconds(int8)
        for precision in ("float32", "int8"):
            peer = module("peers.classic", "infer", places.out / network, 300, precision).json()["ms"]
            yield compared(f"`{network}` in int8, against MXNet in {precision}", own, peer, "ms")
    yield from passes(model, image)


def untrained(network, folder):
    """Speed does not depend on the weights, and fresh heads find almost nothing, as trained ones do."""
    words = [
        "network.pretrained=null",
        "dataset=shapes",
        "dataset.train_images=4",
        "dataset.val_images=2",
        "detect.top_k=400",
    ]
    settings = Request([f"network={network}", *words]).settings()
    path = folder / f"{network}.safetensors"
    file.save(setup.first_model(settings, setup.load_dataset(settings), None), path)
    return path


def passes(path, image):
    """What each optimising pass gains, on top of those before it."""
    model = file.load(path)
    graphs = {"none": optimize.embed_input(model.graph, model.weights, model.settings.input)}
    graphs["Folding batch norm"] = optimize.fold_batchnorm(*graphs["none"])
    graphs["Merging heads"] = optimize.merge_heads(*graphs["Folding batch norm"])
    finish = make_finish(Coder.of(model.graph, model.settings.loss), model.settings)
    for name in ("mxnet", "torch"):
        _, backend, (device,) = choose(Request([f"backend={name}"]).settings())
        detectors = {
            key: Detector(model.settings, model.classes, name, backend.predictor(*graph, device), finish)
            for key, graph in graphs.items()
        }
        times = in_turns(
            {key: lambda each=each: bench(each, 1, image)["network_ms"] for key, each in detectors.items()}, 2
        )
        for before, after in zip(times, list(times)[1:], strict=False):
            yield compared(f"{after} on {name}, against without", times[after], times[before], "ms")
