import pytest
from helpers import BACKENDS, QUICK, error_of

from ssdc import api
from ssdc.backends import choose


def require_gpus(name, count=1):
    if choose.load(name, 1).gpu_count() < count:
        pytest.skip(f"needs {count} GPU(s) in {name}")


@pytest.mark.parametrize("name", BACKENDS)
def test_a_gpu_that_is_not_there_is_one_clear_error(name):
    assert error_of(api.train, *QUICK, f"backend={name}", "device=gpu:99").code == "no-gpu"


@pytest.mark.parametrize("name", BACKENDS)
@pytest.mark.parametrize("compiles", [False, True])
def test_a_model_trained_on_a_gpu_scores_the_same_on_the_cpu(name, compiles):
    require_gpus(name)
    run = api.train(
        "network=tiny", "dataset=shapes", "train.epochs=4", f"backend={name}", "device=gpu", f"train.compile={compiles}"
    )
    assert run.map > 0.8
    assert api.evaluate(run.best, "device=cpu").map == pytest.approx(run.map, abs=0.005)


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
