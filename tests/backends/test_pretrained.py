"""Each preset's weights, against a forward pass written from the architecture's description, not from its YAML."""

import os

import numpy as np
import pytest
from helpers import (
    BACKENDS,
    CPU,
    QUICK,
    assert_close,
    backend,
    compiled,
    error_of,
    needs,
    random_images,
    random_weights,
    smallest,
    ssdc,
)
from safetensors.numpy import load_file, save_file

from ssdc import api
from ssdc.diagnostics import SsdcError
from ssdc.ir.graph import Graph
from ssdc.model import pretrained
from ssdc.passes.optimize import embed_input
from ssdc.passes.structure import drop_unused


class Reference:
    def __init__(self, path):
        import torch

        self.f = torch.nn.functional
        self.tensors = {name: torch.from_numpy(value) for name, value in load_file(path).items()}

    def conv(self, x, name, norm, stride=1):
        weight = self.tensors[f"{name}.weight"]
        x = self.f.conv2d(x, weight, None, stride, weight.shape[2] // 2, groups=x.shape[1] // weight.shape[1])
        return self.f.batch_norm(
            x, *(self.tensors[f"{norm}.{part}"] for part in ("running_mean", "running_var", "weight", "bias"))
        )

    def blocks(self, prefix):
        return [f"{prefix}.{index}" for index in range(9) if f"{prefix}.{index}.bn1.bias" in self.tensors]

    def resnet(self, x):
        x = self.f.max_pool2d(self.conv(x, "conv1", "bn1", 2).relu(), 3, 2, 1)
        for stage in range(1, 5):
            for block in self.blocks(f"layer{stage}"):
                stride, depth = (
                    2 if stage > 1 and block.endswith(".0") else 1,
                    2 + (f"{block}.bn3.bias" in self.tensors),
                )
                y = x
                for n in range(1, depth + 1):
                    y = self.conv(
                        y.relu() if n > 1 else y, f"{block}.conv{n}", f"{block}.bn{n}", stride if n == depth - 1 else 1
                    )
                if f"{block}.downsample.0.weight" in self.tensors:
                    x = self.conv(x, f"{block}.downsample.0", f"{block}.downsample.1", stride)
                x = (x + y).relu()
        return x

    def mobilenet(self, x):
        x = self.conv(self.conv(x, "conv_stem", "bn1", 2).clamp(0, 6), "blocks.0.0.conv_dw", "blocks.0.0.bn1").clamp(
            0, 6
        )
        x = self.conv(x, "blocks.0.0.conv_pw", "blocks.0.0.bn2")
        for stage, stride in enumerate([2, 2, 2, 1, 2, 1], 1):
            for block in self.blocks(f"blocks.{stage}"):
                y = self.conv(x, f"{block}.conv_pw", f"{block}.bn1").clamp(0, 6)
                y = self.conv(y, f"{block}.conv_dw", f"{block}.bn2", stride if block.endswith(".0") else 1).clamp(0, 6)
                y = self.conv(y, f"{block}.conv_pwl", f"{block}.bn3")
                x = x + y if x.shape == y.shape else y
        return self.conv(x, "conv_head", "bn2").clamp(0, 6)

    def mobilenet_v3(self, x):
        x = self.f.hardswish(self.conv(x, "conv_stem", "bn1", 2))
        y = self.conv(x, "blocks.0.0.conv_dw", "blocks.0.0.bn1").relu()
        x = x + self.conv(y, "blocks.0.0.conv_pw", "blocks.0.0.bn2")
        for stage, stride in enumerate([2, 2, 2, 1, 2], 1):
            activate = self.f.relu if stage < 3 else self.f.hardswish
            for block in self.blocks(f"blocks.{stage}"):
                y = activate(self.conv(x, f"{block}.conv_pw", f"{block}.bn1"))
                y = activate(self.conv(y, f"{block}.conv_dw", f"{block}.bn2", stride if block.endswith(".0") else 1))
                if f"{block}.se.conv_reduce.bias" in self.tensors:
                    squeezed = self.biased(y.mean((2, 3), keepdim=True), f"{block}.se.conv_reduce").relu()
                    y = y * self.f.hardsigmoid(self.biased(squeezed, f"{block}.se.conv_expand"))
                y = self.conv(y, f"{block}.conv_pwl", f"{block}.bn3")
                x = x + y if x.shape == y.shape else y
        return x

    def biased(self, x, name):
        return self.f.conv2d(x, self.tensors[f"{name}.weight"], self.tensors[f"{name}.bias"])

    def dinov2(self, x):
        import torch

        f, tensors = self.f, self.tensors

        def linear(x, name):
            return f.linear(x, tensors[f"{name}.weight"], tensors[f"{name}.bias"])

        def norm(x, name):
            return f.layer_norm(x, (384,), tensors[f"{name}.weight"], tensors[f"{name}.bias"], 1e-6)

        patches = [tensors[f"embeddings.patch_embeddings.projection.{part}"] for part in ("weight", "bias")]
        x = f.conv2d(x, *patches, stride=14)
        positions = tensors["embeddings.position_embeddings"]
        x = x + f.interpolate(positions[:, 1:].mT.reshape(1, 384, 37, 37), x.shape[2:], mode="bicubic")
        x = torch.cat([tensors["embeddings.cls_token"] + positions[:, :1], x.flatten(2).mT], 1)
        for layer in (f"encoder.layer.{index}" for index in range(12)):
            query, key, value = (
                linear(norm(x, f"{layer}.norm1"), f"{layer}.attention.attention.{role}").view(-1, 6, 64).transpose(0, 1)
                for role in ("query", "key", "value")
            )
            attended = ((query @ key.mT / 8).softmax(-1) @ value).transpose(0, 1).reshape(x.shape)
            x = x + linear(attended, f"{layer}.attention.output.dense") * tensors[f"{layer}.layer_scale1.lambda1"]
            hidden = f.gelu(linear(norm(x, f"{layer}.norm2"), f"{layer}.mlp.fc1"))
            x = x + linear(hidden, f"{layer}.mlp.fc2") * tensors[f"{layer}.layer_scale2.lambda1"]
        return norm(x, "layernorm").mT[:, :, None]

    def vgg(self, x):
        for index in range(30):
            if f"features.{index}.bias" in self.tensors:
                x = self.f.conv2d(
                    x, self.tensors[f"features.{index}.weight"], self.tensors[f"features.{index}.bias"], padding=1
                ).relu()
            elif index in (4, 9, 16, 23):
                x = self.f.max_pool2d(x, 2, ceil_mode=index == 16)
        fc6, fc7 = ([self.tensors[f"pre_logits.fc{n}.{part}"][::4] for part in ("weight", "bias")] for n in (1, 2))
        x = self.f.conv2d(self.f.max_pool2d(x, 3, 1, 1), fc6[0][..., ::3, ::3], fc6[1], padding=6, dilation=6).relu()
        return self.f.conv2d(x, fc7[0][:, ::4], fc7[1]).relu()


@needs("torch")
@pytest.mark.parametrize("name", BACKENDS[:1])
@pytest.mark.parametrize(
    ("preset", "forward"),
    [
        ("resnet18", Reference.resnet),
        ("resnet50_timm", Reference.resnet),
        ("mobilenet_v2", Reference.mobilenet),
        ("mobilenet_v3", Reference.mobilenet_v3),
        ("resnet18_fpn", Reference.resnet),
        ("vgg16_reduced", Reference.vgg),
    ],
)
def test_weights_give_the_classifiers_features(preset, forward, name):
    check_features(name, forward, f"network={preset}", f"data_shape={smallest(preset)}")


@needs("torch")
@pytest.mark.parametrize("name", BACKENDS)
@pytest.mark.parametrize("size", ["[84,84]", "[28,588]"])  # its table of positions shrinks, and grows
def test_the_transformer_gives_its_features_at_any_size(size, name):
    check_features(name, Reference.dinov2, "network=dinov2_small", f"data_shape={size}")


def check_features(name, forward, *words):
    import torch

    network = compiled(*words)
    graph, source = network.graph, network.settings.network.pretrained
    try:
        path = pretrained.locate(source.source)
    except SsdcError:
        pytest.skip("the weights cannot be downloaded")
    backbone = drop_unused(Graph(graph, [[node.name for node in graph if node.part == "backbone"][-1]]))
    weights, images = pretrained.load(source, backbone.parameters().values()), random_images(1, graph.size)
    (ours,) = backend(name).predictor(*embed_input(backbone, weights, source.input), CPU)(images)
    normalised = (images / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    assert_close(ours, forward(Reference(path), torch.tensor(normalised).float().permute(0, 3, 1, 2)).numpy(), 3e-5)


def test_weights_from_a_local_file_must_all_be_there():
    graph = compiled("network=tiny").graph
    weights = random_weights(graph)
    theirs = {f"{p.node.name}.{p.slot.torch_name}": weights[n] for n, p in graph.parameters().items()}
    save_file(theirs, "own.safetensors")
    run = api.train(*QUICK, "network.pretrained.source=own.safetensors", "train.freeze=stage1")
    assert np.array_equal(load_file(run.best)["stage1_conv_weight"], weights["stage1_conv_weight"])
    del theirs["stage2_1_bn.running_var"]
    save_file(theirs, "own.safetensors")
    assert "stage2_1_bn.running_var" in error_of(api.train, *QUICK, "network.pretrained.source=own.safetensors").message


def test_offline_with_nothing_cached(tmp_path):
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "cache")}
    message = ssdc("train", "network=resnet18", *QUICK[1:], status=2, env=offline).stderr
    assert "huggingface.co/timm/resnet18" in message
    assert "network.pretrained.source=FILE" in message
    assert not (tmp_path / "runs").exists()
