# ResNet-18 with ImageNet weights, under SSD's own heads and anchors.
defaults: [parts/four_extras, parts/resnet18_backbone, _self_]
data_shape: 300
fit_anchors: true
taps:
  stage2: {optional: true}
  stage3: {sizes: [.1, .141], ratios: [1, 2, 1/2]}
  stage4: {sizes: [.2, .272]}
