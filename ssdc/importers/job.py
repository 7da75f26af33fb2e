"""From another tool's network, and perhaps its checkpoint, to a network file and a model."""

import logging
import operator
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import reduce
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ssdc import runs
from ssdc.config import yaml_files
from ssdc.config.load import Request
from ssdc.config.network import NetworkFile
from ssdc.config.schema import plain, typed
from ssdc.config.settings import Settings
from ssdc.diagnostics import SsdcError, count
from ssdc.importers import network
from ssdc.importers.caffe.reader import read_caffe
from ssdc.importers.foreign import Ssd, Unsupported, WrongWeights
from ssdc.importers.mxnet.reader import read_mxnet
from ssdc.model import file
from ssdc.passes.pipeline import Compiled, compile_network

log = logging.getLogger(__name__)

NETWORK, MODEL = "network.yaml", "model.safetensors"
CHECKPOINT_SUFFIXES = (".params", ".caffemodel")
BACKGROUNDS = ("background", "none_of_the_above")  # with which the lists of OpenCV and Caffe begin


class Format(NamedTuple):
    read: Callable[[Path, Path | None, Settings], Ssd]
    recipe: str
    title: str


MXNET = Format(read_mxnet, "mxnet_ssd", "MXNet SSD symbol")
CAFFE = Format(read_caffe, "caffe", "Caffe SSD prototxt")


@dataclass(frozen=True)
class Imported:
    compiled: Compiled
    files: list[Path]


def import_model(path: Path, checkpoint: Path | None, request: Request, classes: list[str] | None) -> Imported:
    kind = _choose_format(path)
    request = request.with_default("recipe", kind.recipe)
    asked = request.alone()
    with _blame(kind, path, checkpoint), np.errstate(all="ignore"):  # weights are checked once they are all there
        ssd = _without_needless_guesses(kind.read(path, checkpoint, asked), request)
        settings = _apply_stated(ssd, asked, request)
        content, theirs = network.describe(ssd, settings.size)
        settings = replace(settings, network=typed(NetworkFile, content, "network"))
        compiled = compile_network(settings, check=False)  # advice on its design comes too late for a trained network
        network.check_predictors(compiled.graph, theirs)
    classes = _name_classes(classes, compiled.settings.num_classes)

    contents: dict[str, str | bytes] = {
        NETWORK: yaml_files.dump(content, inline_below=2),
        runs.CONFIG: runs.config_text(compiled.settings),
    }
    if checkpoint:
        weights = file.check_weights(network.gather_weights(compiled.graph, theirs), compiled.graph, checkpoint)
        contents[MODEL] = file.serialize(file.Model(compiled.settings, classes, compiled.graph, weights))
    folder = runs.write_at_once(compiled.settings, "imported", contents)
    if checkpoint:
        for guess in dict.fromkeys(ssd.guesses.values()):
            log.warning("%s", guess)
    return Imported(compiled, [folder / name for name in contents])


def _choose_format(path: Path) -> Format:
    """A prototxt goes by many suffixes, so it is whatever is not JSON."""
    if path.suffix.lower() in CHECKPOINT_SUFFIXES:
        remedy = "pass NAME.prototxt or NAME-symbol.json first, and this file second"
        raise SsdcError("usage", "this file holds weights, and the network's file is needed too", path, help=remedy)
    if path.is_file():
        with path.open(encoding="utf-8-sig", errors="replace") as text:
            if text.read(100).lstrip().startswith("{"):
                return MXNET
    return MXNET if path.suffix.lower() == ".json" else CAFFE


def _without_needless_guesses(ssd: Ssd, request: Request) -> Ssd:
    """A guessed mean and scale belong together, so a user who gives either gets neither."""
    if not any(_is_given(key, request) for key in ssd.guesses):
        return ssd
    return replace(
        ssd, settings={key: value for key, value in ssd.settings.items() if key not in ssd.guesses}, guesses={}
    )


def _apply_stated(ssd: Ssd, asked: Settings, request: Request) -> Settings:
    """What the files state replaces the recipe's values, and yields to the user's."""
    values = plain(asked)
    for key, value in ssd.settings.items():
        if not _is_given(key, request):
            *path, name = key.split(".")
            reduce(operator.getitem, path, values)[name] = value
    return typed(Settings, values, "")


def _is_given(key: str, request: Request) -> bool:
    """By itself, or in its table, as in `input={mean:0.5}`."""
    table, _, name = key.rpartition(".")
    return key in request.given or name in re.findall(r"(\w+)\s*:", request.given.get(table, ""))


def _name_classes(given: list[str] | None, number: int) -> list[str]:
    classes = given or [str(index) for index in range(number)]
    if len(classes) == number + 1 and classes[0].strip("_").casefold() in BACKGROUNDS:
        classes = classes[1:]
    if repeated := [name for name, times in Counter(classes).items() if times > 1]:
        raise SsdcError("mismatch", f"`{repeated[0]}` stands twice", "--classes", help="name each class once")
    if len(classes) != number:
        message = f"the network predicts {count(number, 'class')}, not {len(classes)}"
        raise SsdcError("mismatch", message, "--classes", help="name each class once, and leave out the background")
    return classes


@contextmanager
def _blame(kind: Format, path: Path, checkpoint: Path | None) -> Iterator[None]:
    """Whatever is wrong inside a file is reported against the file, not against a key that nobody typed."""
    try:
        yield
    except Unsupported as error:
        remedy = "docs/migrating.md lists what can be imported"
        raise SsdcError("unsupported", str(error), path, help=remedy) from None
    except WrongWeights as error:
        message = f"the weights do not fit the network: {error}"
        remedy = f"use the whole file that was saved with {path.name}"
        raise SsdcError("weights-mismatch", message, checkpoint or path, help=remedy) from None
    except SsdcError as error:
        if error.code == "limit" and error.where in (str(path), str(checkpoint)):
            error.help = "check that this is the right file, and that it is not damaged"
        if error.where not in (str(path), str(checkpoint), "--data-shape"):
            error.note, error.where = error.where and f"in {error.where}", str(path)
            error.help = f"check the input's size, and that this is a whole {kind.title}"
        raise
    except LookupError, TypeError, ValueError, AttributeError, ArithmeticError, StopIteration:
        remedy = "copy it again from where the model was trained"
        raise SsdcError("syntax", f"the file is not a whole {kind.title}", path, help=remedy) from None
