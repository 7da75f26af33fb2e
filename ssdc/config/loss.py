"""Assignment, mining and loss settings. Those that Caffe has go by its names, with SSD300's values."""

from dataclasses import dataclass
from typing import Annotated, Literal, NamedTuple

from ssdc.config.schema import Count, Natural, NonNegative, Positive, Range, Share
from ssdc.diagnostics import SsdcError

CodeType = Literal["CORNER", "CENTER_SIZE", "CORNER_SIZE"]


class ScoreKind(NamedTuple):
    activation: Literal["softmax", "sigmoid"]
    backgrounds: tuple[int, ...]  # the values of `background_label_id` that it can work with, the usual one first


SCORE_KINDS = {
    "SOFTMAX": ScoreKind("softmax", (0,)),
    "LOGISTIC": ScoreKind("sigmoid", (0, -1)),
    "FOCAL": ScoreKind("sigmoid", (-1,)),
    "VARIFOCAL": ScoreKind("sigmoid", (-1,)),
}
OF_OVERLAP_ALONE = (
    "match_type",
    "overlap_threshold",
    "use_prior_for_matching",
    "ignore_cross_boundary_bbox",
    "bp_inside",
)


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
    background_label_id: Literal[0, -1] | None = None  # unset: the usual one for `conf_loss_type`
    map_object_to_agnostic: bool = False

    assigner: Literal["OVERLAP", "NEAREST", "TASK_ALIGNED"] = "OVERLAP"
    cells: Annotated[int, Range(1, 100)] = 9
    size_tolerance: Annotated[float, Range(1)] = 1.7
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

    loc_loss_type: Literal["SMOOTH_L1", "L2", "GIOU"] = "SMOOTH_L1"
    conf_loss_type: Literal["SOFTMAX", "LOGISTIC", "FOCAL", "VARIFOCAL"] = "SOFTMAX"
    focal_alpha: Annotated[float, Range(0, 1, above_low=True)] | None = None  # unset: the term's own
    focal_gamma: Annotated[float, Range(0, 10)] = 2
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
        if self.background_label_id not in (None, *SCORE_KINDS[self.conf_loss_type].backgrounds):
            reason = f"{self.conf_loss_type} {'has no' if self.has_background else 'needs a'} background class"
            raise conflict("background_label_id", reason, "background_label_id=null")
        if self.bp_inside and self.code_type == "CENTER_SIZE":
            raise conflict("bp_inside", "bp_inside masks corners, and CENTER_SIZE encodes none", "code_type=CORNER")
        if not self.share_location and (self.assigner == "TASK_ALIGNED" or self.conf_loss_type == "VARIFOCAL"):
            reason = "TASK_ALIGNED and VARIFOCAL need one box per anchor"
            raise conflict("share_location", reason, "share_location=true")
        for key in OF_OVERLAP_ALONE:
            if self.assigner != "OVERLAP" and getattr(self, key) != getattr(Loss, key):
                raise conflict(key, f"the assigner {self.assigner} has no use for `{key}`", "assigner=OVERLAP")

    @property
    def activation(self) -> str:
        """What turns logits into scores."""
        return SCORE_KINDS[self.conf_loss_type].activation

    @property
    def needs_the_host(self) -> bool:
        """Two of Caffe's options go through the predictions one by one, which a GPU cannot."""
        return not self.use_prior_for_matching or self.nms_param is not None

    @property
    def has_background(self) -> bool:
        if self.background_label_id is None:
            return SCORE_KINDS[self.conf_loss_type].backgrounds[0] == 0
        return self.background_label_id == 0

    def head_widths(self, classes: int) -> tuple[int, int]:
        """How many offsets and how many scores a head predicts for each anchor."""
        scores = classes + self.has_background
        return 4 if self.share_location else 4 * scores, scores
