# Enough variety for a short run, and cheap.
distort:
  brightness_prob: 0.5
  brightness_delta: 16
  contrast_prob: 1
  contrast_lower: 0.85
  contrast_upper: 1.15
jitter: {stretch: 0.1, shift: 0.08}  # the zoom follows from the data
window: {}  # for anchor-free networks; its size follows from the data
emit_constraint: {emit_type: MIN_OVERLAP, emit_overlap: 0.6}
mirror: auto
