# mxnet-ssd's first SSD300, with Caffe's layer names. Its steps are the fractions that suit an input of 300.
defaults: [vgg16_reduced, _self_]
legacy: vgg16_reduced
data_shape: 300
variants: null
op_defaults: {pair: {kernel: 3, stride: 2, pad: 1}}
blocks:
  pair:
    narrow: {op: conv, name: conv<group>_1, filters: <mid>, kernel: 1}
    relu1:  {op: relu, name: relu<group>_1}
    widen:  {op: conv, name: conv<group>_2, filters: <filters>, kernel: <kernel>, stride: <stride>, pad: <pad>}
    relu2:  {op: relu, name: relu<group>_2}
backbone:
  fc6: {name: conv6}
  fc7: {name: conv7}
extras:
  conv8:  {op: pair, group: 8, mid: 256, filters: 512}
  conv9:  {op: pair, group: 9, mid: 128, filters: 256}
  conv10: {op: pair, group: 10, mid: 128, filters: 256, stride: 1, pad: 0}
  conv11: {op: pair, group: 11, mid: 128, filters: 256, stride: 1, pad: 0}
tap_defaults: {img_size: 300}
taps:
  relu4_3: {step: 8, sizes: [.1, .141], ratios: [1, 2, 1/2], normalize: 20}
  relu7:   {step: 16, sizes: [.2, .272]}
  conv8:   {step: 32, sizes: [.37, .447]}
  conv9:   {step: 64, sizes: [.54, .619]}
  conv10:  {step: 100, sizes: [.71, .79], ratios: [1, 2, 1/2]}
  conv11:  {step: 300, sizes: [.88, .961], ratios: [1, 2, 1/2]}
