"""`compile` and `inspect` against importing MXNet, and compile time against the size of the graph."""

import sys
import time

from benchmarks.measuring import SSDC, Row, in_turns, run
from ssdc.config.load import Request
from ssdc.passes.pipeline import compile_network


def measure(places):
    vgg = ["network=vgg16_reduced", "data_shape=512"]
    commands = {
        "import": [sys.executable, "-c", "import ssdc.backends.mxnet.library"],
        "compile": [*SSDC, "compile", *vgg, f"out={places.out / 'compiled'}", "overwrite=true"],
        "inspect": [*SSDC, "inspect", *vgg],
    }
    times = in_turns({name: lambda command=command: run(*command).seconds for name, command in commands.items()}, 7)
    for name in ("compile", "inspect"):
        share = f"{times[name] / times['import']:.2f} of it"
        yield Row(f"`ssdc {name}` against `import mxnet`", f"{times[name]:.2f} s", f"{times['import']:.2f} s", share)

    def compile_time(repeat):
        settings = Request(["network=resnet101", f"network.backbone.stage3.repeat={repeat}"]).settings()
        start = time.perf_counter()
        compile_network(settings, check=False)
        return time.perf_counter() - start

    times = in_turns({1: lambda: compile_time(23), 10: lambda: compile_time(320)}, 3)
    yield Row(
        "Passes on ten times ResNet-101, against once",
        f"{times[10]:.2f} s",
        f"{times[1]:.3f} s",
        f"{times[10] / times[1]:.1f} times as long",
    )
