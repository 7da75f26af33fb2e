# mxnet-ssd's first SSD512, with Caffe's layer names. Its steps are the fractions that suit an input of 512.
defaults: [legacy_vgg16_ssd_300, _self_]
data_shape: 512
extras:
  conv10: {stride: 2, pad: 1}
  conv11: {stride: 2, pad: 1}
  conv12: {op: pair, group: 12, mid: 128, filters: 256, kernel: 4, stride: 1}
tap_defaults: {img_size: 512}
taps:
  relu4_3: {step: 8, sizes: [.07, .1025]}
  relu7:   {step: 16, sizes: [.15, .2121]}
  conv8:   {step: 32, sizes: [.3, .3674]}
  conv9:   {step: 64, sizes: [.45, .5196]}
  conv10:  {step: 128, sizes: [.6, .6708], ratios: [1, 2, 1/2, 3, 1/3]}
  conv11:  {step: 256, sizes: [.75, .8216]}
  conv12:  {step: 512, sizes: [.9, .9721], ratios: [1, 2, 1/2]}
