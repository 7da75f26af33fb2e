# The SSD paper's network: VGG-16 with its first two classifier layers subsampled into convolutions.
data_shape: 300
tested_sizes: [300, 512]
stem: ^(conv1_|conv2_).*
pretrained:
  source: timm/vgg16.tv_in1k
  input: {mean: [.485, .456, .406], std: [.229, .224, .225]}
  rules:
    conv1_1: features.0
    conv1_2: features.2
    conv2_1: features.5
    conv2_2: features.7
    conv3_1: features.10
    conv3_2: features.12
    conv3_3: features.14
    conv4_1: features.17
    conv4_2: features.19
    conv4_3: features.21
    conv5_1: features.24
    conv5_2: features.26
    conv5_3: features.28
    <x>6: {from: pre_logits.fc1, every: [4, 1, 3, 3]}  # fc6 here, conv6 in the legacy presets
    <x>7: {from: pre_logits.fc2, every: [4, 4, 1, 1]}
op_defaults: {max_pool: {kernel: 2, stride: 2}}
blocks:
  conv_relu:
    conv: {op: conv, name: conv<group>_<i>, filters: <filters>, kernel: 3, pad: 1}
    relu: {op: relu, name: relu<group>_<i>}
backbone:
  group1: {op: conv_relu, repeat: 2, group: 1, filters: 64}
  pool1:  {op: max_pool}
  group2: {op: conv_relu, repeat: 2, group: 2, filters: 128}
  pool2:  {op: max_pool}
  group3: {op: conv_relu, repeat: 3, group: 3, filters: 256}
  pool3:  {op: max_pool, ceil: true}
  group4: {op: conv_relu, repeat: 3, group: 4, filters: 512}
  pool4:  {op: max_pool}
  group5: {op: conv_relu, repeat: 3, group: 5, filters: 512}
  pool5:  {op: max_pool, kernel: 3, stride: 1, pad: 1}
  fc6:    {op: conv, filters: 1024, kernel: 3, pad: 6, dilate: 6}
  relu6:  {op: relu}
  fc7:    {op: conv, filters: 1024, kernel: 1}
  relu7:  {op: relu}
extras:
  conv8:  {name: multi_feat_2, filters: 512}
  conv9:  {name: multi_feat_3, filters: 256}
  conv10: {name: multi_feat_4, filters: 256}
  conv11: {name: multi_feat_5, filters: 256}
tap_defaults: {ratios: [1, 2, 1/2, 3, 1/3]}
variants:
  six_levels:
    when: {max: 447}
    extras: {conv10: {stride: 1, pad: 0}, conv11: {stride: 1, pad: 0}}
    taps:
      relu4_3: {sizes: [.1, .141], ratios: [1, 2, 1/2], normalize: 20}
      relu7:   {sizes: [.2, .272]}
      conv8:   {sizes: [.37, .447]}
      conv9:   {sizes: [.54, .619]}
      conv10:  {sizes: [.71, .79], ratios: [1, 2, 1/2]}
      conv11:  {sizes: [.88, .961], ratios: [1, 2, 1/2]}
  seven_levels:
    when: {min: 448}
    extras: {conv12: {name: multi_feat_6, after: conv11, filters: 256, stride: 1}}
    taps:
      relu4_3: {sizes: [.07, .1025], ratios: [1, 2, 1/2], normalize: 20}
      relu7:   {sizes: [.15, .2121]}
      conv8:   {sizes: [.3, .3674]}
      conv9:   {sizes: [.45, .5196]}
      conv10:  {sizes: [.6, .6708]}
      conv11:  {sizes: [.75, .8216], ratios: [1, 2, 1/2]}
      conv12:  {sizes: [.9, .9721], ratios: [1, 2, 1/2]}
  steps_300:
    when: 300
    taps: {relu4_3: {step: 8}, relu7: {step: 16}, conv8: {step: 32}, conv9: {step: 64}, conv10: {step: 100},
           conv11: {step: 300}}
  steps_512:
    when: 512
    taps: {relu4_3: {step: 8}, relu7: {step: 16}, conv8: {step: 32}, conv9: {step: 64}, conv10: {step: 128},
           conv11: {step: 256}, conv12: {step: 512}}
