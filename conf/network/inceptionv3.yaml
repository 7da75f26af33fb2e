# mxnet-ssd's Inception v3. A block's keys spell the names that its checkpoints use.
defaults: [parts/four_extras, _self_]
data_shape: 512
tested_sizes: [512]
op_defaults:
  batchnorm: {fix_gamma: true, eps: 1e-3}
  unit: {kernel: 1, stride: 1, pad: 0}
  max_pool: {kernel: 3, stride: 2}
  concat: {name: ch_concat_<name>_chconcat}
blocks:
  unit:
    conv2d:    {op: conv, filters: <filters>, kernel: <kernel>, stride: <stride>, pad: <pad>, bias: false}
    batchnorm: {op: batchnorm}
    relu:      {op: relu}
  inception_a:
    conv:           {op: unit, filters: 64}
    tower_conv:     {op: unit, filters: 48, from: input}
    tower_conv_1:   {op: unit, filters: 64, kernel: 5, pad: 2}
    tower_1_conv:   {op: unit, filters: 64, from: input}
    tower_1_conv_1: {op: unit, filters: 96, kernel: 3, pad: 1}
    tower_1_conv_2: {op: unit, filters: 96, kernel: 3, pad: 1}
    pool:           {op: avg_pool, name: avg_pool_<name>_pool, from: input, kernel: 3, pad: 1}
    tower_2_conv:   {op: unit, filters: <projection>}
    join:           {op: concat, from: [conv, tower_conv_1, tower_1_conv_2, tower_2_conv]}
  reduction_b:
    conv:         {op: unit, filters: 384, kernel: 3, stride: 2}
    tower_conv:   {op: unit, filters: 64, from: input}
    tower_conv_1: {op: unit, filters: 96, kernel: 3, pad: 1}
    tower_conv_2: {op: unit, filters: 96, kernel: 3, stride: 2}
    pool:         {op: max_pool, name: max_pool_<name>_pool, from: input}
    join:         {op: concat, from: [conv, tower_conv_2, pool]}
  inception_c:
    conv:           {op: unit, filters: 192}
    tower_conv:     {op: unit, filters: <mid>, from: input}
    tower_conv_1:   {op: unit, filters: <mid>, kernel: [1, 7], pad: [0, 3]}
    tower_conv_2:   {op: unit, filters: 192, kernel: [7, 1], pad: [3, 0]}
    tower_1_conv:   {op: unit, filters: <mid>, from: input}
    tower_1_conv_1: {op: unit, filters: <mid>, kernel: [7, 1], pad: [3, 0]}
    tower_1_conv_2: {op: unit, filters: <mid>, kernel: [1, 7], pad: [0, 3]}
    tower_1_conv_3: {op: unit, filters: <mid>, kernel: [7, 1], pad: [3, 0]}
    tower_1_conv_4: {op: unit, filters: 192, kernel: [1, 7], pad: [0, 3]}
    pool:           {op: avg_pool, name: avg_pool_<name>_pool, from: input, kernel: 3, pad: 1}
    tower_2_conv:   {op: unit, filters: 192}
    join:           {op: concat, from: [conv, tower_conv_2, tower_1_conv_4, tower_2_conv]}
  reduction_d:
    tower_conv:     {op: unit, filters: 192}
    tower_conv_1:   {op: unit, filters: 320, kernel: 3, stride: 2}
    tower_1_conv:   {op: unit, filters: 192, from: input}
    tower_1_conv_1: {op: unit, filters: 192, kernel: [1, 7], pad: [0, 3]}
    tower_1_conv_2: {op: unit, filters: 192, kernel: [7, 1], pad: [3, 0]}
    tower_1_conv_3: {op: unit, filters: 192, kernel: 3, stride: 2}
    pool:           {op: max_pool, name: max_pool_<name>_pool, from: input}
    join:           {op: concat, from: [tower_conv_1, tower_1_conv_3, pool]}
  inception_e:
    conv:                 {op: unit, filters: 320}
    tower_conv:           {op: unit, filters: 384, from: input}
    tower_mixed_conv:     {op: unit, filters: 384, kernel: [1, 3], pad: [0, 1]}
    tower_mixed_conv_1:   {op: unit, filters: 384, kernel: [3, 1], pad: [1, 0], from: tower_conv}
    tower_1_conv:         {op: unit, filters: 448, from: input}
    tower_1_conv_1:       {op: unit, filters: 384, kernel: 3, pad: 1}
    tower_1_mixed_conv:   {op: unit, filters: 384, kernel: [1, 3], pad: [0, 1]}
    tower_1_mixed_conv_1: {op: unit, filters: 384, kernel: [3, 1], pad: [1, 0], from: tower_1_conv_1}
    pool:                 {op: <pool>, name: <pool>_<name>_pool, from: input, kernel: 3, stride: 1, pad: 1}
    tower_2_conv:         {op: unit, filters: 192}
    join:
      op: concat
      from: [conv, tower_mixed_conv, tower_mixed_conv_1, tower_1_mixed_conv, tower_1_mixed_conv_1, tower_2_conv]
backbone:
  conv:     {op: unit, filters: 32, kernel: 3, stride: 2}
  conv_1:   {op: unit, filters: 32, kernel: 3}
  conv_2:   {op: unit, filters: 64, kernel: 3, pad: 1}
  pool:     {op: max_pool}
  conv_3:   {op: unit, filters: 80}
  conv_4:   {op: unit, filters: 192, kernel: 3}
  pool1:    {op: max_pool}
  mixed:    {op: inception_a, projection: 32}
  mixed_1:  {op: inception_a, projection: 64}
  mixed_2:  {op: inception_a, projection: 64}
  mixed_3:  {op: reduction_b}
  mixed_4:  {op: inception_c, mid: 128}
  mixed_5:  {op: inception_c, mid: 160}
  mixed_6:  {op: inception_c, mid: 160}
  mixed_7:  {op: inception_c, mid: 192}
  mixed_8:  {op: reduction_d}
  mixed_9:  {op: inception_e, pool: avg_pool}
  mixed_10: {op: inception_e, pool: max_pool}
taps:
  mixed_7:  {sizes: [.1, .141], ratios: [1, 2, 1/2]}
  mixed_10: {sizes: [.2, .272]}
