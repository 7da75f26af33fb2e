"""Train a graph on MXNet, data-parallel over the devices."""

import math
from typing import Any

import numpy as np

from ssdc.backends.mxnet import multibox
from ssdc.backends.mxnet.executor import bind, context, failures_explained, symbol_json
from ssdc.backends.mxnet.library import mx
from ssdc.backends.mxnet.onednn import OneDnnWriter
from ssdc.backends.mxnet.symbol import SymbolWriter
from ssdc.backends.protocol import ADAM_BETA2, ADAM_EPS, Device, Plan, planes, state_slots
from ssdc.boxes.objects import padded_labels
from ssdc.config.settings import Detect
from ssdc.ir.graph import INPUT, Graph, Weights
from ssdc.ir.ops import BatchNorm
from ssdc.loss.multibox import Terms
from ssdc.loss.targets import Targets
from ssdc.passes.structure import drop_unused


class MxLearner:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._batch = plan.slice_size // len(plan.devices)
        self._requests = dict.fromkeys(plan.trained, "add" if plan.settings.accumulate > 1 else "write")
        self._features = _frozen_frontier(plan)
        self._stems: list[Any] = []
        self._executors = [self._bind(device) for device in plan.devices]
        self._gradients = {name: [e.grad_dict[name] for e in self._executors] for name in plan.trained}
        self._clear_gradients()
        home = context(plan.devices[0])
        self._state = {
            key: mx.nd.array(plan.optimizer_state.get(key, np.zeros_like(plan.weights[name])), home)
            for name in plan.trained
            for key in (f"{name}.{slot}" for slot in state_slots(plan.settings))
        }
        self._store = None
        if len(plan.devices) > 1:
            self._store = mx.kv.create("device" if home.device_type == "gpu" else "local")
            for name, gradients in self._gradients.items():
                self._store.init(name, gradients[0])

    def _bind(self, device: Device) -> Any:
        """The frozen start of the network gets an executor of its own, fused and with nothing kept for gradients."""
        plan, graph = self._plan, self._plan.graph
        stem = drop_unused(Graph(graph, self._features))
        self._stems.append(bind(symbol_json(stem), plan.weights, device, {INPUT: (self._batch, *graph[INPUT].shape)}))
        shapes = {name: (self._batch, *graph[name].shape) for name in self._features}
        writer = OneDnnWriter if device.kind == "cpu" and mx.runtime.Features().is_enabled("MKLDNN") else SymbolWriter
        return bind(symbol_json(graph, self._features, writer), plan.weights, device, shapes, self._requests)

    @failures_explained()
    def backpropagate(self, images: np.ndarray, targets: Targets) -> Terms:
        for stem, executor, share in zip(self._stems, self._executors, self._shares(images), strict=True):
            stem.arg_dict[INPUT][:] = planes(share)
            executor.forward(is_train=True, **dict(zip(self._features, stem.forward(is_train=False), strict=True)))
        offsets, logits = self._outputs(2)
        with np.errstate(all="ignore"):  # the trainer reports a loss that is not finite
            terms, gradients = self._plan.loss(offsets, logits, targets)
        by_device = zip(*map(self._shares, gradients), strict=True)
        for executor, device, shares in zip(self._executors, self._plan.devices, by_device, strict=True):
            executor.backward([mx.nd.array(share, context(device)) for share in shares])
        return terms

    def update(self, rate: float, terms: Terms, step: int) -> Terms:
        settings, rescale = self._plan.settings, 1 / max(1, float(terms.count))
        for name, multipliers in self._plan.trained.items():
            gradient = self._gradients[name][0]
            if self._store:
                self._store.pushpull(name, self._gradients[name], out=gradient)
            weight, *copies = (executor.arg_dict[name] for executor in self._executors)
            state = [self._state[f"{name}.{slot}"] for slot in state_slots(settings)]
            lr, decay = rate * multipliers.rate, settings.weight_decay * multipliers.decay
            if settings.optimizer == "sgd":
                mx.nd.sgd_mom_update(
                    weight,
                    gradient,
                    *state,
                    lr=lr,
                    momentum=settings.momentum,
                    wd=decay,
                    rescale_grad=rescale,
                    out=weight,
                )
            else:
                # The kernel has no decoupled decay and no bias correction; the latter goes into its rate and epsilon.
                if decay:
                    weight *= 1 - lr * decay
                spread = math.sqrt(1 - ADAM_BETA2**step)
                mx.nd.adam_update(
                    weight,
                    gradient,
                    *state,
                    lr=lr * spread / (1 - settings.momentum**step),
                    beta1=settings.momentum,
                    beta2=ADAM_BETA2,
                    epsilon=ADAM_EPS * spread,
                    rescale_grad=rescale,
                    out=weight,
                )
            for copy in copies:
                weight.copyto(copy)
        if settings.accumulate > 1:
            self._clear_gradients()
        return terms

    def weights(self) -> Weights:
        first = self._executors[0]
        trained = {name: first.arg_dict[name].asnumpy() for name in self._plan.trained}
        statistics = {
            name: np.mean([e.aux_dict[name].asnumpy() for e in self._executors], axis=0, dtype=float).astype(np.float32)
            for name in first.aux_dict
        }
        # Every device goes on from what is saved, as a resumed run would.
        for executor in self._executors:
            for name, value in statistics.items():
                executor.aux_dict[name][:] = value
        return trained | statistics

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
        plan = self._plan
        multibox.check_meaning(plan.loss.settings)
        if not device.number:
            multibox.warn_of_dropped(plan.loss.settings, None)
        symbol = multibox.train_symbol(plan.graph, plan.loss.settings, Detect(top_k=400))
        shapes = {INPUT: (self._batch, *plan.graph[INPUT].shape), "label": (self._batch, plan.most_objects + 1, 6)}
        return bind(symbol, plan.weights, device, shapes, self._requests)

    @failures_explained()
    def backpropagate(self, images: np.ndarray, targets: Targets) -> Terms:
        labels = padded_labels(targets.objects, self._plan.most_objects + 1)
        for executor, share, label in zip(self._executors, self._shares(images), self._shares(labels), strict=True):
            executor.forward(is_train=True, data=planes(share), label=label)
            executor.backward()
        probabilities, loc, classes = self._outputs(3)
        chosen = np.take_along_axis(probabilities, classes.clip(0).astype(int)[:, None], axis=1)[:, 0]
        conf = -np.log(chosen[classes >= 0].clip(1e-30)).sum()
        # The symbol has normalised each device's gradients, so the update only averages them.
        mean = conf / max(1, (classes >= 0).sum()) + loc.sum() / max(1, (loc > 0).sum())
        return Terms(mean * len(self._executors), len(self._executors))


def _frozen_frontier(plan: Plan) -> tuple[str, ...]:
    """The last nodes whose values training cannot change."""
    graph, frozen = plan.graph, set[str]()
    for node in graph:
        learns = any(parameter.name in plan.trained for parameter in graph.parameters_of(node))
        learns |= isinstance(node.op, BatchNorm) and not node.op.use_global_stats
        if not learns and frozen.issuperset(node.inputs) and node.name not in graph.outputs:
            frozen.add(node.name)
    return tuple(node.name for node in graph if node.name in frozen and not frozen.issuperset(graph.dag[node.name]))
