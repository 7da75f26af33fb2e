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
    bccd = [trained(places, f"bccd{seed}", *places.bccd, f"seed={seed}") for seed in SEEDS]
    yield summary("BCCD mAP", bccd)
    if places.gluoncv_python:
        output = run(
            places.gluoncv_python, ROOT / "benchmarks/peers/gluoncv_ssd.py", "train", places.data / "bccd", 30
        ).output
        peer = [json.loads(line) for line in output.splitlines()]
        yield Row("GluonCV's BCCD mAP after 30 epochs", "", f"{peer[-1]['map']:.3f}")
        yield compared(
            "The whole run on BCCD", mean(history[-1]["seconds"] for history in bccd), peer[-1]["seconds"], "s"
        )
        reached = mean(next(line["seconds"] for line in history if line["map"] >= GLUONCV_MAP) for history in bccd)
        yield compared(f"Time to mAP {GLUONCV_MAP} on BCCD", reached, peer[GLUONCV_EPOCH - 1]["seconds"], "s")
        plot(bccd, peer, places.out / "map_against_time.png")
    raccoon = f"dataset.root={places.data / 'raccoon'}"
    yield summary("Raccoon mAP", [trained(places, f"raccoon{seed}", raccoon, f"seed={seed}") for seed in SEEDS])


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
