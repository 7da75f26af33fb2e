"""Faults that only other systems have, brought about here by stand-ins."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import RELEASED, ROOT, error_of, mxnet, needs, settings_of, write_tree

from ssdc import api, doctor, files, host
from ssdc.backends import choose

OPENMP_VARIABLES = ("OMP_WAIT_POLICY", "GOMP_SPINCOUNT", "KMP_BLOCKTIME")


@pytest.fixture(params=["libgomp.so.1", "libquadmath.so.0"])
def slim_system(request, monkeypatch, tmp_path):
    """MXNet is installed, and a library that it links to is not."""
    failure = f"raise OSError('{request.param}: cannot open shared object file: No such file or directory')"
    folder = write_tree(tmp_path / "slim", {"mxnet.py": failure})
    monkeypatch.syspath_prepend(folder)
    monkeypatch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)
    for name in ("mxnet", "ssdc.backends.mxnet.library", "ssdc.backends.mxnet.runtime"):
        monkeypatch.delitem(sys.modules, name, raising=False)


def test_a_missing_system_library_is_named_with_its_package(slim_system):
    remedy = error_of(choose.choose, settings_of("backend=mxnet")).help
    assert "apt-get install libgomp1 libquadmath0" in remedy
    assert "pip install" not in remedy
    assert doctor._probe("mxnet").remedy == remedy


@needs("torch")
def test_pytorch_stands_in_for_an_mxnet_that_cannot_load(slim_system):
    assert choose.choose(settings_of()).name == "torch"


def test_a_cuda_build_without_cuda_says_how_to_go_back():
    remedy = choose.remedy_for("mxnet", "libcudnn.so.8: cannot open shared object file: No such file or directory")
    assert "pip install --force-reinstall --no-deps mxnet==1.9.1" in remedy


def test_the_remedy_the_manual_and_the_test_script_install_mxnet_alike():
    (command,) = re.findall("`(.*)`", choose.INSTALL["mxnet"])
    assert command in (ROOT / "docs/installing.md").read_text("utf-8")
    assert command in (ROOT / "scripts/test").read_text("utf-8").replace(" --quiet --no-compile", "")


@needs("mxnet")
def test_importing_mxnet_leaves_numpy_as_it_was():
    assert mxnet().nd.ones(2).asnumpy().tolist() == [1, 1]
    assert not any(hasattr(np, name) for name in ("NaN", "product", "rate"))


def test_a_sweep_reads_its_trials_whatever_the_systems_code_page(monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")  # what Windows gives a file or a pipe in western Europe
    (trial,) = api.sweep("dataset.root=Åsa", "seed=choice(1)", "out=José", command="inspect").trials
    assert "there is no folder `Åsa`" in trial.reason


@pytest.fixture
def hold_open(monkeypatch):
    """Makes the next renames fail, as on Windows while another program has the file open."""
    refusals, rename = [], Path.replace

    def rename_unless_held(source, target):
        if refusals:
            error = PermissionError(13, "Access is denied")
            error.winerror = refusals.pop()
            raise error
        return rename(source, target)

    monkeypatch.setattr(Path, "replace", rename_unless_held)
    monkeypatch.setattr(files, "SECONDS_BETWEEN_TRIES", 0)
    return refusals.extend


@pytest.mark.parametrize("code", [5, 32])
def test_a_checkpoint_is_replaced_once_another_program_lets_go(hold_open, code):
    files.write(path := Path("last.safetensors"), "old")
    hold_open([code] * 50)
    files.write(path, "new")
    assert path.read_text() == "new"


def test_a_checkpoint_that_is_never_let_go_stays_whole(hold_open):
    files.write(path := Path("last.safetensors"), "old")
    hold_open([5] * files.MOST_TRIES)
    assert "another program has it open" in error_of(files.write, path, "new").message
    assert [(each.name, each.read_text()) for each in Path().iterdir()] == [(path.name, "old")]


def test_a_lack_of_permission_is_not_waited_for(hold_open):
    hold_open([None])
    assert "Access is denied" in error_of(files.write, Path("last.safetensors"), "new").message


@needs("onnx", "onnxruntime")
def test_detecting_with_an_onnx_file_imports_no_training_framework():
    command = [sys.executable, "-X", "importtime", "-m", "ssdc", "detect", RELEASED / "model.onnx"]
    result = subprocess.run([*command, RELEASED / "shapes.png", "--draw", "drawn"], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert re.search(r"\| +(onnxruntime|openvino)\b", result.stderr)
    assert not re.search(r"\| +(mxnet|torch)\b", result.stderr)


@needs("mxnet")
def test_openmp_spins_only_briefly():
    program = """
import ctypes
from ssdc.backends import choose
choose.load("mxnet", 2, on_cpu=True)
ctypes.CDLL("libgomp.so.1").omp_display_env(1)
"""
    environment = {name: value for name, value in os.environ.items() if name not in OPENMP_VARIABLES}
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, env=environment)
    assert "GOMP_SPINCOUNT = '10000'" in result.stderr


@pytest.mark.parametrize("variable", OPENMP_VARIABLES)
def test_the_users_own_way_of_waiting_is_kept(monkeypatch, variable):
    monkeypatch.setenv(variable, "0")
    assert not host.brief_spinning()
