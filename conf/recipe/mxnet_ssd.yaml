# @package _global_
# mxnet-ssd's recipe for SSD300 on PASCAL VOC.
defaults:
  - override /augment: ssd300
recipe: mxnet_ssd
input: {order: RGB, mean: [123/255, 117/255, 104/255], std: 1/255}
loss: {normalization: EACH_TERM}
train:
  optimizer: sgd
  lr: 0.004
  weight_decay: 0.0005
  batch_size: 32
  epochs: 240
  schedule: step
  milestones: [1/3, 2/3]
  initializer: fan_average
  freeze_stem: true
  bias_lr_mult: 2
  gamma_wd_mult: 1
  scale_wd_mult: 0.1
detect: {top_k: 400, keep_top_k: -1}
eval: {metric: voc07, strict_iou: true}
