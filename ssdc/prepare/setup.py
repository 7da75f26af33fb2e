"""Shape a network to a dataset, and settle everything that a run needs before its first step."""

import logging
from dataclasses import replace

import numpy as np

from ssdc.config.load import presets_with_weights
from ssdc.config.settings import Settings
from ssdc.data import dataset as datasets
from ssdc.data.augment.transform import Transform
from ssdc.data.records import Dataset
from ssdc.diagnostics import SsdcError, listing
from ssdc.model.file import Model
from ssdc.passes import fit
from ssdc.passes.pipeline import POOR_COVERAGE, Compiled, compile_network, fit_network
from ssdc.prepare.defaults import settled, with_augmentation
from ssdc.prepare.weights import starting_weights

log = logging.getLogger(__name__)


def load_dataset(settings: Settings, roles: tuple[str, ...] = ("train", "val")) -> Dataset:
    dataset = datasets.load(settings.dataset, settings.seed, roles)
    return datasets.as_one_class(dataset) if settings.loss.map_object_to_agnostic else dataset


def training_boxes(settings: Settings, dataset: Dataset) -> np.ndarray:
    return np.concatenate(Transform(settings).boxes(dataset.splits["train"].records))


def compile_for(settings: Settings, dataset: Dataset) -> Compiled:
    """Compile with the dataset's classes and, if the network asks for it, anchors fitted to its training boxes."""
    if settings.num_classes not in (None, len(dataset.classes)):
        message = f"the data has {len(dataset.classes)} classes, not {settings.num_classes}: {listing(dataset.classes)}"
        raise SsdcError("conflict", message, "num_classes", help="set num_classes=null, and it follows from the data")
    settings = replace(settings, num_classes=len(dataset.classes), dataset=datasets.pinned(settings.dataset))
    settings = with_augmentation(settings, dataset)
    if settings.network.fit_anchors:
        augmented = Transform(settings).sample_boxes(dataset.splits["train"].records)
        settings = fit_network(settings, training_boxes(settings, dataset), augmented)
    return compile_network(settings)


def first_model(settings: Settings, dataset: Dataset, earlier: Model | None, devices: int = 1) -> Model:
    network = settings.network
    if earlier:
        settings = _fine_tuning(settings, dataset, earlier)
    elif network.pretrained:
        settings = replace(settings, input=network.pretrained.input)
    else:
        better = " or ".join(f"network={name}" for name in presets_with_weights()[:2])
        log.info(
            "%s has no pretrained weights, so it starts from nothing; on photographs %s learns far sooner",
            network.name,
            better,
        )
    compiled = compile_for(settled(settings, dataset, bool(earlier or network.pretrained), devices), dataset)
    weights = starting_weights(compiled.graph, compiled.settings, dataset.classes, earlier)
    return Model(compiled.settings, dataset.classes, compiled.graph, weights)


def _fine_tuning(settings: Settings, dataset: Dataset, earlier: Model) -> Settings:
    """Fitted anchors are kept, with their heads, unless they suit the new boxes badly."""
    settings = replace(settings, input=earlier.settings.input)
    if settings.network == earlier.settings.network and all(level.tap.boxes for level in earlier.graph.levels):
        levels = compile_network(settings, check=False).graph.levels
        if fit.covered(levels, training_boxes(settings, dataset)).mean() < POOR_COVERAGE:
            return replace(settings, network=replace(settings.network, fit_anchors=True))
    return settings
