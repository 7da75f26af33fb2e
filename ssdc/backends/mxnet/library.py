"""MXNet itself, imported the one way that works beside today's NumPy."""

import os
import warnings
from typing import Any

import numpy as np

os.environ.setdefault("MXNET_SUBGRAPH_VERBOSE", "0")
vars(np).setdefault("bool", bool)  # MXNet 1.9 reads this alias, which NumPy 1.24 to 1.26 lack
with warnings.catch_warnings():
    warnings.simplefilter("ignore")
    import mxnet

mx: Any = mxnet
