"""mxnet-ssd's way of working, on the symbols that ssdc compiles. Each prints one JSON line.

python -m benchmarks.peers.classic load REC IMAGES
python -m benchmarks.peers.classic train SYMBOL REC BATCH STEPS
python -m benchmarks.peers.classic infer PREFIX SIDE float32|int8
"""

import itertools
import json
import sys
import time

import numpy as np

from ssdc.backends.mxnet.library import mx


def batches(rec, batch, threads):
    iterator = mx.io.ImageDetRecordIter(
        path_imgrec=rec,
        data_shape=(3, 300, 300),
        batch_size=batch,
        preprocess_threads=threads,
        mean_r=123,
        mean_g=117,
        mean_b=104,
        resize_mode="force",
        inter_method=10,
        rand_mirror_prob=0.5,
        rand_crop_prob=5 / 6,
        num_crop_sampler=5,
        min_crop_scales=[0.3] * 5,
        min_crop_aspect_ratios=[0.5] * 5,
        max_crop_aspect_ratios=[2] * 5,
        min_crop_overlaps=[0.1, 0.3, 0.5, 0.7, 0.9],
        max_crop_trials=[25] * 5,
        rand_pad_prob=0.5,
        max_pad_scale=4,
        random_hue_prob=0.5,
        max_random_hue=18,
        random_saturation_prob=0.5,
        max_random_saturation=32,
        random_illumination_prob=0.5,
        max_random_illumination=32,
        random_contrast_prob=0.5,
        max_random_contrast=0.5,
    )
    while True:
        for each in iterator:
            yield mx.io.DataBatch(each.data, [each.label[0][:, 6:].reshape((batch, -1, 6))])
        iterator.reset()


def load(rec, count):
    start, stream = time.process_time(), batches(rec, 1, 1)
    for batch in itertools.islice(stream, int(count)):
        batch.data[0].wait_to_read()
    return {"ms": 1000 * (time.process_time() - start) / int(count)}


def train(symbol, rec, batch, steps):
    stream = batches(rec, int(batch), 2)
    first = next(stream)
    module = mx.mod.Module(mx.sym.load(symbol), label_names=["label"])
    module.bind([("data", first.data[0].shape)], [("label", first.label[0].shape)])
    module.init_params(mx.init.Xavier())
    module.init_optimizer(optimizer_params={"learning_rate": 1e-6, "momentum": 0.9, "wd": 0.0005, "rescale_grad": 1})

    def step(each):
        module.forward_backward(each)
        module.update()
        return [output.asnumpy() for output in module.get_outputs()[:3]]  # what its metric reads

    step(first)
    mx.nd.waitall()
    start = time.perf_counter()
    for each in itertools.islice(stream, int(steps)):
        step(each)
    mx.nd.waitall()
    return {"rate": int(batch) * int(steps) / (time.perf_counter() - start)}


def infer(prefix, side, precision):
    symbol, arguments, statistics = mx.model.load_checkpoint(prefix, 0)
    image = mx.nd.random.uniform(0, 255, (1, 3, int(side), int(side)))
    if precision == "int8":
        from mxnet.contrib.quantization import quantize_model_mkldnn

        layout = [
            node["name"]
            for node in json.loads(symbol.tojson())["nodes"]
            if node["op"] in ("Flatten", "Concat", "BatchNorm")
        ]
        symbol, arguments, statistics = quantize_model_mkldnn(
            *(symbol, arguments, statistics),
            label_names=(),
            excluded_sym_names=[name for name in layout if name.endswith(("_flat", "_pred", "scaled"))],
            calib_mode="naive",
            calib_data=mx.io.NDArrayIter(image),
            quantized_dtype="auto",
        )
    module = mx.mod.Module(symbol, label_names=None)
    module.bind([("data", image.shape)], for_training=False)
    module.set_params(arguments, statistics)
    times = []
    for _ in range(25):
        start = time.perf_counter()
        module.forward(mx.io.DataBatch([image]))
        module.get_outputs()[0].asnumpy()
        times.append(1000 * (time.perf_counter() - start))
    return {"ms": float(np.median(times[5:]))}


if __name__ == "__main__":
    print(json.dumps({"load": load, "train": train, "infer": infer}[sys.argv[1]](*sys.argv[2:])))
