"""GluonCV's ResNet-18 SSD with its stock recipe. Runs in an environment of its own, without ssdc.

python gluoncv_ssd.py train VOC_ROOT EPOCHS    a JSON line an epoch: seconds of training steps so far, and mAP
python gluoncv_ssd.py infer                    the median milliseconds for one image
"""

import json
import re
import sys
import time
import warnings
from pathlib import Path
from xml.etree import ElementTree

warnings.simplefilter("ignore")

import mxnet as mx
import numpy as np
from gluoncv.data.batchify import Stack, Tuple
from gluoncv.data.transforms.presets.ssd import SSDDefaultTrainTransform, SSDDefaultValTransform
from gluoncv.loss import SSDMultiBoxLoss
from gluoncv.model_zoo.ssd.ssd import get_ssd
from gluoncv.utils.metrics.voc_detection import VOCMApMetric
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

SIDE = 300
SUFFIXES = {"gamma": "weight", "beta": "bias"}


def timm_name(name):
    stage, layer, index, suffix = re.search(r"(?:stage(\d)_)?(conv|batchnorm)(\d)_(\w+)$", name).groups()
    kind = "conv" if layer == "conv" else "bn"
    if stage is None:
        module = f"{kind}1"
    else:
        modules = [f"0.{kind}1", f"0.{kind}2", f"1.{kind}1", f"1.{kind}2"]
        if stage != "1":
            modules.insert(2, f"0.downsample.{int(kind == 'bn')}")
        module = f"layer{stage}.{modules[int(index)]}"
    return f"{module}.{SUFFIXES.get(suffix, suffix)}"


def network(classes):
    net = get_ssd(
        "resnet18_v1",
        SIDE,
        features=["stage3_activation1", "stage4_activation1"],
        filters=[512, 512, 256, 256],
        sizes=[30, 60, 111, 162, 213, 264, 315],
        ratios=[[1, 2, 0.5]] + [[1, 2, 0.5, 3, 1 / 3]] * 3 + [[1, 2, 0.5]] * 2,
        steps=[16, 32, 60, 100, 150, 300],
        classes=classes,
        dataset="custom",
        pretrained_base=False,
    )
    net.initialize()
    net(mx.nd.zeros((1, 3, SIDE, SIDE)))
    weights = load_file(hf_hub_download("timm/resnet18.tv_in1k", "model.safetensors"))
    for name, parameter in net.collect_params(".*resnetv1.*").items():
        parameter.set_data(mx.nd.array(weights[timm_name(name)]))
    net.set_nms(nms_thresh=0.45, nms_topk=400)
    return net


def read_split(root, split):
    for stem in (root / f"ImageSets/Main/{split}.txt").read_text().split():
        objects = ElementTree.parse(root / f"Annotations/{stem}.xml").findall("object")
        rows = [
            ([float(o.findtext(f"bndbox/{c}")) for c in ("xmin", "ymin", "xmax", "ymax")], o.findtext("name"))
            for o in objects
        ]
        yield str(root / f"JPEGImages/{stem}.jpg"), [(b, name) for b, name in rows if b[2] > b[0] and b[3] > b[1]]


def dataset(records, classes):
    def load(path, rows):
        return mx.image.imread(path), np.array([[*box, classes.index(name)] for box, name in rows])

    return mx.gluon.data.SimpleDataset(records).transform(load)


def mean_ap(net, images):
    metric = VOCMApMetric(0.5)
    net.hybridize(static_alloc=True, static_shape=True)
    for index in range(len(images)):
        image, label = images[index]
        ids, scores, boxes = net(image.expand_dims(0))
        metric.update(boxes.clip(0, SIDE), ids, scores, label[None, :, :4], label[None, :, 4:5])
    return float(metric.get()[1])


def train(root, epochs):
    training, test = list(read_split(root, "trainval")), list(read_split(root, "test"))
    classes = sorted({name for _, rows in training for _, name in rows})
    net = network(classes)
    with mx.autograd.train_mode():
        _, _, anchors = net(mx.nd.zeros((1, 3, SIDE, SIDE)))
    images = dataset(training, classes).transform(SSDDefaultTrainTransform(SIDE, SIDE, anchors))
    loader = mx.gluon.data.DataLoader(
        images, 16, True, batchify_fn=Tuple(Stack(), Stack(), Stack()), last_batch="rollover"
    )
    trainer = mx.gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 0.001, "wd": 0.0005, "momentum": 0.9})
    loss, seconds = SSDMultiBoxLoss(), 0.0
    for epoch in range(1, epochs + 1):
        if epoch in (21, 26):
            trainer.set_learning_rate(trainer.learning_rate / 10)
        net.hybridize(static_alloc=True, static_shape=True)
        start = time.perf_counter()
        for batch in loader:
            data, class_targets, box_targets = (part.as_in_context(mx.cpu()) for part in batch)
            with mx.autograd.record():
                class_scores, offsets, _ = net(data)
                mx.autograd.backward(loss(class_scores, offsets, class_targets, box_targets)[0])
            trainer.step(1)
        mx.nd.waitall()
        seconds += time.perf_counter() - start
        score = mean_ap(net, dataset(test, classes).transform(SSDDefaultValTransform(SIDE, SIDE)))
        print(json.dumps({"epoch": epoch, "seconds": seconds, "map": score}), flush=True)


def infer():
    net = network(["a", "b", "c"])
    # A trained model scores few anchors as objects; without this, suppression would be unfairly slow.
    for bias in net.class_predictors.collect_params(".*bias").values():
        bias.set_data(mx.nd.array([10, 0, 0, 0] * (bias.shape[0] // 4)))
    for weight in net.class_predictors.collect_params(".*weight").values():
        weight.set_data(weight.data() * 0.01)
    net.hybridize(static_alloc=True, static_shape=True)
    image, times = mx.nd.random.normal(shape=(1, 3, SIDE, SIDE)), []
    for _ in range(110):
        start = time.perf_counter()
        [output.asnumpy() for output in net(image)]
        times.append(1000 * (time.perf_counter() - start))
    print(json.dumps({"ms": float(np.median(times[10:]))}))


if __name__ == "__main__":
    mx.random.seed(0)
    np.random.seed(0)
    train(Path(sys.argv[2]), int(sys.argv[3])) if sys.argv[1] == "train" else infer()
