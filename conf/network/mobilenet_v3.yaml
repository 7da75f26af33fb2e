# MobileNet v3 Large with ImageNet weights, under a narrow pyramid and a light head: the quickest model to run.
defaults: [parts/pyramid, _self_]
stem: ^(conv0|bn0|stage[01])_
pretrained:
  source: timm/mobilenetv3_large_100.ra_in1k
  input: {mean: [.485, .456, .406], std: [.229, .224, .225]}
  rules:
    conv0: conv_stem
    bn0: bn1
    stage0_dw: blocks.0.0.conv_dw
    stage0_pw: blocks.0.0.conv_pw
    stage0_<bn>: blocks.0.0.<bn>
    stage<s>_unit<u>_bn<k>: blocks.<s>.<u-1>.bn<k>
    stage<s>_unit<u>_se_<conv>: blocks.<s>.<u-1>.se.conv_<conv>
    stage<s>_unit<u>_<conv>: blocks.<s>.<u-1>.conv_<conv>
op_defaults:
  conv: {bias: false, kernel: 1}
  depthwise: {bias: false, kernel: 3, pad: 1}
  inverted: {kernel: 3, pad: 1, stride: 1, act: hardswish, gated: act2, squeezed: 1, sum: [bn3, input]}
  pyramid_top: {filters: 64}
  pyramid_step: {filters: 64}
  smooth: {filters: 64}
blocks:
  separable:
    dw:   {op: depthwise}
    bn1:  {op: batchnorm}
    relu: {op: relu}
    pw:   {op: conv, filters: 16}
    bn2:  {op: batchnorm}
    sum:  {op: add, from: [bn2, input]}
  squeeze_excite:
    mean:   {op: avg_pool, global: true}
    reduce: {op: conv, filters: <squeezed>, bias: true}
    relu:   {op: relu}
    expand: {op: conv, filters: <filters>, bias: true}
    gate:   {op: hardsigmoid}
    gated:  {op: multiply, from: [input, gate]}
  inverted:  # `se` is built only in the units that give `gated: se`
    pw:   {op: conv, filters: <mid>}
    bn1:  {op: batchnorm}
    act1: {op: <act>}
    dw:   {op: depthwise, kernel: <kernel>, pad: <pad>, stride: <stride>}
    bn2:  {op: batchnorm}
    act2: {op: <act>}
    se:   {op: squeeze_excite, squeezed: <squeezed>, filters: <mid>}
    pwl:  {op: conv, from: <gated>, filters: <out>}
    bn3:  {op: batchnorm}
    out:  {op: add, from: <sum>}
backbone:  # a stage's first unit changes shape, so it has no shortcut to add
  conv0:  {op: conv, filters: 16, kernel: 3, stride: 2, pad: 1}
  bn0:    {op: batchnorm}
  act0:   {op: hardswish}
  stage0: {op: separable}
  stage1: {op: inverted, name: stage1_unit<i>, repeat: 2, act: relu, mid: 72, out: 24,
           first: {mid: 64, stride: 2, sum: bn3}}
  stage2: {op: inverted, name: stage2_unit<i>, repeat: 3, act: relu, kernel: 5, pad: 2, mid: 120, out: 40,
           gated: se, squeezed: 32, first: {mid: 72, squeezed: 24, stride: 2, sum: bn3}}
  stage3_start: {op: inverted, name: stage3_unit<i>, repeat: 2, mid: 200, out: 80,
                 first: {mid: 240, stride: 2, sum: bn3}}
  stage3: {op: inverted, name: stage3_unit<i+2>, repeat: 2, mid: 184, out: 80}
  stage4: {op: inverted, name: stage4_unit<i>, repeat: 2, mid: 672, out: 112,
           gated: se, squeezed: 168, first: {mid: 480, squeezed: 120, sum: bn3}}
  stage5: {op: inverted, name: stage5_unit<i>, repeat: 3, kernel: 5, pad: 2, mid: 960, out: 160,
           gated: se, squeezed: 240, first: {mid: 672, squeezed: 168, stride: 2, sum: bn3}}
neck: {p2: {from: stage1}, p3: {from: stage2}, p4: {from: stage4}, p5: {from: stage5}}
head:
  dw:      {op: depthwise}
  bn:      {op: batchnorm}
  relu:    {op: relu}
  offsets: {op: conv, filters: <offsets>, kernel: 1}
  logits:  {op: conv, from: relu, filters: <logits>, kernel: 1}
