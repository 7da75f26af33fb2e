import os
import socket

import pytest
from helpers import QUICK
from hypothesis import HealthCheck, settings

from ssdc import api

if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ["OMP_NUM_THREADS"] = "1"

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=40, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """A run of `tiny` on shapes that has learnt something."""
    folder = tmp_path_factory.mktemp("trained")
    words = ["data_shape=96", "dataset.train_images=400", "dataset.val_images=60", "train.epochs=5"]
    return api.train(*QUICK, *words, f"out={folder}")


@pytest.fixture
def unused_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]
