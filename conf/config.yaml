# Keys that no file sets take their defaults from ssdc/config/settings.py. docs/keys.md lists them all.
defaults:
  - _self_
  - network: resnet18
  - dataset: auto
  - augment: null
  - recipe: fast
  - search: null
