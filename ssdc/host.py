"""What this machine offers: cores, GPUs and optional packages."""

import importlib
import os
import re
import threading
import warnings
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from types import ModuleType

from ssdc.diagnostics import SsdcError, first_line

STDERR = 2
CPU_INFO = Path("/proc/cpuinfo")
CGROUP_QUOTA = Path("/sys/fs/cgroup/cpu.max")
# Held while anything that the whole process shares is borrowed: the environment, standard error, the warning filters,
# Hydra or matplotlib's settings. Two threads that did so at once would each put back the other's values.
GLOBAL_STATE = threading.RLock()


def allowed_cores() -> Collection[int]:
    return os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else range(os.cpu_count() or 1)


def cores() -> int:
    """The cores that this process may really use, which in a container is fewer than it can see."""
    usable = len(allowed_cores())
    if CGROUP_QUOTA.exists():
        quota, period = CGROUP_QUOTA.read_text().split()
        if quota != "max":
            usable = min(usable, max(1, round(int(quota) / int(period))))
    return usable


def own_cores() -> int:
    """This process's share, where torchrun has started one for each GPU."""
    return max(1, cores() // int(os.environ.get("LOCAL_WORLD_SIZE", 1)))


def has_bfloat16() -> bool:
    """Whether the processor multiplies in bfloat16 itself. Where that is emulated, it is many times slower."""
    return CPU_INFO.exists() and bool(re.search(r"\b(avx512|amx)_bf16\b", CPU_INFO.read_text()))


def thread_count(asked: int | None) -> int:
    return fixed_thread_count(asked) or cores()


def fixed_thread_count(asked: int | None) -> int | None:
    """The user's own, from the settings or the environment."""
    from_environment = os.environ.get("OMP_NUM_THREADS", "")
    return asked or (int(from_environment) if from_environment.isdigit() else None)


def brief_spinning() -> dict[str, str]:
    """Variables that make OpenMP's threads sleep soon when they have to wait, unless the user has chosen how they do.

    By default they spin for milliseconds after each op, on the very core that the thread they wait for needs when
    another program has taken its own.
    """
    variables = {"GOMP_SPINCOUNT": "10000", "KMP_BLOCKTIME": "1"}  # GNU's turns; Intel's and LLVM's milliseconds
    return {} if os.environ.keys() & {"OMP_WAIT_POLICY", *variables} else variables


@contextmanager
def environment(**variables: str) -> Iterator[None]:
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            del os.environ[name]
        os.environ.update(before)


def ignore_warnings() -> AbstractContextManager[None]:
    """This also takes back the filters that a library adds as it is imported."""
    return warnings.catch_warnings(action="ignore")


@contextmanager
def hide_native_output() -> Iterator[None]:
    """Native libraries write their greetings straight to standard error."""
    saved = os.dup(STDERR)
    with open(os.devnull, "w") as nowhere:
        os.dup2(nowhere.fileno(), STDERR)
    try:
        yield
    finally:
        os.dup2(saved, STDERR)
        os.close(saved)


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
        with GLOBAL_STATE, ignore_warnings():
            return importlib.import_module(module)
    except (ImportError, OSError) as error:
        raise SsdcError(
            "missing-package",
            f"`{module}` cannot be loaded: {first_line(error)}",
            help=install_hint(extra),
        ) from None
