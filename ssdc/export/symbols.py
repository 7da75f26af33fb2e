"""Write what `ssdc compile` writes."""

import io
from pathlib import Path

import numpy as np

from ssdc import files, runs
from ssdc.backends.mxnet import multibox
from ssdc.passes.pipeline import Compiled


def write_symbols(compiled: Compiled) -> Path:
    graph, settings = compiled.graph, compiled.settings
    multibox.check_meaning(settings.loss)
    multibox.warn_of_dropped(settings.loss, settings.detect)
    np.save(anchors := io.BytesIO(), graph.anchors())
    config = runs.config_text(settings)
    contents: dict[str, str | bytes] = {
        "deploy-symbol.json": multibox.deploy_symbol(graph, settings.detect, settings.train),
        "train-symbol.json": multibox.train_symbol(graph, settings.loss, settings.detect, settings.train),
        "anchors.npy": anchors.getvalue(),
        runs.CONFIG: config,
    }
    runs.check_free(settings, config)
    folder = runs.folder_for(settings, "build")
    for name, content in contents.items():
        files.write(folder / name, content)
    return folder
