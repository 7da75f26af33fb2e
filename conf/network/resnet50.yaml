# mxnet-ssd's pre-activation ResNet-50. It has no weights to download; resnet50_timm has.
defaults: [parts/four_extras, _self_]
data_shape: 512
tested_sizes: [512]
op_defaults: {conv: {bias: false}, batchnorm: {eps: 2e-5}, residual: {stride: 1, shortcut: input}}
blocks:
  residual:  # `sc` is built only in the units whose sum reads it
    bn1:   {op: batchnorm}
    relu1: {op: relu}
    conv1: {op: conv, filters: <mid>, kernel: 1}
    bn2:   {op: batchnorm}
    relu2: {op: relu}
    conv2: {op: conv, filters: <mid>, kernel: 3, pad: 1, stride: <stride>}
    bn3:   {op: batchnorm}
    relu3: {op: relu}
    conv3: {op: conv, filters: <out>, kernel: 1}
    sc:    {op: conv, from: relu1, filters: <out>, kernel: 1, stride: <stride>}
    sum:   {op: add, name: _plus<n>, from: [conv3, <shortcut>]}
backbone:
  bn_data: {op: batchnorm, fix_gamma: true}
  conv0:   {op: conv, filters: 64, kernel: 7, stride: 2, pad: 3}
  bn0:     {op: batchnorm}
  relu0:   {op: relu}
  pool0:   {op: max_pool, name: pooling0, kernel: 3, stride: 2, pad: 1}
  stage1:  {op: residual, name: stage1_unit<i>, repeat: 3, mid: 64, out: 256, first: {shortcut: sc}}
  stage2:  {op: residual, name: stage2_unit<i>, repeat: 4, mid: 128, out: 512, first: {shortcut: sc, stride: 2}}
  stage3:  {op: residual, name: stage3_unit<i>, repeat: 6, mid: 256, out: 1024, first: {shortcut: sc, stride: 2}}
  stage4:  {op: residual, name: stage4_unit<i>, repeat: 3, mid: 512, out: 2048, first: {shortcut: sc, stride: 2}}
taps:
  stage3: {sizes: [.1, .141], ratios: [1, 2, 1/2]}
  stage4: {sizes: [.2, .272]}
