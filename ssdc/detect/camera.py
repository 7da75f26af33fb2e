"""Read a camera. OpenCV does it, since it numbers cameras alike on every system."""

import threading
from collections.abc import Iterator
from fractions import Fraction

import cv2
import numpy as np

from ssdc.detect.backlog import Backlog
from ssdc.detect.frames import USUAL_RATE, Frame
from ssdc.detect.stopping import SourceLostError
from ssdc.diagnostics import SsdcError

SECONDS_TO_LET_GO = 2


class CameraReader:
    """Gives the newest frame each time."""

    def __init__(self, number: int, stop: threading.Event) -> None:
        self._name, self._stop = f"camera:{number}", stop
        self._capture = cv2.VideoCapture(number)
        if not self._capture.isOpened():
            remedy = "check that it is connected, allowed and not in use; cameras are numbered from camera:0"
            raise SsdcError("no-camera", "the camera cannot be opened", self._name, help=remedy)
        stated_rate = self._capture.get(cv2.CAP_PROP_FPS)
        self._rate = Fraction(stated_rate) if stated_rate >= 1 else USUAL_RATE
        self._backlog: Backlog[np.ndarray] = Backlog(most_items=1, is_live=True)
        self._released = threading.Event()

    def frames(self) -> Iterator[Frame]:
        for arrival in self._backlog.take_from(self._receive, self._stop):
            yield Frame(arrival.number, arrival.time, self._rate, cv2.cvtColor(arrival.item, cv2.COLOR_BGR2RGB))

    def close(self) -> None:
        self._backlog.close()
        self._released.wait(SECONDS_TO_LET_GO)  # Python aborts if it ends while a thread comes out of OpenCV

    def _receive(self) -> None:
        try:
            while not self._backlog.closed.is_set():
                found, pixels = self._capture.read()
                if not found:
                    remedy = "check its cable, and that no other program uses it"
                    raise SourceLostError("source-lost", "the camera gives no more frames", self._name, help=remedy)
                self._backlog.put(pixels)
        finally:
            self._capture.release()
            self._released.set()
