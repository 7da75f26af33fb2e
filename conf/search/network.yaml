# @package _global_
# ssdc train -m search=network dataset.root=DIR
# Trades validation mAP against MACs, and shows the Pareto front.
defaults:
  - override /hydra/sweeper: optuna
hydra:
  sweeper:
    direction: [maximize, minimize]
    n_trials: 12
    params:
      network: choice(resnet18, mobilenet_v2)
      ++data_shape: choice(160, 192, 224, 256, 320, 384, 448)
