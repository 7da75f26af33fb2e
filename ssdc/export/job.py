"""Write a model as files that run without ssdc."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ssdc import host, outputs
from ssdc.backends.mxnet import expressible, multibox, params
from ssdc.coder import Coder
from ssdc.config.settings import Data, Settings
from ssdc.data.dataset import recall
from ssdc.diagnostics import SsdcError, suggest
from ssdc.model.file import Model, describe
from ssdc.passes.optimize import embed_input, for_inference


@dataclass(frozen=True)
class Exported:
    files: list[Path]
    map_before: float | None = None
    map_after: float | None = None
    kept_in_float: list[str] = field(default_factory=list)


def export(model: Model, source: Path, to: str, out: Path | None, int8: bool, raw: bool) -> Exported:
    if to not in EXPORTERS:
        raise SsdcError(
            "unknown-choice", f"`{to}` is not a format to export", "--to", help=suggest(to, EXPORTERS, "--to {}")
        )
    stem = f"{source.stem}-int8" if int8 else source.stem
    out = source.with_name(stem) if out is None else out / stem if out.is_dir() else out
    return EXPORTERS[to](model, out, int8, raw)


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


def _to_onnx(model: Model, out: Path, int8: bool, raw: bool) -> Exported:
    onnx = host.require("onnx", "onnx")
    from ssdc.backends.onnx import detection
    from ssdc.backends.onnx.writer import OnnxWriter
    from ssdc.export.quantize import quantize

    settings, coder = model.settings, Coder.of(model.graph, model.settings.loss)
    if not raw:
        detection.check_expressible(settings.detect)
    path = out if out.suffix.lower() == ".onnx" else out.with_name(f"{out.name}.onnx")
    output = outputs.Output(path.parent, settings.overwrite)
    output.check([path.name])
    proto = OnnxWriter(*for_inference(model.graph, model.weights, settings.input)).model()
    exported = Exported([path])
    if int8:
        proto, before, after, kept = quantize(proto, model)
        exported = replace(exported, map_before=before, map_after=after, kept_in_float=kept)
    if not raw:
        proto = detection.with_detections(proto, coder, len(model.classes), settings.detect)
    metadata = describe(replace(model, settings=remove_paths(settings), past=recall(model.past)))
    metadata["preprocessing"] = json.dumps(preprocessing(model))
    if raw:
        metadata |= {"anchors": json.dumps(coder.anchors.astype(float).round(6).tolist())}
        if coder.largest_sides is not None:
            metadata |= {"largest_sides": json.dumps(coder.largest_sides.astype(float).round(6).tolist())}
    onnx.helper.set_model_props(proto, metadata)
    output.write({path.name: proto.SerializeToString()})
    return exported


def _to_mxnet(model: Model, out: Path, int8: bool, raw: bool) -> Exported:
    if int8 or raw:
        raise SsdcError("conflict", "--int8 and --raw are for ONNX", "--to", help="use --to onnx")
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


EXPORTERS: dict[str, Callable[[Model, Path, bool, bool], Exported]] = {"onnx": _to_onnx, "mxnet": _to_mxnet}
