# @package _global_
# A good model in minutes on a CPU. The batch size and the number of epochs follow from the data.
defaults:
  - override /augment: light
recipe: fast
loss: {min_negatives: 8, ignore_crowds: true}
train: {optimizer: adamw, weight_decay: 0.05, warmup: 20, schedule: cosine, freeze_stem: true}
