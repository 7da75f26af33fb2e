# @package network
# A top-down feature pyramid with one anchor a cell. The network that includes it names the backbone's layers at
# strides 4, 8, 16 and 32, as in `neck: {p2: {from: stage1}, p3: {from: stage2}, ...}`.
op_defaults:
  pyramid_top: {filters: 96}
  pyramid_step: {filters: 96}
  smooth: {filters: 96}
blocks:
  pyramid_top:
    lateral: {op: conv, filters: <filters>, kernel: 1, bias: false}
    bn:      {op: batchnorm}
  pyramid_step:
    lateral: {op: conv, filters: <filters>, kernel: 1, bias: false}
    bn:      {op: batchnorm}
    up:      {op: resize, from: <coarser>, like: bn, optional: true}
    sum:     {op: add, from: [bn, up]}
  smooth:
    conv: {op: conv, filters: <filters>, kernel: 3, pad: 1, bias: false}
    bn:   {op: batchnorm}
    relu: {op: relu, max: null}
neck:
  p5: {op: pyramid_top}
  p4: {op: pyramid_step, coarser: p5}
  p3: {op: pyramid_step, coarser: p4}
  p2: {op: pyramid_step, coarser: p3}
  level2: {op: smooth, from: p2}
  level3: {op: smooth, from: p3}
  level4: {op: smooth, from: p4}
  level5: {op: smooth, from: p5}
  down6:  {op: max_pool, kernel: 3, stride: 2, pad: 1}
  level6: {op: smooth}
tap_defaults: {span: 5}
taps:
  level2: {optional: true}
  level3: {}
  level4: {}
  level5: {}
  level6: {optional: true}
