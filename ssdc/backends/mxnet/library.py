"""MXNet itself, imported the one way that works beside NumPy 2."""

import os
from typing import Any

import numpy as np

from ssdc import host

# Importing MXNet 1.9 copies these names from NumPy 1 into `mxnet.numpy`, which ssdc does not use.
GONE_FROM_NUMPY = (
    *("Inf", "NAN", "NaN", "NINF", "NZERO", "PINF", "PZERO"),
    *("alltrue", "in1d", "msort", "product", "round_", "sometrue", "trapz"),
    *("mirr", "npv", "pmt", "ppmt", "pv", "rate"),
)


def _import_mxnet() -> Any:
    """NumPy has the missing names only for the length of the import, so other code finds it as it was."""
    lent = [name for name in GONE_FROM_NUMPY if name not in vars(np)]
    vars(np).update(dict.fromkeys(lent))
    try:
        with host.ignore_warnings():
            import mxnet
    finally:
        for name in lent:
            delattr(np, name)
    return mxnet


os.environ.setdefault("MXNET_SUBGRAPH_VERBOSE", "0")
mx = _import_mxnet()
