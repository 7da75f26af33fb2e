"""ssdc from Python. The command line calls these functions and nothing else.

Overrides are the `KEY=VALUE` words of the command line. Mistakes raise `SsdcError`. Notes and warnings go to the
`ssdc` logger. Each function imports what it needs when it is called, so that `compile` never waits for a framework.
"""

from __future__ import annotations

import logging
import time
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ssdc import outputs
from ssdc.config.load import Request
from ssdc.diagnostics import RunError, SsdcError
from ssdc.inspect.network import Inspection
from ssdc.passes.pipeline import compile_network

if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    import numpy as np

    from ssdc.detect.job import Result
    from ssdc.doctor import Finding
    from ssdc.evaluate.results import ResultFormat
    from ssdc.evaluate.score import Evaluation
    from ssdc.export.job import Exported
    from ssdc.importers.job import Imported
    from ssdc.model.detector import Detector
    from ssdc.sweep.job import Sweep
    from ssdc.train.job import Run

__all__ = [
    "Network",
    "RunError",
    "SsdcError",
    "bench",
    "check_data",
    "compile",
    "convert_data",
    "detect",
    "doctor",
    "evaluate",
    "export",
    "import_model",
    "inspect",
    "load",
    "preview_data",
    "sweep",
    "train",
]

log = logging.getLogger(__name__)
File = str | PathLike[str]


@dataclass(frozen=True)
class Network(Inspection):
    """A compiled network."""

    @property
    def anchors(self) -> np.ndarray:
        return self.compiled.graph.anchors()

    def save(self) -> Path:
        """Write the symbols, anchors and config to `out`, and return that folder."""
        from ssdc.export.symbols import write_symbols

        return write_symbols(self.compiled)

    def plot_anchors(self, path: File) -> None:
        from ssdc.inspect import plots

        with outputs.writing(Path(path), self.compiled.settings.overwrite) as scratch:
            plots.plot_anchors(self, scratch)

    def plot_graph(self, path: File) -> None:
        from ssdc.inspect import plots

        with outputs.writing(Path(path), self.compiled.settings.overwrite) as scratch:
            plots.plot_graph(self.compiled.graph, scratch)

    def symbol(self, training: bool = False) -> Any:
        """An `mx.sym.Symbol`: the deploy symbol, or the training one."""
        from ssdc.export import own_loop

        return own_loop.symbol(self.compiled, training)

    def module(self) -> Any:
        """A `torch.nn.Module` from RGB images, 0 to 255, to offsets and logits, with its starting weights."""
        from ssdc.export import own_loop

        return own_loop.module(self.compiled)


def compile(*overrides: str, config_dir: File | None = None, config: File | None = None) -> Network:
    """Compile a network, for a dataset if one is named. Nothing is written before `save`."""
    return _network(_request(overrides, config_dir, config).with_default("recipe", "mxnet_ssd"))


def inspect(*overrides: str, config_dir: File | None = None, config: File | None = None) -> Network:
    """The network as `train` would build it. `to_json` gives its figures."""
    return _network(_request(overrides, config_dir, config))


def train(
    *overrides: str, config_dir: File | None = None, config: File | None = None, started: float | None = None
) -> Run:
    """Train, fine-tune or resume. `started` is the `time.time()` that logged seconds count from."""
    started = started or time.time()
    from ssdc.train import job

    return job.train(_request(overrides, config_dir, config), started)


def sweep(*overrides: str, command: str = "train", config_dir: File | None = None, config: File | None = None) -> Sweep:
    """Run `train`, `compile` or `inspect` once for each trial that Hydra's sweeper asks for."""
    from ssdc.sweep import job

    return job.sweep(command, _request(overrides, config_dir, config))


def load(model: File, *overrides: str) -> Detector:
    """Open a `.safetensors` or `.onnx` model, to call on a path or an RGB array."""
    from ssdc.model.opening import open_detector

    return open_detector(Path(model), Request(overrides))


def evaluate(
    model: File | None = None,
    *overrides: str,
    detections: File | None = None,
    save: File | None = None,
    format: ResultFormat = "coco",
    tiles: bool | None = None,
) -> Evaluation:
    """Score a model, or a file of detections. `save` is a folder for the figures, plots and detections."""
    from ssdc.evaluate import job

    request = Request(overrides)
    if (model is None) == (detections is None):
        raise SsdcError(
            "usage", "give a model, or --detections, and not both", help="as in: ssdc eval runs/a/best.safetensors"
        )
    if model is None:
        settings = request.alone()
        evaluation, dataset = job.evaluate_file(Path(detections or ""), settings)
    else:
        detector = load(model, *overrides, *_as_override(tiles))
        settings = detector.settings
        if save:
            job.check_saving(outputs.Output(Path(save), settings.overwrite), format, detector.classes)
        dataset = job.dataset_for(detector)
        evaluation = job.evaluate(detector, dataset)
        for notice in detector.list_notices():
            log.info("%s", notice)
    if save:
        job.save(evaluation, dataset, outputs.Output(Path(save), settings.overwrite), format)
    return evaluation


def detect(
    model: File,
    inputs: Sequence[File],
    *overrides: str,
    threshold: float | None = None,
    draw: File | None = None,
    save: File | None = None,
    format: ResultFormat = "coco",
    tiles: bool | None = None,
) -> Iterator[Result]:
    """Yield the detections in each image or video frame of some files and folders."""
    from ssdc.detect import job, saving

    detector = load(model, *overrides, *_as_override(tiles))
    if threshold is None:
        stated = "detect.confidence_threshold" in Request(overrides).given
        threshold = detector.settings.detect.confidence_threshold if stated else detector.threshold
    results = job.detect(detector, [Path(path) for path in inputs], threshold, Path(draw) if draw else None)
    names_truth = _names_dataset(Request(overrides))
    return saving.save(results, detector, Path(save), format, names_truth) if save else results


def export(
    model: File, *overrides: str, to: str = "onnx", out: File | None = None, int8: bool = False, raw: bool = False
) -> Exported:
    """Write a model for ONNX or MXNet. `raw` leaves decoding and suppression out."""
    from ssdc.export import job
    from ssdc.model import opening

    opened = opening.open_model(Path(model), Request(overrides))
    return job.export(opened, Path(model), to, Path(out) if out else None, int8, raw)


def import_model(
    symbol: File, params: File | None = None, *overrides: str, classes: Sequence[str] | File | None = None
) -> Imported:
    """Import an mxnet-ssd symbol. It needs `data_shape=`. `classes` is a list of names, or a file of them."""
    from ssdc.data import names
    from ssdc.importers import job

    if isinstance(classes, str | PathLike):
        classes = [name for _, name in sorted(names.read(Path(classes)).items())]
    return job.import_model(Path(symbol), Path(params) if params else None, Request(overrides), list(classes or ()))


def bench(model: File, *overrides: str, batch_size: int = 1, image: File | None = None) -> dict[str, Any]:
    """Median milliseconds a batch for each stage, after warm-up."""
    from ssdc import host
    from ssdc.detect import bench

    detector = load(model, *overrides)
    times = bench.bench(detector, batch_size, Path(image) if image else None)
    return {
        **times,
        "batch_size": batch_size,
        "threads": host.thread_count(detector.settings.threads),
        "backend": detector.runtime,
    }


def check_data(*overrides: str, config_dir: File | None = None) -> dict[str, Any]:
    """A dataset's splits, classes, box sizes and problems."""
    from ssdc.inspect import data
    from ssdc.prepare.setup import load_dataset

    settings = _request(overrides, config_dir).settings()
    return data.check(load_dataset(settings, ("train", "val", "test")), settings)


def preview_data(*overrides: str, out: File = "preview.jpg", images: int = 16, config_dir: File | None = None) -> Path:
    """Draw a sheet of augmented training images."""
    from ssdc.inspect import data
    from ssdc.prepare.setup import load_dataset

    settings = _request(overrides, config_dir).settings()
    path = Path(settings.out or out)
    path = path if path.suffix and not path.is_dir() else path / "preview.jpg"
    with outputs.writing(path, settings.overwrite) as scratch:
        data.preview(load_dataset(settings), settings, scratch, images)
    return path


def convert_data(
    *overrides: str, to: str, out: File | None = None, resize: int | None = None, shuffle: bool = False
) -> Path:
    """Write a dataset, with its images, in another format."""
    from ssdc.data import dataset
    from ssdc.export.dataset import check_free, write_dataset

    settings = Request(overrides).with_default("dataset.holdout", "0").alone()
    if not (out := out or settings.out):
        raise SsdcError("missing-key", "the converted data needs a folder", "--out", help="add --out DIR")
    check_free(Path(out), settings.overwrite)
    loaded = dataset.load(settings.dataset, settings.seed, ("train", "val", "test"))
    dataset.warn_of_problems(loaded)
    write_dataset(loaded, to, Path(out), settings.overwrite, resize, settings.seed if shuffle else None)
    return Path(out)


def doctor() -> list[Finding]:
    """Which backends, devices and extras work here, and for the others why not."""
    from ssdc.doctor import examine

    return examine()


def _request(overrides: Sequence[str], config_dir: File | None = None, config: File | None = None) -> Request:
    return Request(overrides, Path(config_dir) if config_dir else None, Path(config) if config else None)


def _as_override(tiles: bool | None) -> list[str]:
    return [] if tiles is None else [f"detect.tiles={tiles}"]


def _names_dataset(request: Request) -> bool:
    return any(key.partition(".")[0] == "dataset" for key in request.given)


def _network(request: Request) -> Network:
    if request.config and request.config.suffix == ".safetensors":
        from ssdc.config.load import to_stored
        from ssdc.model import file

        settings = replace(request, config=None).settings(to_stored(file.load(request.config).settings))
    else:
        settings = request.settings()
    if not (_names_dataset(request) or (settings.dataset.given and settings.network.fit_anchors)):
        return Network(compile_network(settings))
    from ssdc.prepare import setup

    dataset = setup.load_dataset(settings)
    plan = setup.make_plan(replace(settings, num_classes=None) if request.config else settings, dataset)
    compiled = setup.compile_for(plan.settings, dataset)
    classes = [label.name for label in dataset.splits["train"].labels()]
    return Network(compiled, setup.training_boxes(compiled.settings, dataset), classes, plan.choices)
