# @package _global_
# ssdc train -m search=recipe dataset.root=DIR
# Looks for the rate, decay and augmentation that give the best validation mAP.
defaults:
  - override /hydra/sweeper: optuna
hydra:
  sweeper:
    direction: maximize
    n_trials: 20
    sampler: {n_startup_trials: 6}
    params:
      ++train.lr: tag(log, interval(0.0005, 0.01))
      ++train.backbone_lr_mult: tag(log, interval(0.03, 1))
      ++train.weight_decay: tag(log, interval(0.005, 0.2))
      ++augment.jitter.zoom: interval(0.05, 0.6)
