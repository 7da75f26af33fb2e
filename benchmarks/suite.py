"""The default on five kinds of data, with no keys: last-epoch accuracy by COCO's protocol, time, and int8."""

from benchmarks.generated import specks_folder
from benchmarks.measuring import Row
from ssdc import api


def datasets(places):
    named = {name: [f"dataset.root={places.data / name}"] for name in ("aquarium", "safety", "raccoon")}
    return named | {"bccd": places.bccd, "specks": [f"dataset.root={specks_folder(places.out / 'specks')}"]}


def measure(places):
    for name, words in datasets(places).items():
        for backend in ("mxnet", "torch"):
            model, cost = places.train(f"{name}-{backend}", *words, f"backend={backend}")
            figures = api.evaluate(model, "eval.metric=coco").to_json()
            yield Row(f"{name} on {backend}: mAP50, mAP50-95", f"{figures['map50']:.3f}, {figures['map']:.3f}")
            yield Row(f"{name} on {backend}: seconds, CPU-seconds", f"{cost['seconds']:.0f}, {cost['cpu']:.0f}")
        exported = api.export(model, "overwrite=true", int8=True)
        times = api.bench(exported.files[0])
        yield Row(f"{name}: mAP50 in float, then int8", f"{exported.map_before:.3f}, {exported.map_after:.3f}")
        yield Row(f"{name}: one input in int8", f"{times['network_ms'] + times['postprocess_ms']:.1f} ms")
