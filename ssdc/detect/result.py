"""What was found in one image or frame."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ssdc.boxes.objects import Found
from ssdc.detect.tracking import UNCONFIRMED
from ssdc.model.detections import Detections


@dataclass(frozen=True)
class Result:
    image: Path | str  # a file, or a stream's name
    frame: int | None
    detections: Detections
    found: Found
    tracks: np.ndarray | None = None  # a number for each detection, or -1 until it is confirmed

    @property
    def boxes(self) -> np.ndarray:
        return self.detections.boxes

    @property
    def scores(self) -> np.ndarray:
        return self.detections.scores

    @property
    def classes(self) -> np.ndarray:
        return self.detections.classes

    def to_json(self) -> dict[str, Any]:
        detections: list[dict[str, Any]] = [
            {"class": name, "score": round(score, 6), "box": [round(value, 2) for value in box]}
            for name, score, box in self.detections
        ]
        if self.tracks is not None:
            for detection, number in zip(detections, self.tracks.tolist(), strict=True):
                detection["track"] = None if number == UNCONFIRMED else number
        frame = {} if self.frame is None else {"frame": self.frame}
        return {"image": str(self.image), **frame, "detections": detections}
