# @package _global_
# A good model in minutes on a CPU. The number of epochs follows from the size of the data.
defaults:
  - override /augment: light
recipe: fast
loss: {min_negatives: 8, ignore_crowds: true}
train: {optimizer: adamw, weight_decay: 0.05, batch_size: 8, warmup: 20, schedule: cosine, freeze_stem: true}
