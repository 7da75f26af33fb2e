"""Fill a backbone from a classifier's weights, by the network's `pretrained` rules."""

import logging
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np

from ssdc import progress
from ssdc.config.network import Pretrained
from ssdc.config.schema import Count, Natural, typed
from ssdc.diagnostics import SsdcError, first_line, nearest
from ssdc.ir import placeholders
from ssdc.ir.graph import Parameter, Weights
from ssdc.model.file import check_finite, open_tensors

HUB_FILE = "model.safetensors"
SOURCE_KEY = "network.pretrained.source"


@dataclass(frozen=True)
class Rule:
    from_: str
    tensors: dict[str, str] = field(default_factory=dict)  # their names in that module, where they are not ours
    # These three slice each axis.
    start: tuple[Natural, ...] = ()
    stop: tuple[Count, ...] = ()
    every: tuple[Count, ...] = ()


def load(pretrained: Pretrained, parameters: Iterable[Parameter]) -> Weights:
    path = locate(pretrained.source)
    rules = {
        pattern: typed(Rule, rule if isinstance(rule, dict) else {"from": rule}, f"network.pretrained.rules.{pattern}")
        for pattern, rule in pretrained.rules.items()
        if rule is not None
    }
    with open_tensors(path) as file:
        weights = {parameter.name: _tensor(parameter, rules, file, pretrained.source) for parameter in parameters}
    check_finite(weights, path)
    return weights


def locate(source: str) -> Path:
    """A local file, or the hub's copy, which is downloaded only if it is not in the cache."""
    path = Path(source).expanduser()
    if path.exists() or path.suffix == ".safetensors" or not re.fullmatch(r"\w[\w.-]*/[\w.-]+", source):
        return path / HUB_FILE if path.is_dir() else path
    import huggingface_hub as hub  # slow to import
    from huggingface_hub.utils.tqdm import disable_progress_bars

    if isinstance(cached := hub.try_to_load_from_cache(source, HUB_FILE), str):
        return Path(cached)
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    try:
        with progress.task(f"Downloading {source}", None), disable_progress_bars():
            return Path(hub.hf_hub_download(source, HUB_FILE))
    except Exception as error:  # the hub's, its HTTP client's or the disk's
        raise SsdcError(
            "no-weights",
            f"the weights `{source}` are not cached and cannot be downloaded",
            SOURCE_KEY,
            note=first_line(error),
            help=f"fetch https://huggingface.co/{source}/resolve/main/{HUB_FILE} and pass it as {SOURCE_KEY}=FILE, "
            "or start from nothing with network.pretrained=null",
        ) from None


def _tensor(parameter: Parameter, rules: dict[str, Rule], file: Any, source: str) -> np.ndarray:
    def error(message: str, note: str = "") -> SsdcError:
        remedy = "correct network.pretrained.rules, or start from nothing with network.pretrained=null"
        return SsdcError("weights-mismatch", message, parameter.node.key, note=note, help=remedy)

    for pattern, rule in (rules or {parameter.node.name: Rule(parameter.node.name)}).items():
        if (captured := placeholders.capture(pattern, parameter.node.name)) is not None:
            try:
                module = placeholders.fill(rule.from_, captured)
            except KeyError, ValueError:
                raise error(f"the rule `{pattern}` does not capture what `{rule.from_}` needs") from None
            break
    else:
        raise error(f"no pretrained rule covers the layer `{parameter.node.name}`")
    word = parameter.slot.torch_name
    name, names = f"{module}.{rule.tensors.get(word, word)}", file.keys()
    if name not in names:
        close = ", ".join(nearest(name, names))
        raise error(f"{source} has no `{name}` for `{parameter.name}`", f"it has {close}" if close else "")
    whole = file.get_tensor(name)
    tensor = whole[tuple(slice(*bounds) for bounds in zip_longest(rule.start, rule.stop, rule.every))[: whole.ndim]]
    # Axes of length 1 do not count, so a linear layer fills a 1x1 convolution.
    if tensor.squeeze().shape != tuple(length for length in parameter.shape if length > 1):
        raise error(f"`{parameter.name}` has shape {parameter.shape}, and `{name}` in {source} has {tensor.shape}")
    return np.array(tensor.reshape(parameter.shape), np.float32, order="C")
