# @package network
# The four coarse levels that mxnet-ssd puts behind a backbone's last two stages.
extras:
  conv8:  {name: multi_feat_2, filters: 512}
  conv9:  {name: multi_feat_3, filters: 256}
  conv10: {name: multi_feat_4, filters: 256}
  conv11: {name: multi_feat_5, filters: 128}
tap_defaults: {ratios: [1, 2, 1/2, 3, 1/3]}
taps:
  conv8:  {sizes: [.37, .447]}
  conv9:  {sizes: [.54, .619]}
  conv10: {sizes: [.71, .79], ratios: [1, 2, 1/2]}
  conv11: {sizes: [.88, .961], ratios: [1, 2, 1/2]}
