# mxnet-ssd's DenseNet-121, with a growth rate of 32.
defaults: [parts/four_extras, _self_]
data_shape: 512
tested_sizes: [512]
op_defaults: {conv: {bias: false}, batchnorm: {eps: 2e-5}, dense: {growth: 32}}
blocks:
  dense:
    bn1:    {op: batchnorm}
    relu1:  {op: relu}
    conv1:  {op: conv, filters: 128, kernel: 1}
    bn2:    {op: batchnorm}
    relu2:  {op: relu}
    conv2:  {op: conv, filters: <growth>, kernel: 3, pad: 1}
    concat: {op: concat, name: DBstage<stage>_concat<i>, from: [input, conv2]}
  transition:
    bn1:   {op: batchnorm}
    relu1: {op: relu}
    conv1: {op: conv, filters: <filters>, kernel: 1}
    pool:  {op: avg_pool, name: <name>_pool<n+1>, kernel: 2, stride: 2}
backbone:
  bn_data:  {op: batchnorm, fix_gamma: true}
  conv0:    {op: conv, filters: 64, kernel: 7, stride: 2, pad: 3}
  bn0:      {op: batchnorm}
  relu0:    {op: relu}
  pooling0: {op: max_pool, kernel: 3, stride: 2, pad: 1}
  DBstage1: {op: dense, name: DBstage1_unit<i>, stage: 1, repeat: 6}
  TBstage1: {op: transition, filters: 128}
  DBstage2: {op: dense, name: DBstage2_unit<i>, stage: 2, repeat: 12}
  TBstage2: {op: transition, filters: 256}
  DBstage3: {op: dense, name: DBstage3_unit<i>, stage: 3, repeat: 24}
  TBstage3: {op: transition, filters: 512}
  DBstage4: {op: dense, name: DBstage4_unit<i>, stage: 4, repeat: 16}
extras:
  conv8: {filters: 256}
taps:  # each second size is the geometric mean of this level's first and the next one's
  DBstage3: {sizes: [.1, .14142136], ratios: [1, 2, 1/2]}
  DBstage4: {sizes: [.2, .27202941]}
  conv8:    {sizes: [.37, .44698993]}
  conv9:    {sizes: [.54, .61919302]}
  conv10:   {sizes: [.71, .79044291]}
  conv11:   {sizes: [.88, .96124919]}
