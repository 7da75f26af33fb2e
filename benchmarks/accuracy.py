"""The classic recipe's last-epoch mAP on the test splits, and its time against GluonCV's."""

import itertools
import json
from statistics import mean

from benchmarks.measuring import ROOT, SSDC, Row, compared, run
from ssdc.pictures.figure import figure, log_scale

SEEDS = (1, 2, 3)


def trained(places, name, *words):
    folder = places.out / name
    run(*SSDC, "train", "recipe=classic", *words, f"out={folder}", "overwrite=true")
    return [json.loads(line) for line in (folder / "metrics.jsonl").read_text().splitlines()]


def whole_run(histories):
    return mean(history[-1]["seconds"] for history in histories)


def measure(places):
    for data, words in {"BCCD": places.bccd, "Raccoon": [f"dataset.root={places.data / 'raccoon'}"]}.items():
        runs = {"mxnet": [], "torch": []}
        for seed, backend in itertools.product(SEEDS, runs):
            name = f"{data.lower()}-{backend}-{seed}"
            runs[backend].append(trained(places, name, *words, f"backend={backend}", f"seed={seed}"))
        for backend, histories in runs.items():
            scores = [history[-1]["map"] for history in histories]
            yield Row(f"{data} on {backend}", f"{mean(scores):.3f} ({', '.join(f'{score:.3f}' for score in scores)})")
        yield compared(f"{data} on torch, against mxnet", whole_run(runs["torch"]), whole_run(runs["mxnet"]), "s")
        if data == "BCCD" and places.gluoncv_python:
            yield from against_gluoncv(places, runs["mxnet"])


def against_gluoncv(places, ours):
    script = ROOT / "benchmarks/peers/gluoncv_ssd.py"
    output = run(places.gluoncv_python, script, "train", places.data / "bccd", places.gluoncv_epochs).output
    peer = [json.loads(line) for line in output.splitlines()]
    yield Row(f"GluonCV's BCCD mAP after {len(peer)} epochs", "", f"{peer[-1]['map']:.3f}")
    yield compared("The whole run on BCCD", whole_run(ours), peer[-1]["seconds"], "s")
    plot(ours, peer, places.out / "map_against_time.png")


def plot(ours, peer, path):
    with figure(path, 7, 3.8) as (axes,):
        lines = [
            axes.plot([line["seconds"] for line in history], [line["map"] for line in history], ".-", color=colour)[0]
            for history, colour in [(peer, "0.5"), *((history, "C0") for history in ours)]
        ]
        axes.legend(
            lines[1::-1], ["ssdc, three seeds, start to finish", "GluonCV, training steps alone"], loc="lower right"
        )
        axes.set(xlabel="Seconds", ylabel="Test mAP", ylim=(0, 1), title="BCCD")
        log_scale(axes, "x")
