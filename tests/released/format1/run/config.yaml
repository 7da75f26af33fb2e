data_shape: [64, 64]
num_classes: 4
seed: 0
recipe: fast
device: [cpu]
dataset: {format: shapes, holdout: 0.15, train_images: 96, val_images: 16}
input:
  mean: [0.485, 0.456, 0.406]
  std: [0.229, 0.224, 0.225]
  order: RGB
augment:
  distort: {brightness_prob: 0.5, brightness_delta: 16, contrast_prob: 1, contrast_lower: 0.85, contrast_upper: 1.15, saturation_prob: 0,
    saturation_lower: 0, saturation_upper: 0, hue_prob: 0, hue_delta: 0, random_order_prob: 0}
  batch_sampler: {}
  jitter: {zoom: 0.43, stretch: 0.1, shift: 0.08}
  emit_constraint: {emit_type: MIN_OVERLAP, emit_overlap: 0.6}
  resize:
    prob: 1
    resize_mode: WARP
    interp_mode: [LINEAR]
    pad_mode: CONSTANT
    pad_value: [0, 0, 0]
  mirror: true
loss: {native: false, code_type: CENTER_SIZE, encode_variance_in_target: false, share_location: true, background_label_id: 0,
  map_object_to_agnostic: false, match_type: PER_PREDICTION, overlap_threshold: 0.5, use_prior_for_matching: true, use_difficult_gt: true,
  ignore_crowds: true, ignore_cross_boundary_bbox: false, mining_type: MAX_NEGATIVE, neg_pos_ratio: 3, neg_overlap: 0.3, min_negatives: 8,
  sample_size: 64, use_prior_for_nms: false, loc_loss_type: SMOOTH_L1, conf_loss_type: SOFTMAX, normalization: VALID, loc_weight: 1,
  bp_inside: false}
train:
  epochs: 40
  batch_size: 8
  accumulate: 1
  optimizer: adamw
  lr: 0.02
  momentum: 0.9
  weight_decay: 0.05
  schedule: cosine
  warmup: 20
  milestones: []
  gamma: 0.1
  backbone_lr_mult: 1
  backbone_bias_lr_mult: 1
  bias_lr_mult: 1
  gamma_wd_mult: 0
  scale_wd_mult: 0
  initializer: he
  freeze_stem: true
  freeze_statistics: false
  eval_every: 13
  cache_mb: 2048
  stall_seconds: 120
  precision: float32
detect: {confidence_threshold: 0.01, nms_threshold: 0.45, eta: 1, top_k: 2000, keep_top_k: 200, best_class_only: true, force_suppress: false,
  clip: true}
eval: {metric: voc, iou: 0.5, plus_one: false, evaluate_difficult_gt: false, strict_iou: false}
network:
  name: tiny
  data_shape: [128, 128]
  fit_anchors: false
  op_defaults:
    unit: {stride: 1}
  blocks:
    unit: {conv: {op: conv, filters: <filters>, kernel: 3, pad: 1, stride: <stride>, bias: false}, bn: {op: batchnorm}, relu: {
        op: relu}}
  backbone:
    stage1: {op: unit, filters: 6, stride: 2}
    stage2: {op: unit, filters: 8, repeat: 2, first: {stride: 2}}
    stage3: {op: unit, filters: 8, repeat: 3, first: {stride: 2}}
    stage4: {op: unit, filters: 8, repeat: 2, first: {stride: 2}}
    stage5: {op: unit, filters: 8, repeat: 2, first: {stride: 2}}
  extras: {}
  tap_defaults: {}
  taps:
    stage2: {optional: true, boxes: [[6.8, 6.8], [8.5, 10], [11.7, 9.4], [12.8, 13.7]], step_h: 4, step_w: 4, offset: [0.5,
        0.5]}
    stage3: {boxes: [[17.7, 17.6], [21.1, 25.7], [28, 24.3], [34, 38]], step_h: 8, step_w: 8, offset: [0.5, 0.5]}
    stage4: {optional: true}
    stage5: {optional: true}
  variants: {}
