"""Say how long a run will take, once its first steps have shown the machine's pace."""

import logging
import time

log = logging.getLogger(__name__)
STEPS_TO_WARM_UP = 8  # in which kernels are chosen and caches begin to fill
SECONDS_TO_WATCH = 4
WORTH_TELLING = 30  # seconds


class Forecast:
    def __init__(self, work: float) -> None:
        """`work` is all that the run has to do, in any unit."""
        self._work, self._steps, self._is_told = work, 0, False
        self._warm_at, self._work_when_warm = 0.0, 0.0

    def note_step(self, done: float) -> None:
        """`done` is the work so far."""
        self._steps += 1
        if self._steps <= STEPS_TO_WARM_UP:
            self._warm_at, self._work_when_warm = time.monotonic(), done
        watched = time.monotonic() - self._warm_at
        if self._is_told or watched < SECONDS_TO_WATCH:
            return
        self._is_told = True
        seconds_left = watched * (self._work - done) / (done - self._work_when_warm)
        if seconds_left >= WORTH_TELLING:
            log.info("At this pace it needs about %s more; train.minutes=N sets a time", _spell(seconds_left))


def _spell(seconds: float) -> str:
    minutes = round(seconds / 60)
    return f"{max(minutes, 1)} min" if minutes < 100 else f"{minutes / 60:.1f} hours"
