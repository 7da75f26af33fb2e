"""The entry point: start quickly, and turn each way of ending into a message and an exit status."""

import gc
import os
import sys
import time
import warnings


def run() -> None:
    started = time.time()
    warnings.simplefilter("ignore")  # libraries' warnings are not for the user
    # OpenCV reads these as it starts. Its own pool of threads would only compete with the network's.
    os.environ.setdefault("OPENCV_FOR_THREADS_NUM", "1")
    os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
    try:
        # Imports make many objects and no garbage, so collecting during them only costs time.
        gc.disable()
        from ssdc import processes
        from ssdc.cli import terminal
        from ssdc.cli.commands import app
        from ssdc.diagnostics import RunError, SsdcError, StallError

        gc.freeze()
        gc.set_threshold(50_000)
        gc.enable()
        terminal.watch()
        processes.end_with_parent()
        try:
            app(prog_name="ssdc", obj=started)
        except SsdcError as error:
            failure = error
        except MemoryError:
            failure = RunError("out-of-memory", "there is not enough memory", help="use a smaller data_shape or batch")
        except OSError as error:
            failure = RunError(
                "system", error.strerror or str(error), error.filename or "", help="check the path and its permissions"
            )
        finally:
            gc.freeze()  # nor is there any point in collecting on the way out
        terminal.print_error(failure)
        leave = os._exit if isinstance(failure, StallError) else sys.exit
        leave(failure.exit_status)
    except KeyboardInterrupt:
        sys.exit(130)
