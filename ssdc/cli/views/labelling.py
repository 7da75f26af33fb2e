"""The result of `label`."""

from typing import TYPE_CHECKING

from ssdc.cli.terminal import say
from ssdc.diagnostics import count

if TYPE_CHECKING:
    from ssdc.label.job import Labelled


def labelled(result: Labelled) -> None:
    say(f"Wrote {count(len(result.images), 'image')} with {count(result.boxes, 'box')} to {result.out}", "bold")
    if empty := sum(not image.boxes for image in result.images):
        say(f"In {count(empty, 'image')} nothing scored over {result.threshold:.2f}.")
    say("The boxes are the model's, so correct them before you train on them.")
    say(f"{result.out / 'README.md'} says how to open them.")
