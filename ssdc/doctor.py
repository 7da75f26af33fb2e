"""Find out which backends, devices and extras work here."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from ssdc import host
from ssdc.backends.choose import FOR_A_GPU, INSTALL, remedy_for
from ssdc.diagnostics import count

BACKEND = (
    "import ssdc.backends.choose as c; gpus = c.load('{0}', 1).gpu_count(); import {0} as m; print(m.__version__, gpus)"
)
RUNTIME = "import ssdc.backends.onnx.runtime as r, onnx; print(r.{0}().__version__.partition('-')[0])"
PLUGIN = "import hydra_plugins.hydra_{0}_{1}, {0} as m; print(m.__version__)"
QUIETLY = "try:\n {}\nexcept Exception as error:\n exit(getattr(error, 'message', str(error)))"
PROBES = {  # name: the code that tries it, and the extra that brings it
    "mxnet": (BACKEND.format("mxnet"), ""),
    "torch": (BACKEND.format("torch"), ""),
    "onnxruntime": (RUNTIME.format("onnxruntime"), "onnx"),
    "openvino": (RUNTIME.format("openvino"), "openvino"),
    "trackforge": ("import trackforge, importlib.metadata as m; print(m.version('trackforge'))", "track"),
    "tensorboard": ("import tensorboardX as m; print(m.__version__)", "tensorboard"),
    "optuna": (PLUGIN.format("optuna", "sweeper"), "optuna"),
    "joblib": (PLUGIN.format("joblib", "launcher"), "joblib"),
    "submitit": (PLUGIN.format("submitit", "launcher"), "submitit"),
    "ray": (PLUGIN.format("ray", "launcher"), "ray"),
}


class Finding(NamedTuple):
    name: str
    works: bool
    detail: str  # a version, or the cause
    remedy: str = ""


def examine() -> list[Finding]:
    with ThreadPoolExecutor(host.cores()) as pool:
        findings = list(pool.map(_probe, PROBES))
    gpus = {
        finding.name: int(finding.detail.split()[1])
        for finding in findings
        if finding.works and finding.name in INSTALL
    }
    seen = ", ".join(f"{name} sees {count(number, 'GPU')}" for name, number in gpus.items()) or "no backend loads"
    return [
        Finding("cpu", True, count(host.cores(), "core")),
        Finding("gpu", any(gpus.values()), seen, "" if any(gpus.values()) else FOR_A_GPU),
        *(finding._replace(detail=finding.detail.split()[0]) if finding.works else finding for finding in findings),
    ]


def _probe(name: str) -> Finding:
    """In a process of its own, since a broken library can crash the one that loads it."""
    code, extra = PROBES[name]
    result = subprocess.run(
        [sys.executable, "-P", "-c", QUIETLY.format(code)], capture_output=True, text=True, check=False
    )
    if result.returncode == 0:
        return Finding(name, True, result.stdout.strip().splitlines()[-1])
    cause = (result.stderr.strip().splitlines() or [f"it crashed with status {result.returncode}"])[-1]
    return Finding(name, False, cause, remedy_for(name, cause) if name in INSTALL else host.install_hint(extra))
