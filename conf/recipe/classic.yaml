# @package _global_
# SSD's own heads at 300 pixels, with anchors fitted to the data. Quick, and good where objects are large and plain.
defaults:
  - fast
  - override /network: resnet18
recipe: classic
