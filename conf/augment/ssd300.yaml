# Caffe's settings for SSD300 on PASCAL VOC.
distort:
  brightness_prob: 0.5
  brightness_delta: 32
  contrast_prob: 0.5
  contrast_lower: 0.5
  contrast_upper: 1.5
  saturation_prob: 0.5
  saturation_lower: 0.5
  saturation_upper: 1.5
  hue_prob: 0.5
  hue_delta: 18
expand: {prob: 0.5, max_expand_ratio: 4}
batch_sampler:
  whole: {max_sample: 1, max_trials: 1}
  iou10: {min_jaccard_overlap: 0.1, <<: &crop {max_sample: 1, max_trials: 50, min_scale: 0.3,
                                               min_aspect_ratio: 0.5, max_aspect_ratio: 2}}
  iou30: {min_jaccard_overlap: 0.3, <<: *crop}
  iou50: {min_jaccard_overlap: 0.5, <<: *crop}
  iou70: {min_jaccard_overlap: 0.7, <<: *crop}
  iou90: {min_jaccard_overlap: 0.9, <<: *crop}
  any:   {max_jaccard_overlap: 1.0, <<: *crop}
emit_constraint: {emit_type: CENTER}
resize: {interp_mode: [LINEAR, AREA, NEAREST, CUBIC, LANCZOS4]}
mirror: true
