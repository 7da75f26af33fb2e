"""A training run from start to finish: new, fine-tuned or resumed."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ssdc import runs
from ssdc.backends.choose import Chosen, choose
from ssdc.config.load import Request
from ssdc.config.settings import Settings, Settled
from ssdc.data import leaks, validation
from ssdc.data.dataset import warn_of_problems
from ssdc.data.records import Dataset, Problem
from ssdc.data.seen import NOTHING, Past, Seen, SplitByName, after_training
from ssdc.diagnostics import RunError, SsdcError, count, listing
from ssdc.evaluate.history import History, best_epoch
from ssdc.model import file
from ssdc.model.file import Model, Progress
from ssdc.prepare import setup
from ssdc.prepare.defaults import check_batch
from ssdc.train import events
from ssdc.train import folder as run_folder
from ssdc.train.freezing import what_learns
from ssdc.train.loop import Start, Trainer
from ssdc.train.request import settings_for
from ssdc.train.team import Team, is_spawned, launched_size, spawn, team_of
from ssdc.train.wrap_up import wrap_up

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Run:
    folder: Path
    history: History  # the lines of metrics.jsonl
    macs: int
    parameters: int

    @property
    def best(self) -> Path:
        return self.folder / runs.BEST

    @property
    def report(self) -> Path:
        return self.folder / runs.REPORT

    @property
    def map(self) -> float | None:
        """The validation mAP of `best`."""
        return best_epoch(self.history).get("map")

    def to_json(self) -> dict[str, Any]:
        figures = {"epochs": len(self.history), "seconds": self.history[-1]["seconds"]}
        return {"map": self.map, **figures, "macs": self.macs, "parameters": self.parameters, "model": str(self.best)}


def train(request: Request, started: float) -> Run:
    settings, earlier = settings_for(request)
    if launched_size() > 1 and not settings.backend:
        settings = replace(settings, backend="torch")
    if settings.train.tensorboard:
        events.library()  # it may be missing, which is better known now
    chosen = choose(settings)
    with team_of(chosen, settings) as team:
        if not settings.resume:
            runs.check_free(settings, runs.TRAINING_FILES)
        past = _find_past(settings, earlier)
        dataset = setup.load_dataset(settings, past=past)
        twins = leaks.find_twins(dataset, leaks.QUICK_LOOK) if team.leads else []
        if not is_spawned():  # the parent has said all this
            _summarise(dataset, twins)
        if settings.resume and not earlier and isinstance(past, Seen):
            validation.warn_if_unrecognised(dataset, past)
        devices = max(team.size, len(chosen.devices))
        model, done = _load_or_make_model(settings, dataset, earlier, devices)
        model = replace(model, category_ids=dataset.category_ids, past=after_training(dataset, past))
        check_batch(Settled.of(model.settings).train, devices)
        start = Start(model, done, dataset, chosen, team)
        try:
            if chosen.name == "torch" and len(team.devices) > 1:
                folder, history = _in_children(start)
            else:
                folder, history = _in_this_process(start, started, twins)
        except MemoryError:
            raise _out_of_memory(model.settings) from None
    return Run(folder, history, model.graph.macs(), model.graph.parameter_count())


def _in_this_process(start: Start, started: float, twins: list[Problem]) -> tuple[Path, History]:
    trainer = Trainer(start)
    with _begin(start) as workplace:
        trainer.run(workplace, started)
        wrap_up(trainer, start, workplace, twins)
        if start.team.leads:
            run_folder.finish(workplace)
    return runs.home(workplace), trainer.history


def _in_children(start: Start) -> tuple[Path, History]:
    """Set the run up, and let a process for each device resume it."""
    what_learns(start.model.graph, start.model.settings)  # refuses a bad pattern before anything is written
    with _begin(start) as workplace:
        folder = runs.home(workplace)
    spawn(workplace, start.model.settings)
    return folder, file.load_progress(folder / runs.LAST).history


@contextmanager
def _begin(start: Start) -> Iterator[Path]:
    """The folder to train in, which the leading process holds and has written the config to."""
    settings = start.model.settings
    folder = _choose_folder(settings, start.team)
    holding = run_folder.begin(folder, settings, start.done.history) if start.team.leads else nullcontext(folder)
    with holding as workplace:
        if not is_spawned():
            _announce(start.model, start.chosen, workplace, start.done)
        yield workplace


def _find_past(settings: Settings, earlier: Model | None) -> Past:
    """The images that the weights to start from have seen."""
    if settings.resume and (last := Path(settings.resume) / runs.LAST).exists():
        past = file.load_past(last)
        return SplitByName(settings.dataset, settings.seed) if isinstance(past, SplitByName) else past  # if it moved
    return earlier.past if earlier else NOTHING


def _load_or_make_model(
    settings: Settings, dataset: Dataset, earlier: Model | None, devices: int
) -> tuple[Model, Progress]:
    model, done = run_folder.load_saved(Path(settings.resume)) if settings.resume else (None, Progress())
    if model is None:
        return setup.first_model(settings, dataset, earlier, devices), done
    if model.classes != dataset.classes:
        message = f"the run was trained on {listing(model.classes)}, and the data now has {listing(dataset.classes)}"
        raise SsdcError("mismatch", message, dataset.root, help="start a new run from it with init=MODEL")
    return replace(model, settings=settings), done


def _choose_folder(settings: Settings, team: Team) -> Path:
    if settings.resume:
        return runs.home(Path(settings.resume))
    team.gather(None)  # every process has checked the folder before the leader writes to it
    return team.from_leader(lambda: runs.make_folder(settings, "runs"))


def _summarise(dataset: Dataset, twins: list[Problem]) -> None:
    splits = [
        f"{role if split.name == role else f'{role} ({split.name})'} "
        f"{count(len(split.records), 'image')}, {count(split.boxes, 'box')}"
        for role, split in dataset.splits.items()
    ]
    log.info("Data: %s, %s; %s", dataset.format, count(len(dataset.classes), "class"), "; ".join(splits))
    for twin in twins:
        log.warning("%s: %s; %s", *twin)
    warn_of_problems(dataset)


def _announce(model: Model, chosen: Chosen, folder: Path, done: Progress) -> None:
    settings, graph = Settled.of(model.settings), model.graph
    log.info(
        "Network: %s at %dx%d, %s, %.1f M parameters, %.2f GMACs",
        settings.network.name,
        *settings.size,
        count(len(graph.anchors()), "anchor"),
        graph.parameter_count() / 1e6,
        graph.macs() / 1e9,
    )
    verb = f"Resuming after epoch {len(done.history)} of" if done.history else "Training"
    place = ", ".join(settings.device)
    minutes = settings.train.minutes
    length = f"{minutes:g} min" if minutes else count(settings.train.epochs, "epoch")
    log.info("%s %s on %s (%s), in %s", verb, length, chosen.name, place, folder)
    if folder != runs.home(folder):
        log.info("What is in %s stays until this run has finished, and is replaced then", runs.home(folder))


def _out_of_memory(settings: Settings) -> RunError:
    train = Settled.of(settings).train
    halves = train.batch_size // train.accumulate % 2 == 0
    return RunError(
        "out-of-memory",
        f"{count(train.batch_size // train.accumulate, 'image')} at a time do not fit in memory",
        "train.batch_size",
        help=f"try train.batch_size={max(train.accumulate, train.batch_size // 2)}"
        + (f", or keep the batch and halve the memory with train.accumulate={2 * train.accumulate}" if halves else ""),
    )
