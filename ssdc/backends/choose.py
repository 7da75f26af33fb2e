"""Pick the backend and devices that the settings ask for."""

import importlib
import importlib.util
import logging
import os
import re
import sys
from typing import NamedTuple, cast

from ssdc import host
from ssdc.backends.protocol import Backend, Device
from ssdc.config.settings import Settings
from ssdc.diagnostics import SsdcError, count, first_line

log = logging.getLogger(__name__)

INSTALL = {
    "mxnet": "on x86-64 Linux, run `pip install requests setuptools && pip install --no-deps mxnet==1.9.1`; "
    "or use backend=torch",
    "torch": "install PyTorch with `pip install torch`",
}
MXNETS_LIBRARIES = {  # a pattern for those that the system may lack, and what to do then
    r"lib(gomp|quadmath)\.so": "install the system libraries that MXNet needs, with "
    "`apt-get install libgomp1 libquadmath0` or `dnf install libgomp libquadmath`, or use backend=torch",
    r"lib(cu|nccl|nv)\w*\.so": "install CUDA 11.2, cuDNN and NCCL for this build of MXNet, go back to the "
    "CPU build with `pip install --force-reinstall --no-deps mxnet==1.9.1`, or use backend=torch",
}
FOR_A_GPU = "a GPU needs its driver and a CUDA build of PyTorch or MXNet (see docs/installing.md); or use device=cpu"


class Chosen(NamedTuple):
    name: str
    backend: Backend
    devices: list[Device]


def choose(settings: Settings) -> Chosen:
    devices = [parse_device(text) for text in settings.device]
    if len({device.kind for device in devices}) > 1 or len(set(devices)) < len(devices):
        raise SsdcError(
            "device", "a list needs different devices of one kind", "device", help="as in device=[gpu:0,gpu:1]"
        )
    if settings.backend and settings.backend not in INSTALL:
        message = f"{settings.backend} runs only exported .onnx files"
        raise SsdcError("backend", message, "backend", help="use backend=mxnet or backend=torch")
    installed = [name for name in INSTALL if importlib.util.find_spec(name)]
    names = [settings.backend] if settings.backend else installed or ["torch"]
    needed = max(device.number + 1 for device in devices) if devices[0].kind == "gpu" else 0
    seen = []
    for name in names:
        try:
            backend = load(name, settings.threads, on_cpu=not needed)
        except SsdcError as error:
            if name == names[-1]:
                raise
            log.info("%s, so this tries backend=%s", error.message, names[-1])
            continue
        if not needed or backend.gpu_count() >= needed:
            if needed and not settings.backend:
                log.info("Using backend=%s, which can reach the GPU", name)
            return Chosen(name, backend, devices)
        seen.append(f"{name} sees {count(backend.gpu_count(), 'GPU')}")
    raise SsdcError(
        "no-gpu", f"GPU {needed - 1} cannot be used here", "device", note=", and ".join(seen), help=FOR_A_GPU
    )


def load(name: str, threads: int | None, on_cpu: bool = False) -> Backend:
    """A framework has one thread count for the whole process. Once it runs, only asking for `threads` changes that."""
    # These are read once, as a framework starts. Without the first, MXNet takes half the cores.
    variables = {"OMP_NUM_THREADS": str(host.thread_count(threads)), **host.brief_spinning()}
    if on_cpu:
        # Its usual engine runs a second team of threads, and on a CPU the two only get in each other's way.
        variables["MXNET_ENGINE_TYPE"] = os.environ.get("MXNET_ENGINE_TYPE", "NaiveEngine")
    runtime = f"ssdc.backends.{name}.runtime"
    try:
        with host.GLOBAL_STATE:
            if runtime in sys.modules and not threads:
                return cast(Backend, sys.modules[runtime])
            keeps_its_count = name in sys.modules and not threads
            with host.environment(**variables), host.hide_native_output(), host.ignore_warnings():
                backend: Backend = importlib.import_module(runtime)
                backend.start(None if keeps_its_count else host.thread_count(threads))
    except (ImportError, OSError, AttributeError) as error:
        cause = first_line(error)
        raise SsdcError(
            "backend", f"{name} cannot be loaded: {cause}", "backend", help=remedy_for(name, cause)
        ) from None
    return backend


def remedy_for(name: str, cause: str) -> str:
    """What to do about a backend that does not load."""
    for pattern, remedy in MXNETS_LIBRARIES.items():
        if name == "mxnet" and re.search(pattern, cause):
            return remedy
    return INSTALL[name]


def parse_device(text: str) -> Device:
    if not (match := re.fullmatch(r"(cpu|gpu|cuda)(?::(\d+))?", text.lower())):
        raise SsdcError(
            "device", f"`{text}` is not a device", "device", help="use device=cpu, device=gpu or device=gpu:1"
        )
    return Device("cpu" if match[1] == "cpu" else "gpu", int(match[2] or 0))
