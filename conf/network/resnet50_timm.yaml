# ResNet-50 in timm's layout, which activates after the sum, with ImageNet weights.
defaults: [resnet18, _self_]
pretrained: {source: timm/resnet50.a1_in1k}
op_defaults: {bottleneck: {stride: 1, shortcut: input}}
blocks:
  bottleneck:
    conv1: {op: conv, filters: <filters>, kernel: 1}
    bn1:   {op: batchnorm}
    relu1: {op: relu}
    conv2: {op: conv, filters: <filters>, kernel: 3, pad: 1, stride: <stride>}
    bn2:   {op: batchnorm}
    relu2: {op: relu}
    conv3: {op: conv, filters: <out>, kernel: 1}
    bn3:   {op: batchnorm}
    sc:    {op: conv, from: input, filters: <out>, kernel: 1, stride: <stride>}
    scbn:  {op: batchnorm}
    sum:   {op: add, from: [bn3, <shortcut>]}
    relu3: {op: relu}
backbone:
  stage1: {op: bottleneck, repeat: 3, filters: 64, out: 256, first: {shortcut: scbn}}
  stage2: {op: bottleneck, repeat: 4, filters: 128, out: 512}
  stage3: {op: bottleneck, repeat: 6, filters: 256, out: 1024}
  stage4: {op: bottleneck, repeat: 3, filters: 512, out: 2048}
