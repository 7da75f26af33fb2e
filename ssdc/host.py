"""What this machine offers: cores, GPUs and optional packages."""

import importlib
import os
import re
from pathlib import Path
from types import ModuleType

from ssdc.diagnostics import SsdcError, first_line

CGROUP_QUOTA = Path("/sys/fs/cgroup/cpu.max")


def cores() -> int:
    """The cores that this process may really use, which in a container is fewer than it can see."""
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if CGROUP_QUOTA.exists():
        quota, period = CGROUP_QUOTA.read_text().split()
        if quota != "max":
            usable = min(usable, max(1, round(int(quota) / int(period))))
    return usable


def thread_count(asked: int | None) -> int:
    from_environment = os.environ.get("OMP_NUM_THREADS", "")
    return asked or (int(from_environment) if from_environment.isdigit() else 0) or cores()


def gpu_count() -> int:
    """NVIDIA's GPUs that this process may use, counted without loading a framework."""
    if "CUDA_VISIBLE_DEVICES" in os.environ:
        return len(re.findall(r"[^,\s]+", os.environ["CUDA_VISIBLE_DEVICES"]))
    return len(list(Path("/dev").glob("nvidia[0-9]*")))


def install_hint(extra: str) -> str:
    return f'in the ssdc checkout, run: pip install ".[{extra}]"'


def require(module: str, extra: str) -> ModuleType:
    """Import an optional package, or say which extra brings it."""
    try:
        return importlib.import_module(module)
    except (ImportError, OSError) as error:
        raise SsdcError(
            "missing-package",
            f"`{module}` cannot be loaded: {first_line(error)}",
            help=install_hint(extra),
        ) from None
