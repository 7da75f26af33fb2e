# @package _global_
# Caffe SSD's recipe for SSD300 on PASCAL VOC.
defaults:
  - override /augment: ssd300
recipe: caffe
input: {order: BGR, mean: [104/255, 117/255, 123/255], std: 1/255}
loss: {normalization: VALID}
train:
  optimizer: sgd
  lr: 0.001
  weight_decay: 0.0005
  batch_size: 32
  iterations: 120000
  schedule: step
  milestones: [2/3, 5/6]
  initializer: fan_in
  bias_lr_mult: 2
  backbone_bias_lr_mult: 2
  gamma_wd_mult: 1
  scale_wd_mult: 1
detect: {best_class_only: false, clip: false, top_k: 400, keep_top_k: 200}
eval: {metric: voc07, plus_one: true}
