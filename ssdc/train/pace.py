"""How many steps a run has: a fixed number, or as many as fit into its time."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager

from ssdc.config.settings import SettledTrain
from ssdc.train.team import Team

STEPS_BETWEEN_ESTIMATES = 5
SECONDS_TO_WRAP_UP = 3  # for the last files and the plots
SMALLEST_LAST_EPOCH = 0.03  # of the time; by then the rate is too low for more steps to matter


class Pace:
    """A run of a fixed length. Epochs count from 1, and steps from 0."""

    def __init__(self, settings: SettledTrain, steps_an_epoch: int) -> None:
        self.steps_an_epoch = steps_an_epoch
        self.total_steps = settings.iterations or settings.epochs * steps_an_epoch

    @property
    def epochs(self) -> int:
        return math.ceil(self.total_steps / self.steps_an_epoch)

    def count_steps(self, epoch: int) -> int:
        return min(self.steps_an_epoch, max(1, self.total_steps - (epoch - 1) * self.steps_an_epoch))

    def steps_of(self, epoch: int) -> Iterator[int]:
        first = (epoch - 1) * self.steps_an_epoch
        return iter(range(first, first + self.count_steps(epoch)))

    def is_over(self, epochs_done: int) -> bool:
        return epochs_done >= self.epochs

    @contextmanager
    def evaluating(self) -> Iterator[None]:
        yield


class TimedPace(Pace):
    """Estimates again and again how many steps will fit, so that the schedule comes to its end as the time does."""

    def __init__(
        self, settings: SettledTrain, steps_an_epoch: int, team: Team, started: float, evaluation_steps: float
    ) -> None:
        """A resumed run counts as `started` earlier by the time that it has had.

        Until an evaluation has been timed, it is taken to cost as much as `evaluation_steps`.
        """
        super().__init__(settings, steps_an_epoch)
        self._team, self._seconds = team, 60 * (settings.minutes or math.inf)
        self._deadline = started + self._seconds - SECONDS_TO_WRAP_UP
        self._steps_between_evaluations = settings.eval_every * steps_an_epoch
        self._evaluation_steps = evaluation_steps
        self._steps_taken, self._seconds_stepping = 0, 0.0

    def steps_of(self, epoch: int) -> Iterator[int]:
        first = (epoch - 1) * self.steps_an_epoch
        # Each epoch takes a few steps whatever was estimated before, as after a resume there is no estimate yet.
        self.total_steps = max(self.total_steps, first + STEPS_BETWEEN_ESTIMATES)
        for step in range(first, first + self.steps_an_epoch):
            if step >= self.total_steps:
                return
            began = time.time()
            yield step
            self._steps_taken += 1
            self._seconds_stepping += time.time() - began
            if self._steps_taken % STEPS_BETWEEN_ESTIMATES == 0:
                self.total_steps = step + 1 + self._team.from_leader(self._count_steps_left)

    def is_over(self, epochs_done: int) -> bool:
        if self._steps_taken >= STEPS_BETWEEN_ESTIMATES and super().is_over(epochs_done):
            return True
        too_little = SMALLEST_LAST_EPOCH * self._seconds
        return bool(epochs_done) and self._team.from_leader(lambda: self._seconds_left < too_little)

    @contextmanager
    def evaluating(self) -> Iterator[None]:
        began = time.time()
        yield
        self._evaluation_steps = (time.time() - began) / self._step_seconds

    def _count_steps_left(self) -> int:
        step_with_evaluation = self._step_seconds * (1 + self._evaluation_steps / self._steps_between_evaluations)
        return max(0, math.floor(self._seconds_left / step_with_evaluation))

    @property
    def _step_seconds(self) -> float:
        return self._seconds_stepping / max(1, self._steps_taken)

    @property
    def _seconds_left(self) -> float:
        """Before the last evaluation has to begin."""
        return self._deadline - self._evaluation_steps * self._step_seconds - time.time()
