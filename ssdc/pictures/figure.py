"""A matplotlib figure that saves itself, and leaves the caller's matplotlib settings alone."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ssdc import files, host
from ssdc.diagnostics import SsdcError

FORMATS = ("png", "jpg", "jpeg", "svg", "pdf")
STYLE: Any = {
    "text.parse_math": False,  # a class may be called $5
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.use_mathtext": False,
    "grid.alpha": 0.3,
    "legend.frameon": False,
}


@contextmanager
def figure(
    path: Path, width: float, height: float, panels: int = 1, margins: tuple[float, float, float, float] | None = None
) -> Iterator[list[Any]]:
    """Yields the axes of `panels` side by side. `margins` are left, bottom, right and top, or else are fitted."""
    if (format := path.suffix[1:].lower()) not in FORMATS:
        raise SsdcError("suffix", "a plot is saved as " + ", ".join(FORMATS), path, help=f"call it {path.stem}.png")
    with host.GLOBAL_STATE, host.ignore_warnings():  # about glyphs that the font lacks
        import matplotlib  # slow to import
        from matplotlib.figure import Figure

        with matplotlib.rc_context(STYLE):
            canvas = Figure((width, height), dpi=110, layout=None if margins else "constrained")
            if margins:
                canvas.subplots_adjust(*margins)
            yield list(canvas.subplots(1, panels, squeeze=False)[0])
            with files.replacing(path) as scratch:
                canvas.savefig(scratch, format=format)


def log_scale(axes: Any, *which: str) -> None:
    """Logarithmic axes with plain numbers, since typeset powers are switched off."""
    from matplotlib.ticker import LogLocator, NullFormatter

    for name in which:
        getattr(axes, f"set_{name}scale")("log")
        axis = getattr(axes, f"{name}axis")
        axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axis.set_major_formatter("{x:g}")
        axis.set_minor_formatter(NullFormatter())
