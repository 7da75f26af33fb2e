import pytest
from helpers import BACKENDS, CPU, QUICK, error_of, needs
from stepping import assert_same_moves, stepped

from ssdc import api
from ssdc.backends import choose
from ssdc.backends.protocol import Device


def require_gpus(name, count=1):
    if choose.load(name, 1).gpu_count() < count:
        pytest.skip(f"needs {count} GPU(s) in {name}")


@pytest.mark.parametrize("name", BACKENDS)
def test_a_gpu_that_is_not_there_is_one_clear_error(name):
    assert error_of(api.train, *QUICK, f"backend={name}", "device=gpu:99").code == "no-gpu"


def test_a_plan_can_be_seen_where_its_gpu_is_not_there():
    assert api.inspect(*QUICK, "device=gpu:99").compiled.settings.train.epochs


@pytest.mark.parametrize("name", BACKENDS)
@pytest.mark.parametrize("compiles", [False, True])
def test_a_model_trained_on_a_gpu_scores_the_same_on_the_cpu(name, compiles):
    require_gpus(name)
    run = api.train(
        "network=tiny", "dataset=shapes", "train.epochs=4", f"backend={name}", "device=gpu", f"train.compile={compiles}"
    )
    assert run.map > 0.8
    assert api.evaluate(run.best, "device=cpu").map == pytest.approx(run.map, abs=0.005)


@needs("torch")
@pytest.mark.parametrize("optimizer", ["sgd", "adamw", "muon"])
def test_replayed_steps_match_those_on_the_cpu(optimizer):
    require_gpus("torch")
    words = ("network=tiny", "data_shape=64", f"train.optimizer={optimizer}", "loss.mining_type=NONE")
    words += ("train.accumulate=2", "train.average=0.5")
    on_cpu, on_gpu = (stepped("torch", *words, devices=[device], steps=8) for device in (CPU, Device("gpu", 0)))
    assert on_gpu[0] == pytest.approx(on_cpu[0], rel=0.01)
    assert_same_moves(on_gpu[1], on_cpu[1], 0.1)


@pytest.mark.parametrize("name", BACKENDS)
def test_two_gpus_match_one(name):
    require_gpus(name, 2)
    words = (*QUICK, f"backend={name}", "train.freeze_statistics=true", "train.precision=float32")
    one, two = (api.train(*words, f"device={devices}").history[-1]["loss"] for devices in ("gpu", "[gpu:0,gpu:1]"))
    assert two == pytest.approx(one, rel=0.02)


@pytest.mark.parametrize("name", BACKENDS[1:])
def test_running_out_of_gpu_memory_names_a_batch_size(name):
    require_gpus(name)
    words = (
        "network=vgg16_reduced",
        "network.pretrained=null",
        "data_shape=2048",
        "train.batch_size=128",
        "dataset=shapes",
    )
    assert "train.batch_size=64" in error_of(api.train, *words, f"backend={name}", "device=gpu").help
