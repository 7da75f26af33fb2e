# DINOv2-S, a vision transformer, under a small pyramid: strong features for photographs, and slow to run.
defaults: [parts/pyramid, _self_]
stem: ^(patches|positions|tokens|block\d+|norm\d+)_
sizing: {step: 28, small_object: 26, largest_side: 728}  # attention's cost grows with the square of the area
pretrained:
  source: facebook/dinov2-small
  input: {mean: [.485, .456, .406], std: [.229, .224, .225]}
  tuning: {optimizer: adamw, lr_mult: 0.03, input_lr_mult: 0.1}
  rules:
    patches: embeddings.patch_embeddings.projection
    # The first row of their table is the position of the class token.
    positions: {from: embeddings, tensors: {weight: position_embeddings}, start: [0, 1]}
    tokens: {from: embeddings, tensors: {token: cls_token, position: position_embeddings}, stop: [1, 1]}
    block<i>_norm<k>: encoder.layer.<i-1>.norm<k>
    block<i>_scale<k>: {from: encoder.layer.<i-1>.layer_scale<k>, tensors: {weight: lambda1}}
    block<i>_fc<k>: encoder.layer.<i-1>.mlp.fc<k>
    block<i>_out: encoder.layer.<i-1>.attention.output.dense
    block<i>_<x>: encoder.layer.<i-1>.attention.attention.<x>
    norm<i>: layernorm
op_defaults: {conv: {kernel: 1}}
blocks:
  transformer:
    norm1:  {op: layernorm}
    query:  {op: conv, filters: 384}
    key:    {op: conv, from: norm1, filters: 384}
    value:  {op: conv, from: norm1, filters: 384}
    attend: {op: attention, from: [query, key, value], heads: 6}
    out:    {op: conv, filters: 384}
    scale1: {op: scale}
    sum1:   {op: add, from: [input, scale1]}
    norm2:  {op: layernorm}
    fc1:    {op: conv, filters: 1536}
    gelu:   {op: gelu}
    fc2:    {op: conv, filters: 384}
    scale2: {op: scale}
    sum2:   {op: add, from: [sum1, scale2]}
  mix:
    conv: {op: conv, filters: <filters>, kernel: 1, bias: false}
    bn:   {op: batchnorm}
    relu: {op: relu}
  # A frozen token says what it lies on, but not how far that reaches. A box's edges have to be looked for.
  surroundings:
    narrow: {op: mix, filters: 96}
    around: {op: smooth, repeat: 2}
    both:   {op: concat, from: [input, around]}
backbone:
  patches:   {op: conv, filters: 384, kernel: 14, stride: 14}
  positions: {op: positions, size: 37}
  tokens:    {op: tokens}
  early:     {op: transformer, name: block<i>, repeat: 4}
  middle:    {op: transformer, name: block<i+4>, repeat: 4}
  late:      {op: transformer, name: block<i+8>, repeat: 4}
  norm4:     {op: layernorm, from: early}
  norm8:     {op: layernorm, from: middle}
  norm12:    {op: layernorm, from: late}
neck:
  joined: {op: concat, from: [norm4, norm8, norm12]}
  layers: {op: cells, like: patches}
  mixed:  {op: mix, filters: 256}
  near:   {op: surroundings}
  wide:   {op: mix, filters: 384}
  fine:   {op: depth_to_space}
  coarse: {op: max_pool, from: near, kernel: 3, stride: 2, pad: 1}
  far:    {op: surroundings}
  p2: null
  level2: null
  p3: {from: fine}
  p4: {from: near}
  p5: {from: far}
taps: {level2: null}
levels: [level3, level4, level5]
