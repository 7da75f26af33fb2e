"""Train a graph on MXNet, data-parallel over the devices."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from ssdc.backends.mxnet import expressible, multibox, optimizers
from ssdc.backends.mxnet.executor import bind, context, failures_explained, symbol_json
from ssdc.backends.mxnet.library import mx
from ssdc.backends.mxnet.onednn import OneDnnWriter
from ssdc.backends.mxnet.symbol import SymbolWriter
from ssdc.backends.protocol import Course, Device, planes
from ssdc.backends.updating import share_of_newest
from ssdc.boxes.objects import padded_labels
from ssdc.config.settings import Detect
from ssdc.ir.graph import INPUT, Weights
from ssdc.loss.multibox import Terms
from ssdc.loss.targets import Truth
from ssdc.passes.structure import frozen_start


class MxLearner:
    def __init__(self, course: Course) -> None:
        self._course = course
        self._batch = course.slice_size // len(course.devices)
        self._requests = dict.fromkeys(course.trained, "add" if course.settings.accumulate > 1 else "write")
        self._frozen = frozen_start(course.graph, course.trained)
        self._features = self._frozen.outputs
        self._stems: list[Callable[[np.ndarray], list[Any]]] = []
        self._executors = [self._bind(device) for device in course.devices]
        self._gradients = {name: [e.grad_dict[name] for e in self._executors] for name in course.trained}
        self._clear_gradients()
        home = context(course.devices[0])
        self._state = {
            key: mx.nd.array(course.optimizer_state.get(key, np.zeros_like(course.weights[name])), home)
            for name in course.trained
            for key in course.state_names(name)
        }
        self._averages = {name: mx.nd.array(value, home) for name, value in course.averages.items()}
        first = self._executors[0]
        self._arrays = first.arg_dict | first.aux_dict
        self._store = None
        if len(course.devices) > 1:
            self._store = mx.kv.create("device" if home.device_type == "gpu" else "local")
            for name, gradients in self._gradients.items():
                self._store.init(name, gradients[0])

    def _bind(self, device: Device) -> Any:
        course, graph = self._course, self._course.graph
        self._stems.append(course.stem.predict if course.stem else self._bind_stem(device))
        shapes = {name: (self._batch, *graph[name].shape) for name in self._features}
        writer = OneDnnWriter if device.kind == "cpu" and mx.runtime.Features().is_enabled("MKLDNN") else SymbolWriter
        return bind(symbol_json(graph, self._features, writer), course.weights, device, shapes, self._requests)

    def _bind_stem(self, device: Device) -> Callable[[np.ndarray], list[Any]]:
        """The frozen start of the network gets an executor of its own, fused and with nothing kept for gradients."""
        stem = self._frozen
        executor = bind(symbol_json(stem), self._course.weights, device, {INPUT: (self._batch, *stem[INPUT].shape)})
        return lambda images: executor.forward(is_train=False, **{INPUT: planes(images)})

    @failures_explained()
    def backpropagate(self, images: np.ndarray, truth: Truth) -> Terms:
        for stem, executor, share in zip(self._stems, self._executors, self._shares(images), strict=True):
            executor.forward(is_train=True, **dict(zip(self._features, stem(share), strict=True)))
        offsets, logits = self._outputs(2)
        with np.errstate(all="ignore"):  # the trainer reports a loss that is not finite
            terms, gradients = self._course.loss(offsets, logits, truth)
        by_device = zip(*map(self._shares, gradients), strict=True)
        for executor, device, shares in zip(self._executors, self._course.devices, by_device, strict=True):
            executor.backward([mx.nd.array(share, context(device)) for share in shares])
        return terms

    @failures_explained()
    def update(self, rate: float, terms: Terms, step: int) -> Terms:
        settings, rescale = self._course.settings, 1 / max(1, float(terms.count))
        if self._store:
            for name, gradients in self._gradients.items():
                self._store.pushpull(name, gradients, out=gradients[0])
        for rule, names in self._course.group_by_rule().items():
            own = optimizers.Step(
                step, rate * rule.rate, settings.weight_decay * rule.decay, settings.momentum, rescale
            )
            optimizers.METHODS[rule.method](list(map(self._gather_arrays, names)), own)
        for executor, name in itertools.product(self._executors[1:], self._course.trained):
            self._arrays[name].copyto(executor.arg_dict[name])
        for name, average in self._averages.items():
            optimizers.move_towards(average, self._arrays[name], share_of_newest(step, settings))
        if settings.accumulate > 1:
            self._clear_gradients()
        return terms

    def _gather_arrays(self, name: str) -> optimizers.Learning:
        state = [self._state[key] for key in self._course.state_names(name)]
        return optimizers.Learning(self._arrays[name], self._gradients[name][0], state)

    def weights(self) -> Weights:
        first = self._executors[0]
        trained = {name: first.arg_dict[name].asnumpy() for name in self._course.trained}
        statistics = {
            name: np.mean([e.aux_dict[name].asnumpy() for e in self._executors], axis=0, dtype=float).astype(np.float32)
            for name in first.aux_dict
        }
        # Every device goes on from what is saved, as a resumed run would.
        for executor in self._executors:
            for name, value in statistics.items():
                executor.aux_dict[name][:] = value
        return trained | statistics

    def averages(self) -> Weights:
        return {name: array.asnumpy() for name, array in self._averages.items()}

    def optimizer_state(self) -> Weights:
        return {name: array.asnumpy() for name, array in self._state.items()}

    def _shares(self, batch: np.ndarray) -> list[np.ndarray]:
        return np.split(batch, len(self._executors))

    def _outputs(self, count: int) -> list[np.ndarray]:
        return [np.concatenate([e.outputs[index].asnumpy() for e in self._executors]) for index in range(count)]

    def _clear_gradients(self) -> None:
        for gradients in self._gradients.values():
            for gradient in gradients:
                gradient[:] = 0


class NativeLearner(MxLearner):
    """Trains the symbol as `compile` writes it, where MultiBoxTarget matches and mines."""

    def _bind(self, device: Device) -> Any:
        course = self._course
        expressible.check_meaning(course.loss.settings)
        if not device.number:
            expressible.warn_of_dropped(course.loss.settings, None)
        symbol = multibox.train_symbol(course.graph, course.loss.settings, Detect(top_k=400))
        shapes = {INPUT: (self._batch, *course.graph[INPUT].shape), "label": (self._batch, course.most_objects + 1, 6)}
        return bind(symbol, course.weights, device, shapes, self._requests)

    @failures_explained()
    def backpropagate(self, images: np.ndarray, truth: Truth) -> Terms:
        labels = padded_labels(truth.objects, self._course.most_objects + 1)
        for executor, share, label in zip(self._executors, self._shares(images), self._shares(labels), strict=True):
            executor.forward(is_train=True, data=planes(share), label=label)
            executor.backward()
        probabilities, loc, classes = self._outputs(3)
        chosen = np.take_along_axis(probabilities, classes.clip(0).astype(int)[:, None], axis=1)[:, 0]
        conf = -np.log(chosen[classes >= 0].clip(1e-30)).sum()
        # The symbol has normalised each device's gradients, so the update only averages them.
        mean = conf / max(1, (classes >= 0).sum()) + loc.sum() / max(1, (loc > 0).sum())
        return Terms(mean * len(self._executors), len(self._executors))
