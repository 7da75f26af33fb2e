"""ssdc from Python: a function for each command.

Overrides are the `KEY=VALUE` words of the command line. Mistakes raise `SsdcError`. Notes and warnings go to the
`ssdc` logger. Each function imports what it needs when it is called, so that `compile` never waits for a framework.
"""

from ssdc.api.datasets import check_data, convert_data, preview_data
from ssdc.api.detection import bench, detect, load
from ssdc.api.evaluation import compare, evaluate
from ssdc.api.exporting import export
from ssdc.api.importing import import_model
from ssdc.api.labelling import label
from ssdc.api.machine import doctor
from ssdc.api.networks import Network, compile, inspect
from ssdc.api.training import sweep, train
from ssdc.diagnostics import RunError, SsdcError

__all__ = [
    "Network",
    "RunError",
    "SsdcError",
    "bench",
    "check_data",
    "compare",
    "compile",
    "convert_data",
    "detect",
    "doctor",
    "evaluate",
    "export",
    "import_model",
    "inspect",
    "label",
    "load",
    "preview_data",
    "sweep",
    "train",
]
