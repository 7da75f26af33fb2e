"""Matching, mining and loss settings, under Caffe's names and with SSD300's values."""

from dataclasses import dataclass
from typing import Literal

from ssdc.config.schema import Count, Natural, NonNegative, Positive, Share
from ssdc.diagnostics import SsdcError

CodeType = Literal["CORNER", "CENTER_SIZE", "CORNER_SIZE"]


@dataclass(frozen=True)
class MiningNms:
    nms_threshold: Share = 0.3
    top_k: Count | None = None


@dataclass(frozen=True)
class Loss:
    native: bool = False

    code_type: CodeType = "CENTER_SIZE"
    encode_variance_in_target: bool = False
    share_location: bool = True
    background_label_id: Literal[0, -1] = 0
    map_object_to_agnostic: bool = False

    match_type: Literal["PER_PREDICTION", "BIPARTITE"] = "PER_PREDICTION"
    overlap_threshold: Share = 0.5
    use_prior_for_matching: bool = True
    use_difficult_gt: bool = True
    ignore_crowds: bool = False
    ignore_cross_boundary_bbox: bool = False

    mining_type: Literal["NONE", "MAX_NEGATIVE", "HARD_EXAMPLE"] = "MAX_NEGATIVE"
    neg_pos_ratio: Positive = 3
    neg_overlap: Share = 0.5
    min_negatives: Natural = 0
    sample_size: Count = 64
    nms_param: MiningNms | None = None
    use_prior_for_nms: bool = False

    loc_loss_type: Literal["SMOOTH_L1", "L2"] = "SMOOTH_L1"
    conf_loss_type: Literal["SOFTMAX", "LOGISTIC"] = "SOFTMAX"
    # EACH_TERM is MXNet's `valid`: each of the two losses over its own number of terms.
    normalization: Literal["VALID", "FULL", "BATCH_SIZE", "NONE", "EACH_TERM"] = "VALID"
    loc_weight: NonNegative = 1
    bp_inside: bool = False

    def __post_init__(self) -> None:
        def conflict(key: str, reason: str, fix: str) -> SsdcError:
            return SsdcError("conflict", reason, f"loss.{key}", help=f"set loss.{fix}")

        if self.mining_type != "NONE" and not self.share_location:
            raise conflict("share_location", "mining needs one box per anchor", "mining_type=NONE")
        if self.mining_type == "NONE" and self.nms_param:
            raise conflict("nms_param", "nothing is mined to suppress", "mining_type=MAX_NEGATIVE")
        if self.conf_loss_type == "SOFTMAX" and not self.has_background:
            raise conflict("background_label_id", "a softmax needs a background class", "conf_loss_type=LOGISTIC")
        if self.bp_inside and self.code_type == "CENTER_SIZE":
            raise conflict("bp_inside", "bp_inside masks corners, and CENTER_SIZE encodes none", "code_type=CORNER")

    @property
    def has_background(self) -> bool:
        return self.background_label_id == 0

    def head_widths(self, classes: int) -> tuple[int, int]:
        """How many offsets and how many scores a head predicts for each anchor."""
        scores = classes + self.has_background
        return 4 if self.share_location else 4 * scores, scores
