"""The results of `train`."""

from typing import TYPE_CHECKING

from ssdc.cli.terminal import say

if TYPE_CHECKING:
    from ssdc.train.job import Run


def run(result: Run) -> None:
    score = "" if result.map is None else f" (mAP {result.map:.3f})"
    say(f"Report: {result.report}")
    say(f"Best model{score}: {result.best}", "bold")
