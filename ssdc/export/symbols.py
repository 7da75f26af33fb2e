"""Write what `ssdc compile` writes."""

import io
from pathlib import Path

import numpy as np

from ssdc import runs
from ssdc.backends.mxnet import expressible, multibox
from ssdc.passes.pipeline import Compiled


def write_symbols(compiled: Compiled) -> Path:
    graph, settings = compiled.graph, compiled.settings
    expressible.check_meaning(settings.loss)
    expressible.warn_of_dropped(settings.loss, settings.detect, graph)
    np.save(anchors := io.BytesIO(), graph.anchors())
    config = runs.config_text(settings)
    deploy = multibox.deploy_symbol(graph, settings.loss, settings.detect, settings.train)
    train = multibox.train_symbol(graph, settings.loss, settings.detect, settings.train)
    symbols: list[str | bytes] = [deploy, train, anchors.getvalue()]
    contents = dict(zip(runs.SYMBOL_FILES, symbols, strict=True)) | {runs.CONFIG: config}
    return runs.write_at_once(settings, "build", contents, same_config=config)
