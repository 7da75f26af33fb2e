# A small network that learns from nothing in seconds: for trying ssdc out, and for tests.
data_shape: 128
fit_anchors: true
op_defaults: {unit: {stride: 1}}
blocks:
  unit:
    conv: {op: conv, filters: <filters>, kernel: 3, pad: 1, stride: <stride>, bias: false}
    bn:   {op: batchnorm}
    relu: {op: relu}
backbone:
  stage1: {op: unit, filters: 16, stride: 2}
  stage2: {op: unit, filters: 32, repeat: 2, first: {stride: 2}}
  stage3: {op: unit, filters: 64, repeat: 3, first: {stride: 2}}
  stage4: {op: unit, filters: 64, repeat: 2, first: {stride: 2}}
  stage5: {op: unit, filters: 64, repeat: 2, first: {stride: 2}}
tap_defaults: {ratios: [1, 2, 1/2]}
taps:
  stage2: {optional: true}
  stage3: {sizes: [.14, .2]}
  stage4: {sizes: [.3, .42]}
  stage5: {sizes: [.6, .85]}
