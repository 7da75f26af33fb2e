# @package network
# ResNet-18 and its ImageNet weights.
stem: ^(conv0|bn0|stage1)_
pretrained:
  source: timm/resnet18.tv_in1k
  input: {mean: [.485, .456, .406], std: [.229, .224, .225]}
  rules:
    conv0: conv1
    bn0: bn1
    stage<s>_unit<u>_sc: layer<s>.<u-1>.downsample.0
    stage<s>_unit<u>_scbn: layer<s>.<u-1>.downsample.1
    stage<s>_unit<u>_<x>: layer<s>.<u-1>.<x>
op_defaults: {conv: {bias: false}, batchnorm: {eps: 1e-5}, basic: {stride: 1, shortcut: input}}
blocks:
  basic:  # `sc` and `scbn` are built only in the units whose sum reads them
    conv1: {op: conv, filters: <filters>, kernel: 3, pad: 1, stride: <stride>}
    bn1:   {op: batchnorm}
    relu1: {op: relu}
    conv2: {op: conv, filters: <filters>, kernel: 3, pad: 1}
    bn2:   {op: batchnorm}
    sc:    {op: conv, from: input, filters: <filters>, kernel: 1, stride: <stride>}
    scbn:  {op: batchnorm}
    sum:   {op: add, from: [bn2, <shortcut>]}
    relu2: {op: relu}
backbone:
  conv0:  {op: conv, filters: 64, kernel: 7, stride: 2, pad: 3}
  bn0:    {op: batchnorm}
  relu0:  {op: relu}
  pool0:  {op: max_pool, kernel: 3, stride: 2, pad: 1}
  stage1: {op: basic, name: stage1_unit<i>, repeat: 2, filters: 64}
  stage2: {op: basic, name: stage2_unit<i>, repeat: 2, filters: 128, first: {shortcut: scbn, stride: 2}}
  stage3: {op: basic, name: stage3_unit<i>, repeat: 2, filters: 256, first: {shortcut: scbn, stride: 2}}
  stage4: {op: basic, name: stage4_unit<i>, repeat: 2, filters: 512, first: {shortcut: scbn, stride: 2}}
