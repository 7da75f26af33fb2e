# mxnet-ssd's ResNet-101, tapped at the ends of stages 3 and 4 (_plus29 and _plus32).
defaults: [resnet50, _self_]
backbone:
  stage3: {repeat: 23}
