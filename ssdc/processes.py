"""Run ssdc again in a child process, which ends when its parent does."""

import os
import subprocess
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from typing import Any

PARENT = "SSDC_PARENT"


def start(arguments: Sequence[str], environment: Mapping[str, str], **streams: Any) -> subprocess.Popen[str]:
    environment = {**os.environ, **environment, PARENT: str(os.getpid())}
    # -P keeps a folder called ssdc in the working directory from being imported.
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "ssdc", *arguments], env=environment, encoding="utf-8", **streams
    )


def start_worker(code: str, environment: Mapping[str, str], descriptors: Sequence[int]) -> subprocess.Popen[bytes]:
    """Run Python code that imports from where this process does, with pipes for its input and output."""
    environment = {**os.environ, **environment, PARENT: str(os.getpid()), "PYTHONPATH": os.pathsep.join(sys.path)}
    # In a group of its own it does not get the terminal's Ctrl-C, so the parent alone decides how things end.
    apart: dict[str, Any] = {"process_group": 0, "pass_fds": descriptors}
    if sys.platform == "win32":
        apart = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
    command = [sys.executable, "-P", "-W", "ignore", "-c", code]
    return subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **apart)


def end_with_parent() -> None:
    def watch(parent: int) -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    if PARENT in os.environ and os.name == "posix":
        threading.Thread(target=watch, args=[int(os.environ.pop(PARENT))], daemon=True).start()
