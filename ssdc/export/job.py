"""Write a model as files that run without ssdc."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from ssdc import host, outputs
from ssdc.backends.mxnet import expressible, multibox, params
from ssdc.coder import Coder
from ssdc.config.settings import Data, Eval, Settings
from ssdc.data.dataset import recall
from ssdc.diagnostics import SsdcError, suggest
from ssdc.model.file import Model, describe
from ssdc.passes.optimize import embed_input, for_inference

Ending = Literal["detections", "boxes", "offsets"]  # how far an ONNX graph goes


@dataclass(frozen=True)
class Exported:
    files: list[Path]
    map_before: float | None = None
    map_after: float | None = None
    kept_in_float: list[str] = field(default_factory=list)
    is_model_labelled: bool = False  # the mAP is against the float model's detections, for lack of labels
    constants: dict[str, Any] = field(default_factory=dict)  # for runtimes that cannot read the metadata


def export(model: Model, source: Path, to: str, out: Path | None, int8: bool, ending: Ending) -> Exported:
    if to not in EXPORTERS:
        raise SsdcError(
            "unknown-choice", f"`{to}` is not a format to export", "--to", help=suggest(to, EXPORTERS, "--to {}")
        )
    stem = f"{source.stem}-int8" if int8 else source.stem
    if out is None:
        out = source.with_name(stem)
    elif out.is_dir():
        out /= stem
    return EXPORTERS[to](model, out, int8, ending)


def preprocessing(model: Model) -> dict[str, Any]:
    """What is left for the caller to do; normalisation is inside the graph."""
    augment, (height, width) = model.settings.augment, model.settings.size
    noise = augment.noise if augment.noise and augment.noise.prob == 1 else None
    spaces = [name for name in ("hsv", "lab") if getattr(noise, f"convert_to_{name}", False)]
    return {
        "layout": "NCHW float32",
        "channels": " to ".join(["RGB", *map(str.upper, spaces)]),
        "range": [0, 255],
        "height": height,
        "width": width,
        "resize": augment.resize.resize_mode,
        "threshold": model.settings.detect.threshold,
        "tile_size": model.settings.detect.tile_size if model.settings.detect.tiles else None,
    }


def remove_paths(settings: Settings) -> Settings:
    """An export goes to other people, so it says nothing of the machine that made it."""
    network, data = settings.network, settings.dataset
    without_folder = Data(holdout=data.holdout, rename=data.rename, classes=data.classes)
    return replace(
        settings,
        init=None,
        recipe=Path(settings.recipe).name,
        dataset=replace(data, names=None) if data.format == "shapes" else without_folder,
        network=replace(network, name=Path(network.name).name, pretrained=None),
    )


def _to_onnx(model: Model, out: Path, int8: bool, ending: Ending) -> Exported:
    onnx = host.require("onnx", "onnx")
    from ssdc.backends.onnx import decoding, detection
    from ssdc.backends.onnx.writer import OnnxWriter, share_constants

    settings, coder = model.settings, Coder.of(model.graph, model.settings.loss)
    if ending == "detections":
        detection.check_expressible(settings.detect)
    elif ending == "boxes":
        decoding.check_expressible(coder)
    path = out if out.suffix.lower() == ".onnx" else out.with_name(f"{out.name}.onnx")
    output = outputs.Output(path.parent, settings.overwrite)
    output.check([path.name])
    proto = OnnxWriter(*for_inference(model.graph, model.weights, settings.input)).model()
    exported = Exported([path])
    if int8:
        proto, exported = _quantize(proto, model, path)
    if ending == "detections":
        proto = detection.with_detections(proto, coder, len(model.classes), settings.detect)
    elif ending == "boxes":
        proto = decoding.with_boxes_and_scores(proto, coder, len(model.classes), settings.detect)
    metadata = describe(replace(model, settings=remove_paths(settings), past=recall(model.past)))
    metadata["preprocessing"] = json.dumps(preprocessing(model))
    if ending == "boxes":
        exported = replace(exported, constants={**preprocessing(model), "classes": model.classes})
    elif ending == "offsets":
        metadata |= _describe_decoding(coder, settings.detect.clip)
    # Converters give each layer weights of its own anyway, and OpenVINO runs shared int8 weights in float.
    if ending != "boxes" and not int8:
        share_constants(proto.graph)
    onnx.helper.set_model_props(proto, metadata)
    output.write({path.name: proto.SerializeToString()})
    return exported


def _quantize(proto: Any, model: Model, path: Path) -> tuple[Any, Exported]:
    from ssdc.backends.onnx.runtime import RUNTIMES
    from ssdc.export import calibration
    from ssdc.export.quantize import quantize

    if model.settings.backend not in RUNTIMES:  # that which trained it runs no ONNX
        model = replace(model, settings=replace(model.settings, backend=None))
    dataset = labelled = calibration.load_labelled(model)
    if dataset is None:
        # The usual metric, which passes over the doubtful detections.
        model = replace(model, settings=replace(model.settings, eval=Eval()))
        dataset = calibration.label_with(proto.SerializeToString(), model)
    proto, before, after, kept = quantize(proto, model, dataset)
    return proto, Exported([path], before, after, kept, is_model_labelled=labelled is None)


def _describe_decoding(coder: Coder, clip: bool) -> dict[str, str]:
    """All that it takes to turn offsets and logits into boxes and scores."""
    loss = coder.settings
    rules = {
        "code_type": loss.code_type,
        "activation": loss.activation,
        "background": loss.has_background,
        "clip": clip,
    }
    tables = {"anchors": coder.anchors, "variances": np.ones_like(coder.anchors) * coder.unit()}
    if coder.largest_sides is not None:
        tables["largest_sides"] = coder.largest_sides
    rounded = {name: table.astype(float).round(6).tolist() for name, table in tables.items()}
    return {name: json.dumps(value) for name, value in {"decoding": rules, **rounded}.items()}


def _to_mxnet(model: Model, out: Path, int8: bool, ending: Ending) -> Exported:
    if int8 or ending != "detections":
        raise SsdcError("conflict", "--int8, --no-nms and --raw are for ONNX", "--to", help="use --to onnx")
    settings = model.settings
    expressible.check_meaning(settings.loss)
    expressible.warn_of_dropped(None, settings.detect, model.graph)
    graph, weights = embed_input(model.graph, model.weights, settings.input)
    arrays = {f"{'aux' if p.is_statistic else 'arg'}:{name}": weights[name] for name, p in graph.parameters().items()}
    prefix = out.name.removesuffix("-symbol.json")
    info = {"classes": model.classes, "preprocessing": preprocessing(model)}
    contents: dict[str, str | bytes] = {
        f"{prefix}-symbol.json": multibox.deploy_symbol(graph, settings.loss, settings.detect),
        f"{prefix}-0000.params": params.pack(arrays),
        f"{prefix}-info.json": json.dumps(info, indent=2),
    }
    outputs.Output(out.parent, settings.overwrite).write(contents)
    return Exported([out.with_name(name) for name in contents])


EXPORTERS: dict[str, Callable[[Model, Path, bool, Ending], Exported]] = {"onnx": _to_onnx, "mxnet": _to_mxnet}
