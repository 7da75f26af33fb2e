"""Run ssdc again in a child process, which ends when its parent does."""

import os
import subprocess
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from typing import Any

PARENT = "SSDC_PARENT"


def start(arguments: Sequence[str], environment: Mapping[str, str], **streams: Any) -> "subprocess.Popen[str]":
    environment = {**os.environ, **environment, PARENT: str(os.getpid())}
    # -P keeps a folder called ssdc in the working directory from being imported.
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "ssdc", *arguments], env=environment, encoding="utf-8", **streams
    )


def end_with_parent() -> None:
    def watch(parent: int) -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    if PARENT in os.environ and os.name == "posix":
        threading.Thread(target=watch, args=[int(os.environ.pop(PARENT))], daemon=True).start()
