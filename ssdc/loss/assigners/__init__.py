"""Assigners decide which anchors answer for which object."""

from ssdc.loss.assigners.aligned import TaskAligned
from ssdc.loss.assigners.base import Assigner
from ssdc.loss.assigners.nearest import NearestCells
from ssdc.loss.assigners.overlap import ByOverlap

ASSIGNERS: dict[str, type[Assigner]] = {"OVERLAP": ByOverlap, "NEAREST": NearestCells, "TASK_ALIGNED": TaskAligned}
