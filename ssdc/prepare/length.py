"""How long a run is, and how it is cut into batches, epochs and evaluations."""

import math
from typing import NamedTuple

from ssdc.config.settings import Settings
from ssdc.diagnostics import count
from ssdc.passes.pipeline import taps_on_offer
from ssdc.prepare.input_size import scale_to_input
from ssdc.prepare.machine import Machine
from ssdc.prepare.plan import Plan
from ssdc.prepare.survey import Survey
from ssdc.size import Size


class Needs(NamedTuple):
    """What training on whole images takes."""

    steps: int
    steps_per_class: int
    smallest_batch: int


FROM_NOTHING = Needs(steps=1280, steps_per_class=320, smallest_batch=8)
FROM_WEIGHTS = Needs(steps=640, steps_per_class=120, smallest_batch=4)
LARGEST_BATCH = 16
SMALLEST_SLICE = 4  # batch norm needs a few images in each part of a batch
STEPS_AN_EPOCH = 125  # a batch of whole images grows only while an epoch keeps this many
FEWEST_EPOCHS, MOST_EPOCHS = 8, 80
TRAINING_COST = 3  # of a pixel, over that of evaluating on it
EVALUATION_SHARE, EVALUATION_SHARE_WITH_WINDOWS = 0.25, 0.04

# Training on windows is measured in the pixels that it shows the network, which is what its time goes by.
FULL_PIXELS = 8e8
FULL_DEMAND = 4000  # images times classes, with the background as one
LEAST_EFFORT = 0.2
PIXELS_A_BATCH = 16 * 128 * 128
PIXELS_A_MINUTE = 6e7  # on two cores; only a first guess, since a timed run measures its own pace
GAIN_FROM_CACHING = 2.5  # pixels that cost as much as one does without a cache of features

BYTES_AN_ACTIVATION = 12  # in float32, with its gradient, and as much again for workspace and evaluation


def plan_length(plan: Plan, survey: Survey, from_weights: bool, machine: Machine) -> None:
    if window := plan.settings.augment.window_size:
        _plan_windows(plan, survey, window, machine)
    else:
        _plan_whole_images(plan, survey, FROM_WEIGHTS if from_weights else FROM_NOTHING, machine)


def _plan_whole_images(plan: Plan, survey: Survey, needs: Needs, machine: Machine) -> None:
    size = needs.smallest_batch
    while size < LARGEST_BATCH and survey.images >= 2 * size * STEPS_AN_EPOCH:
        size *= 2
    needed_steps = max(needs.steps, needs.steps_per_class * survey.classes)
    most_samples = (plan.settings.train.epochs or MOST_EPOCHS) * survey.images
    batch = plan.choose("train.batch_size", _fit_batch(size, most_samples / needed_steps, plan.settings, machine))
    steps = math.ceil(math.sqrt(machine.stamina) * needed_steps)
    _choose_epochs(plan, steps, math.ceil(survey.images / batch), f"for {count(survey.classes, 'class')}")
    _space_evaluations(plan, survey.validation_images / survey.images, EVALUATION_SHARE)


def _plan_windows(plan: Plan, survey: Survey, window: Size, machine: Machine) -> None:
    train, seen = plan.settings.train, scale_to_input(survey.image_size, plan.settings)
    covering = seen.area / window.area
    inputs = survey.images * max(1, seen.area / plan.settings.size.area)  # a tiled image counts for its tiles
    effort = min(max(inputs * (survey.classes + 1) / FULL_DEMAND, LEAST_EFFORT), 1)

    size = min(PIXELS_A_BATCH / window.area, LARGEST_BATCH)
    needed_steps = effort * FULL_PIXELS / PIXELS_A_BATCH
    most_samples = (train.epochs or math.inf) * survey.images * covering
    batch = plan.choose("train.batch_size", _fit_batch(size, most_samples / needed_steps, plan.settings, machine))

    pixels = train.minutes * PIXELS_A_MINUTE if train.minutes else effort * FULL_PIXELS
    pixels *= GAIN_FROM_CACHING if plan.settings.augment.views else machine.stamina
    steps = train.iterations or math.ceil(pixels / (batch * window.area))

    affordable = math.inf if train.epochs else steps * batch / (FEWEST_EPOCHS * survey.images)
    needed = 1 if train.epochs else steps * batch / (MOST_EPOCHS * survey.images)
    per_image = plan.choose("augment.window.per_image", max(1, round(needed), round(min(covering, affordable))))
    reason = f"for {count(survey.images, 'image')} of {count(survey.classes, 'class')}; train.minutes=N sets a time"
    _choose_epochs(plan, steps, math.ceil(per_image * survey.images / batch), reason)
    pixel_ratio = survey.validation_images * covering / (survey.images * per_image)
    _space_evaluations(plan, pixel_ratio, EVALUATION_SHARE_WITH_WINDOWS)


def _fit_batch(on_a_cpu: float, largest: float, settings: Settings, machine: Machine) -> int:
    """A GPU's greater stamina goes half into the batch and half into the steps, as far as its memory allows.

    A batch above `largest` would leave the epochs too few steps, and a GPU would end with a worse model than a CPU.
    """
    parts = settings.train.accumulate * machine.devices
    usual = max(on_a_cpu, SMALLEST_SLICE)
    grown = min(usual * math.sqrt(machine.stamina), largest)
    size = 2 ** round(math.log2(max(usual, grown)))
    each = max(size // parts, SMALLEST_SLICE)
    if machine.gpu:
        each = max(2, min(each, machine.gpu.memory // _estimate_bytes(settings)))
    return int(parts * each)


def _estimate_bytes(settings: Settings) -> float:
    """That one sample takes in training."""
    share = (settings.augment.window_size or settings.size).area / settings.size.area
    return BYTES_AN_ACTIVATION * share * sum(math.prod(node.shape) for node in taps_on_offer(settings))


def _choose_epochs(plan: Plan, steps: int, steps_an_epoch: int, reason: str) -> None:
    train = plan.settings.train
    if train.iterations:
        needed = math.ceil(train.iterations / steps_an_epoch)
        if plan.choose("train.epochs", needed) != needed:
            plan.set("train.iterations", None)
        return
    epochs = min(max(math.ceil(steps / steps_an_epoch), FEWEST_EPOCHS), MOST_EPOCHS)
    plan.choose("train.epochs", epochs, "" if train.minutes else f"{count(epochs * steps_an_epoch, 'step')}, {reason}")


def _space_evaluations(plan: Plan, pixel_ratio: float, share: float) -> None:
    """Let them take about this `share` of the time. `pixel_ratio` is an evaluation's pixels over an epoch's."""
    plan.choose("train.eval_every", max(1, math.ceil(pixel_ratio / TRAINING_COST / share)))
