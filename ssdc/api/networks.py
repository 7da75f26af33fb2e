"""Compile and inspect networks."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ssdc import outputs
from ssdc.api.requests import File, make_request, names_dataset
from ssdc.config.load import Request
from ssdc.inspect.network import Inspection
from ssdc.passes.pipeline import compile_network

if TYPE_CHECKING:
    import numpy as np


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
    return _network(make_request(overrides, config_dir, config).with_default("recipe", "mxnet_ssd"))


def inspect(*overrides: str, config_dir: File | None = None, config: File | None = None) -> Network:
    """The network as `train` would build it. `to_json` gives its figures."""
    return _network(make_request(overrides, config_dir, config))


def _network(request: Request) -> Network:
    if request.config and request.config.suffix == ".safetensors":
        from ssdc.config.load import to_stored
        from ssdc.model import file

        settings = replace(request, config=None).settings(to_stored(file.load(request.config).settings))
    else:
        settings = request.settings()
    if not (names_dataset(request) or (settings.dataset.given and settings.network.fit_anchors)):
        return Network(compile_network(settings))
    from ssdc.prepare import setup

    dataset = setup.load_dataset(settings)
    plan = setup.make_plan(replace(settings, num_classes=None) if request.config else settings, dataset)
    compiled = setup.compile_for(plan.settings, dataset)
    classes = [label.name for label in dataset.splits["train"].labels()]
    return Network(compiled, setup.training_boxes(compiled.settings, dataset), classes, plan.choices)
