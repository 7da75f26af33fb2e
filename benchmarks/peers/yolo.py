"""Write YOLO11n at 640 as ONNX, without weights and without suppression. Run it in Ultralytics' own environment."""

import os
import sys

os.environ["YOLO_OFFLINE"] = "true"

import torch
from ultralytics.nn.tasks import DetectionModel

torch.manual_seed(0)
network = DetectionModel("yolo11n.yaml", nc=int(sys.argv[2]), verbose=False)
# Without statistics of its own an untrained network fades to denormal numbers, which are slow.
for layer in network.modules():
    if isinstance(layer, torch.nn.BatchNorm2d):
        layer.momentum = 1
network.train()(torch.rand(2, 3, 640, 640))
network.eval().fuse(verbose=False)
network.model[-1].export, network.model[-1].format = True, "onnx"
torch.onnx.export(
    network, torch.rand(1, 3, 640, 640), sys.argv[1], input_names=["data"], opset_version=17, dynamo=False
)
