# MobileNet v2 with ImageNet weights: the smallest and fastest pretrained model to deploy.
defaults: [parts/four_extras, _self_]
data_shape: 320
fit_anchors: true
stem: ^(conv0|bn0|stage[0-2])_
pretrained:
  source: timm/mobilenetv2_100.ra_in1k
  input: {mean: [.485, .456, .406], std: [.229, .224, .225]}
  rules:
    conv0: conv_stem
    bn0: bn1
    stage0_dw: blocks.0.0.conv_dw
    stage0_pw: blocks.0.0.conv_pw
    stage0_<bn>: blocks.0.0.<bn>
    stage<s>_unit<u>_bn<k>: blocks.<s>.<u-1>.bn<k>
    stage<s>_unit<u>_<conv>: blocks.<s>.<u-1>.conv_<conv>
    conv1: conv_head
    bn1: bn2
op_defaults:
  conv: {bias: false, kernel: 1}
  depthwise: {bias: false, kernel: 3, pad: 1}
  batchnorm: {eps: 1e-5}
  relu: {max: 6}
  inverted: {stride: 1, sum: [bn3, input]}
blocks:
  separable:
    dw:   {op: depthwise}
    bn1:  {op: batchnorm}
    relu: {op: relu}
    pw:   {op: conv, filters: <out>}
    bn2:  {op: batchnorm}
  inverted:  # a stage's first unit changes shape, so it has no shortcut to add
    pw:    {op: conv, filters: <mid>}
    bn1:   {op: batchnorm}
    relu1: {op: relu}
    dw:    {op: depthwise, stride: <stride>}
    bn2:   {op: batchnorm}
    relu2: {op: relu}
    pwl:   {op: conv, filters: <out>}
    bn3:   {op: batchnorm}
    out:   {op: add, from: <sum>}
backbone:
  conv0:  {op: conv, filters: 32, kernel: 3, stride: 2, pad: 1}
  bn0:    {op: batchnorm}
  relu0:  {op: relu}
  stage0: {op: separable, out: 16}
  stage1: {op: inverted, name: stage1_unit<i>, repeat: 2, mid: 144, out: 24, first: {mid: 96, sum: bn3, stride: 2}}
  stage2: {op: inverted, name: stage2_unit<i>, repeat: 3, mid: 192, out: 32, first: {mid: 144, sum: bn3, stride: 2}}
  stage3: {op: inverted, name: stage3_unit<i>, repeat: 4, mid: 384, out: 64, first: {mid: 192, sum: bn3, stride: 2}}
  stage4: {op: inverted, name: stage4_unit<i>, repeat: 3, mid: 576, out: 96, first: {mid: 384, sum: bn3}}
  stage5: {op: inverted, name: stage5_unit<i>, repeat: 3, mid: 960, out: 160, first: {mid: 576, sum: bn3, stride: 2}}
  stage6: {op: inverted, name: stage6_unit<i>, mid: 960, out: 320, sum: bn3}
  conv1:  {op: conv, filters: 1280}
  bn1:    {op: batchnorm}
  relu1:  {op: relu}
taps:  # the wide layers, just before each stride
  stage3_unit1_relu1: {optional: true}
  stage5_unit1_relu1: {sizes: [.1, .141], ratios: [1, 2, 1/2]}
  relu1: {sizes: [.2, .272]}
