# @package _global_
# A good model in minutes on a CPU. What is left unset follows from the data.
defaults:
  - override /network: resnet18_fpn
  - override /augment: light
recipe: fast
loss: {ignore_crowds: true}
train: {freeze_stem: auto}
by_head:  # the part that suits the network fills in the keys that nothing else sets
  anchored:
    # An anchor that nearly fits an object is left out, and not taught that it is background.
    loss: {neg_overlap: 0.3, min_negatives: 8}
    train: {optimizer: adamw, weight_decay: 0.05, warmup: 20, schedule: cosine}
  anchor_free:
    loss: {assigner: NEAREST, conf_loss_type: VARIFOCAL, loc_loss_type: GIOU, loc_weight: 2, mining_type: NONE}
    train: {optimizer: muon, weight_decay: 0.02, warmup: 30, schedule: cosine}
    detect: {vote_threshold: 0.65}
