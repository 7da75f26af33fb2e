"""The MXNet backend. Only `runtime` and `learner` import MXNet."""
