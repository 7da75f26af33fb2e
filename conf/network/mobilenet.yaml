# mxnet-ssd's MobileNet v1, tapped at activation22 and activation26. It has no weights; mobilenet_v2 has.
defaults: [parts/four_extras, _self_]
data_shape: 300
tested_sizes: [300]
op_defaults:
  batchnorm: {name: batchnorm<n>, fix_gamma: true, eps: 1e-3}
  relu: {name: activation<n>}
  separable: {name: conv<n+2>, stride: 1}
blocks:
  separable:
    depthwise: {op: depthwise, kernel: 3, pad: 1, stride: <stride>}
    bn1:       {op: batchnorm}
    relu1:     {op: relu}
    pointwise: {op: conv, filters: <filters>, kernel: 1}
    bn2:       {op: batchnorm}
    relu2:     {op: relu}
backbone:
  conv1:  {op: conv, filters: 32, kernel: 3, stride: 2, pad: 1}
  bn1:    {op: batchnorm}
  relu1:  {op: relu}
  stage1: {op: separable, filters: 64}
  stage2: {op: separable, filters: 128, repeat: 2, first: {stride: 2}}
  stage3: {op: separable, filters: 256, repeat: 2, first: {stride: 2}}
  stage4: {op: separable, filters: 512, repeat: 6, first: {stride: 2}}
  stage5: {op: separable, filters: 1024, repeat: 2, first: {stride: 2}}
taps:
  activation22: {sizes: [.1, .141], ratios: [1, 2, 1/2]}
  activation26: {sizes: [.2, .272]}
