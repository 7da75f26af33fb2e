"""Feed damaged files to the parsers, under a cap on memory. Each must give a result or a diagnostic, and promptly.

python tests/fuzzing.py [--rounds 100000] [--seconds 60] [--seed 0] [TARGET...]
"""

import argparse
import logging
import random
import re
import resource
import signal
import sys
import tempfile
import time
import traceback
from contextlib import chdir, suppress
from pathlib import Path

import numpy as np
from data.exports import EXPORTS
from helpers import write_tree
from importers.caffe_files import PLAIN, imported, random_caffemodel

from ssdc import api
from ssdc.backends.mxnet import params
from ssdc.config.load import CONF
from ssdc.config.settings import Data
from ssdc.data import dataset, images, names, recordio
from ssdc.diagnostics import SsdcError

MEMORY_BYTES = 2 << 30
SECONDS_AN_INPUT = 20
TOKEN = re.compile(rb"[\w.<>-]+|[^\w\s]|\s+")
ODD_TEXT = '0 -1 1e999 nan 99999999999 1/0 null true [] {} "" <x> <n+1> ${a} *a &a ² é \\ \0 # : , " { } [ ]'
ODD_BYTES = (b"\n", b"\t", b"\r", b"\xff\xff\xff\xff", b"\xff\xff\xff\x7f", b"\0\0\xc0\x7f", b"\0\0\0\0", b"9" * 5000)
ODD = [*ODD_TEXT.encode().split(), *ODD_BYTES]
JPEG = images.encode(np.zeros((80, 100, 3), np.uint8), ".jpg")


def damaged(content, rng):
    for _ in range(rng.choice([1, 1, 2, 4])):
        tokens = list(TOKEN.finditer(content or b"0"))
        at = rng.randrange(len(content) + 1)
        start, end = rng.choice([rng.choice(tokens).span()] * 4 + [(at, at), (at, at + 1), (at, at + 4), (at, at + 60)])
        new = rng.choice([rng.choice(ODD), rng.choice(tokens)[0], rng.choice(tokens)[0], rng.randbytes(1), b""])
        content = content[:start] + new + content[end:]
    return content


def read_dataset(path):
    write_tree(path.parent, {"a.jpg": JPEG, "frame_000000.jpg": JPEG})
    for record in dataset.load(Data(root=str(path.parent)), 0).splits["train"].records:
        images.decode(record.picture)


def compile_file(path):
    api.inspect(f"network={path}").to_json(layers=True)


def import_symbol(path):
    api.import_model(path, None, "data_shape=96", "out=imported", "overwrite=true")


def import_caffe(path):
    """One of the two files is damaged, and the other sound."""
    sound = {".prototxt": PLAIN, ".caffemodel": random_caffemodel(PLAIN).SerializeToString()}
    imported(*(sound | {path.suffix: path.read_bytes()}).values())


def a_symbol():
    return (api.compile("network=tiny", "data_shape=96", "out=tiny").save() / "deploy-symbol.json").read_bytes()


def targets():
    """For each: a file's name, sound content, and what reads it."""
    label = [2, 5, 0, 0.1, 0.1, 0.5, 0.5]
    return {
        "label-map": ("labelmap.prototxt", names.label_map(["cat", 'a "dog"']).encode(), names.read),
        "lst": ("train.lst", "\t".join(map(str, [0, *label, "a.jpg\n"])).encode() * 2, read_dataset),
        "rec": ("train.rec", recordio.pack(0, label, JPEG) * 2, read_dataset),
        "csv": ("train.csv", b"filename,class,xmin,ymin,xmax,ymax\na.jpg,cat,1,2,30,40.5\n", read_dataset),
        "yolo": ("a.txt", b"0 0.5 0.5 0.2 0.2\n1 0.1 0.1 0.4 0.1 0.3 0.6\n", read_dataset),
        **{name: (file_name, content.encode(), read_dataset) for name, (file_name, content) in EXPORTS.items()},
        "params": ("a.params", params.pack({"arg:a": np.ones((2, 2)), "aux:b": np.ones(3)}), params.read),
        "symbol": ("a-symbol.json", a_symbol(), import_symbol),
        "prototxt": ("a.prototxt", PLAIN.encode(), import_caffe),
        "caffemodel": ("a.caffemodel", random_caffemodel(PLAIN).SerializeToString(), import_caffe),
        "blocks": ("a.yaml", (CONF / "network/resnet18.yaml").read_bytes(), compile_file),
        "variants": ("a.yaml", (CONF / "network/vgg16_reduced.yaml").read_bytes(), compile_file),
    }


def faults(target, file_name, sound, read, options):
    """Yields a report for each input that is neither read nor refused."""
    path, rng, deadline = Path(target, file_name), random.Random(options.seed), time.monotonic() + options.seconds
    read(write_tree(".", {str(path): sound}) / path)
    for number in range(options.rounds):
        path.write_bytes(content := damaged(sound, rng))
        signal.alarm(SECONDS_AN_INPUT)
        try:
            with suppress(SsdcError):
                read(path)
        except Exception:
            changed = [line[:300] for line in content.splitlines() if line not in sound.splitlines()]
            yield f"{target}, round {number}: {changed}\n{traceback.format_exc(-3)}"
        signal.alarm(0)
        if time.monotonic() > deadline:
            break
    print(f"{target}: {number + 1} inputs")


def hang(*_):
    raise RuntimeError("it hangs")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*")
    parser.add_argument("--rounds", type=int, default=100_000)
    parser.add_argument("--seconds", type=float, default=60, help="for each target")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    signal.signal(signal.SIGALRM, hang)
    logging.disable()
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        chosen = {name: target for name, target in targets().items() if name in (options.targets or [name])}
        found = [fault for name, target in chosen.items() for fault in faults(name, *target, options)]
    sys.exit("\n".join(found) or None)
