"""Follow objects from frame to frame with ByteTrack, and number those that last."""

from dataclasses import dataclass

import numpy as np

from ssdc import host
from ssdc.boxes import geometry
from ssdc.boxes.objects import Found

UNCONFIRMED = -1
SIGHTINGS_TO_CONFIRM = 3
FRAMES_REMEMBERED = 30  # an object that is missed for longer comes back as a new one


@dataclass
class _Track:
    last_seen: int = 0
    sightings: int = 0
    number: int = UNCONFIRMED


class Tracker:
    """For one video. The numbers run from 1 without gaps, so the highest is the count of objects."""

    def __init__(self) -> None:
        # Every detection has passed the user's threshold, so the tracker is to apply none.
        library = host.require("trackforge", "track")
        self._tracker = library.BYTETRACK(track_thresh=0, det_thresh=0, track_buffer=FRAMES_REMEMBERED)
        self._tracks: dict[int, _Track] = {}
        self._frames = self._confirmed = 0

    def follow(self, found: Found) -> np.ndarray:
        """The track number of each detection in the next frame."""
        self._frames += 1
        rectangles = np.hstack([found.boxes[:, :2], np.maximum(geometry.sides(found.boxes), 1)]).tolist()
        # All as one class, so that an object keeps its number when the model wavers between two.
        entries = [(rectangle, score, 0) for rectangle, score in zip(rectangles, found.scores.tolist(), strict=True)]
        rows = {identity: row for identity, *_, row in self._tracker.update(entries) if row is not None}
        numbers = np.full(len(found), UNCONFIRMED)
        for identity, row in rows.items():
            numbers[row] = self._sight(self._tracks.setdefault(identity, _Track()))
        oldest = self._frames - 2 * FRAMES_REMEMBERED
        self._tracks = {identity: track for identity, track in self._tracks.items() if track.last_seen >= oldest}
        return numbers

    def _sight(self, track: _Track) -> int:
        track.last_seen = self._frames
        track.sightings += 1
        if track.sightings == SIGHTINGS_TO_CONFIRM:
            self._confirmed += 1
            track.number = self._confirmed
        return track.number
