# @package _global_
# A good model in minutes on a CPU. The batch size and the number of epochs follow from the data.
defaults:
  - override /augment: light
recipe: fast
# An anchor that nearly fits an object is left out, and not taught that it is background.
loss: {neg_overlap: 0.3, min_negatives: 8, ignore_crowds: true}
train: {optimizer: adamw, weight_decay: 0.05, warmup: 20, schedule: cosine, freeze_stem: true}
