"""What this machine offers: cores, and optional packages."""

import importlib
import os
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


def require(module: str, extra: str) -> ModuleType:
    """Import an optional package, or say which extra brings it."""
    try:
        return importlib.import_module(module)
    except (ImportError, OSError) as error:
        raise SsdcError(
            "missing-package",
            f"`{module}` cannot be loaded: {first_line(error)}",
            help=f'in the ssdc checkout, run: pip install ".[{extra}]"',
        ) from None
