"""The default recipe's last-epoch mAP on the test splits, and its time against GluonCV's."""

import json
from statistics import mean

from benchmarks.measuring import ROOT, SSDC, Row, compared, run
from ssdc.pictures.figure import figure, log_scale

SEEDS = (1, 2, 3)
GLUONCV_MAP, GLUONCV_EPOCH = 0.638, 26  # where its curve levels off


def trained(places, name, *words):
    folder = places.out / name
    run(*SSDC, "train", *words, f"out={folder}", "overwrite=true")
    return [json.loads(line) for line in (folder / "metrics.jsonl").read_text().splitlines()]


def summary(what, histories):
    scores, seconds = (
        [history[-1]["map"] for history in histories],
        mean(history[-1]["seconds"] for history in histories),
    )
    return Row(what, f"{mean(scores):.3f} ({', '.join(f'{score:.3f}' for score in scores)}) in {seconds:.0f} s")


def measure(places):
    def seeds(name, *words):
        return [trained(places, f"{name}{seed}", *words, f"seed={seed}") for seed in SEEDS]

    yield summary("BCCD on MXNet", bccd := seeds("bccd", *places.bccd))
    if places.gluoncv_python:
        yield from against_gluoncv(places, bccd)
    raccoon = f"dataset.root={places.data / 'raccoon'}"
    yield summary("Raccoon on MXNet", seeds("raccoon", raccoon))
    yield summary("BCCD on PyTorch", seeds("torch-bccd", *places.bccd, "backend=torch"))
    yield summary("Raccoon on PyTorch", seeds("torch-raccoon", raccoon, "backend=torch"))


def against_gluoncv(places, ours):
    script = ROOT / "benchmarks/peers/gluoncv_ssd.py"
    output = run(places.gluoncv_python, script, "train", places.data / "bccd", places.gluoncv_epochs).output
    peer = [json.loads(line) for line in output.splitlines()]
    an_epoch = peer[-1]["seconds"] / len(peer)
    yield Row(f"GluonCV's BCCD mAP after {len(peer)} epochs", "", f"{peer[-1]['map']:.3f}")
    yield compared("The whole run on BCCD", mean(history[-1]["seconds"] for history in ours), 30 * an_epoch, "s")
    reached = mean(next(line["seconds"] for line in history if line["map"] >= GLUONCV_MAP) for history in ours)
    yield compared(f"Time to mAP {GLUONCV_MAP} on BCCD", reached, GLUONCV_EPOCH * an_epoch, "s")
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
