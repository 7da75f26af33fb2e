"""Shape a network to a dataset, and settle everything that a run needs before its first step."""

import logging
from dataclasses import replace

import numpy as np

from ssdc.config.network import Input
from ssdc.config.settings import Settings
from ssdc.data import dataset as datasets
from ssdc.data.augment.transform import Transform
from ssdc.data.records import Dataset
from ssdc.data.seen import NOTHING, Past
from ssdc.diagnostics import SsdcError, listing
from ssdc.model.file import Model
from ssdc.passes.pipeline import Compiled, compile_network
from ssdc.prepare.anchors import fit_network
from ssdc.prepare.carrying import adopt_anchors, keeps_backbone
from ssdc.prepare.defaults import plan_augmentation, plan_caps, plan_rates
from ssdc.prepare.framing import plan_framing
from ssdc.prepare.frozen import plan_freezing, plan_views
from ssdc.prepare.length import plan_length
from ssdc.prepare.machine import Machine
from ssdc.prepare.plan import Plan
from ssdc.prepare.survey import Survey
from ssdc.prepare.weights import starting_weights

log = logging.getLogger(__name__)


def load_dataset(
    settings: Settings, roles: tuple[str, ...] = ("train", "val"), past: Past = NOTHING, scoring: bool = False
) -> Dataset:
    dataset = datasets.load(settings.dataset, settings.seed, roles, past=past, scoring=scoring)
    return datasets.as_one_class(dataset) if settings.loss.map_object_to_agnostic else dataset


def training_boxes(settings: Settings, dataset: Dataset) -> np.ndarray:
    return np.concatenate(Transform(settings).boxes(dataset.splits["train"].records))


def make_plan(settings: Settings, dataset: Dataset, devices: int = 1) -> Plan:
    """Settle from the data whatever is left unset. Planning its result again changes nothing."""
    plan, survey = Plan(settings), Survey.of(dataset)
    from_weights = bool(settings.init or settings.network.pretrained)
    plan_freezing(plan)
    plan_framing(plan, survey)
    plan_views(plan, survey, from_weights)
    plan_augmentation(plan, dataset)
    plan_length(plan, survey, from_weights, Machine.of(settings, devices))
    plan_rates(plan, from_weights)
    plan_caps(plan, dataset)
    return plan


def compile_for(settings: Settings, dataset: Dataset, earlier: Model | None = None) -> Compiled:
    """Compile planned settings with the dataset's classes and, if the network asks, anchors fitted to its boxes."""
    if settings.num_classes not in (None, len(dataset.classes)):
        message = f"the data has {len(dataset.classes)} classes, not {settings.num_classes}: {listing(dataset.classes)}"
        raise SsdcError("conflict", message, "num_classes", help="set num_classes=null, and it follows from the data")
    settings = replace(settings, num_classes=len(dataset.classes), dataset=datasets.pin_paths(settings.dataset))
    if settings.network.fit_anchors:
        trained = earlier is not None and _has_anchors_of(earlier, settings)
        if earlier and not trained:
            settings = adopt_anchors(earlier, settings)
            trained = _has_anchors_of(earlier, settings)
        augmented = Transform(settings).sample_boxes(dataset)
        settings = fit_network(settings, training_boxes(settings, dataset), augmented, trained)
    return compile_network(settings)


def first_model(settings: Settings, dataset: Dataset, earlier: Model | None, devices: int = 1) -> Model:
    network = settings.network
    if not (earlier or network.pretrained):
        advice = "on photographs, a preset that has them learns far sooner"
        log.info("%s has no pretrained weights, so it starts from nothing; %s", network.name, advice)
    plan = make_plan(settings, dataset, devices)
    if plan.choices:
        log.info("From the data:%s", "".join(f"\n  {choice}" for choice in plan.choices))
    compiled = compile_for(plan.settings, dataset, earlier)
    weights = starting_weights(compiled.graph, compiled.settings, dataset.classes, earlier)
    resolved = replace(compiled.settings, input=_choose_normalisation(compiled, earlier))
    return Model(resolved, dataset.classes, compiled.graph, weights)


def _choose_normalisation(compiled: Compiled, earlier: Model | None) -> Input:
    """It belongs to the weights that read the image, which are known only once fitting has chosen the layers."""
    settings = compiled.settings
    if earlier and keeps_backbone(earlier, compiled.graph, settings):
        return earlier.settings.input
    return settings.network.pretrained.input if settings.network.pretrained else settings.input


def _has_anchors_of(earlier: Model, settings: Settings) -> bool:
    """Whether the network's anchors are those that were fitted for the earlier model."""
    levels = compile_network(settings, check=False).graph.levels
    theirs = {level.name: level.tap.boxes for level in earlier.graph.levels}
    return all(level.tap.boxes for level in levels) and any(theirs.get(each.name) == each.tap.boxes for each in levels)
