"""The training loop."""

import logging
import math
import time
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ssdc import host, progress
from ssdc.backends.choose import Chosen
from ssdc.backends.protocol import Course, Learner
from ssdc.config.settings import Settled
from ssdc.data.loader import Loader
from ssdc.data.records import Dataset, Record
from ssdc.diagnostics import RunError, listing
from ssdc.evaluate.history import best_epoch
from ssdc.evaluate.score import Evaluation
from ssdc.ir.graph import Graph, Weights
from ssdc.loss.multibox import MultiboxLoss, Terms
from ssdc.model.file import Model, Progress
from ssdc.passes.optimize import for_training
from ssdc.passes.pipeline import compile_network
from ssdc.passes.structure import frozen_start
from ssdc.train import folder as run_folder
from ssdc.train.crowding import Crowding
from ssdc.train.features import FeatureCache
from ssdc.train.forecast import Forecast
from ssdc.train.freezing import check_statistics, find_live_statistics, what_learns
from ssdc.train.pace import Pace, TimedPace
from ssdc.train.precision import settle_precision
from ssdc.train.schedule import rate_at
from ssdc.train.team import Team
from ssdc.train.validator import Validator

log = logging.getLogger(__name__)
SECONDS_BETWEEN_READINGS = 0.25  # reading a loss makes the host wait for a GPU
STEP_COST = 2.2  # in forward passes, with a frozen stem; too low a guess only ends a timed run a little early
LATEST = ".latest"  # ends the stored name of a weight itself, where the model holds its average


class Start(NamedTuple):
    """What a run starts from, or goes on from."""

    model: Model
    done: Progress
    dataset: Dataset
    chosen: Chosen
    team: Team


class Step(NamedTuple):
    terms: Terms
    records: list[Record]


def _compile_for_training(model: Model) -> Graph:
    """The same weights, in one octave of a window's size."""
    settings = model.settings
    if not settings.augment.window_size:
        return model.graph
    network = replace(settings.network, octaves=1)
    return compile_network(replace(settings, data_shape=settings.augment.window_size, network=network), False).graph


class Trainer:
    def __init__(self, start: Start) -> None:
        model, done, dataset, chosen, team = start
        settings = Settled.of(model.settings)
        train = settings.train
        self.model, self.history = model, list(done.history)
        self.best: Evaluation | None = None
        self._forecast: Forecast | None = None
        self._steps_taken = 0
        self._dataset, self._chosen, self._team = dataset, chosen._replace(devices=team.devices), team
        self._train, self._asked_threshold = train, settings.detect.threshold
        self._loader = Loader(dataset, settings, train.batch_size)
        self._pace = Pace(train, self._loader.steps)
        may_yield = not (settings.on_gpu or host.fixed_thread_count(settings.threads))
        self._crowding = Crowding(chosen.backend, may_yield)
        graph = _compile_for_training(model)
        self._loss = MultiboxLoss.of(graph, settings.loss)

        state = dict(done.optimizer_state)
        latest = {name: state.pop(name + LATEST, value) for name, value in model.weights.items()}
        graph, trained = what_learns(graph, settings)
        graph, weights = for_training(graph, latest, settings.input, trained)
        self._changing = [*trained, *find_live_statistics(graph)]
        slice_size = train.batch_size // train.accumulate // team.size
        check_statistics(graph, slice_size // len(team.devices))
        repeats_on_a_cpu = settings.augment.views and not settings.on_gpu and not settings.loss.native
        self._features = FeatureCache(settings, self._chosen) if repeats_on_a_cpu else None
        stem = self._features.stem_of(graph, weights, trained) if self._features else None
        self._stem_macs = frozen_start(graph, trained).macs() if stem else 0
        self._step_macs = STEP_COST * train.batch_size * (graph.macs() - self._stem_macs)
        decode = self._loader.cache.decode
        self._validator = Validator(dataset, self._chosen, team, decode, self._features, self._changing)
        course = Course(
            graph=graph,
            weights=weights,
            trained=trained,
            optimizer_state=state,
            averages={name: model.weights[name] for name in self._changing} if train.average else {},
            loss=self._loss,
            settings=settle_precision(settings, chosen.name, team),
            devices=team.devices,
            slice_size=slice_size,
            most_objects=self._loader.most_objects,
            total_steps=self._pace.total_steps,
            stem=stem,
        )
        self.learner: Learner = chosen.backend.learner(course)

    def run(self, folder: Path, started: float) -> None:
        before = self.history[-1]["seconds"] if self.history else 0
        if self._train.minutes:
            # Cached features are computed in the first steps and evaluation, and make those alike slower.
            first_step = self._step_macs + self._train.batch_size * self._stem_macs
            guess = self._validator.count_macs(self.model) / first_step
            self._pace = TimedPace(self._train, self._loader.steps, self._team, started - before, guess)
        else:
            self._forecast = Forecast(self._count_macs_left())
        is_over = self._pace.is_over(len(self.history))
        while not is_over and not self._has_stalled():
            epoch = len(self.history) + 1
            line = {"epoch": epoch, "seconds": 0, "loss": self.train_epoch(epoch)}
            self.model, state = self._take_snapshot()
            evaluation, is_over = None, self._pace.is_over(epoch)
            if "val" in self._dataset.splits and (epoch % self._train.eval_every == 0 or is_over):
                with self._pace.evaluating():
                    evaluation = self.evaluate(self.model)
                line["map"] = evaluation.map
                self.model = self._with_threshold(evaluation.threshold)
            line["seconds"] = round(before + time.time() - started, 2)
            self.history.append(line)
            if best_epoch(self.history) is line:
                self.best = evaluation
            if self._team.leads:
                run_folder.save_epoch(folder, self.model, Progress(self.history, state))
            log.info("%s", self._summary(line))
        if not is_over:
            log.info("Stopped early: %d evaluations brought no better mAP", self._train.patience)

    def train_epoch(self, epoch: int) -> float:
        """Returns the mean loss."""
        slices = self._loader.epoch(epoch, self._loss.prepare, self._team.rank, self._team.size)
        losses: list[float] = []
        unread: list[Step] = []
        last_reading = time.monotonic()
        task = progress.task(f"Epoch {epoch}/{self._pace.epochs}", self._pace.count_steps(epoch))
        with task as advance, self._crowding.stepping():
            for step in self._pace.steps_of(epoch):
                total, count, records = 0, 0, list[Record]()
                for _ in range(self._train.accumulate):
                    batch = next(slices)
                    terms = self.learner.backpropagate(batch.images, batch.prepared)
                    total, count, records = total + terms.total, count + terms.count, records + batch.records
                rate = rate_at(step, self._pace.total_steps, self._train)
                unread.append(Step(self.learner.update(rate, Terms(total, count), step + 1), records))
                self._count_step()
                if time.monotonic() - last_reading > SECONDS_BETWEEN_READINGS:
                    losses += map(self._read, unread)
                    advance(len(unread), f"loss {np.mean(losses):.3f}")
                    unread, last_reading = [], time.monotonic()
            losses += map(self._read, unread)
        return float(np.mean(losses))

    def evaluate(self, model: Model) -> Evaluation:
        return self._validator.evaluate(model)

    def _count_macs_left(self) -> float:
        first_step = len(self.history) * self._pace.steps_an_epoch
        steps, evaluation = self._pace.total_steps - first_step, self._validator.count_macs(self.model)
        if not self._features:
            evaluations = math.ceil((self._pace.epochs - len(self.history)) / self._train.eval_every)
            return steps * self._step_macs + evaluations * evaluation
        views = (self.model.settings.augment.views or 0) * len(self._dataset.splits["train"].records)
        return steps * self._step_macs + min(views, steps * self._train.batch_size) * self._stem_macs + evaluation

    def _count_step(self) -> None:
        self._steps_taken += 1
        self._crowding.note_step()
        if self._forecast:
            in_the_stem = self._features.computed_macs if self._features else 0
            self._forecast.note_step(self._steps_taken * self._step_macs + in_the_stem)

    def _take_snapshot(self) -> tuple[Model, Weights]:
        """The model as it is now, and what else is needed to go on from it."""
        weights, state = self.learner.weights(), self.learner.optimizer_state()
        learnt = {name: weights[name] for name in self._changing}
        if not all(np.isfinite(value).all() for value in learnt.values()):
            raise self._explain_divergence("the weights are", [])
        if self._train.average:
            state |= {name + LATEST: value for name, value in learnt.items()}
            learnt = self.learner.averages()
        return replace(self.model, weights=self.model.weights | learnt), state

    def _with_threshold(self, best: float) -> Model:
        """The model, with this as the default for detection unless the user has set one."""
        settings, asked = self.model.settings, self._asked_threshold
        detect = replace(settings.detect, threshold=best if asked is None else asked)
        return replace(self.model, settings=replace(settings, detect=detect))

    def _summary(self, line: dict[str, float]) -> str:
        epochs = max(self._pace.epochs, line["epoch"])
        epoch = f"{line['epoch']:{len(str(epochs))}}/{epochs}"
        scored = f"  mAP {line['map']:.3f}" if "map" in line else ""
        return f"Epoch {epoch}  loss {line['loss']:.3f}{scored}  {line['seconds']:.0f} s"

    def _read(self, step: Step) -> float:
        loss = float(step.terms.total) / max(1, float(step.terms.count))
        if not math.isfinite(loss):
            raise self._explain_divergence("the loss is", step.records)
        return loss

    def _explain_divergence(self, subject: str, records: list[Record]) -> RunError:
        return RunError(
            "diverged",
            f"{subject} not finite in epoch {len(self.history) + 1}",
            "train.lr",
            note=f"the batch holds {listing((record.picture for record in records), 64)}" if records else "",
            help=f"try a lower rate, such as train.lr={self._train.lr / 10:g}",
        )

    def _has_stalled(self) -> bool:
        scores = [line["map"] for line in self.history if "map" in line]
        patience = self._train.patience
        return bool(patience and scores and len(scores) - 1 - int(np.argmax(scores)) >= patience)
