"""What a GPU needs of a step, and how a step fails, as far as that shows without one."""

import logging
from contextlib import nullcontext

import pytest
from helpers import BACKENDS, CPU, QUICK, backend, compiled, error_of, needs, random_images, random_weights
from stepping import assert_same_step, stepped

from ssdc import api
from ssdc.diagnostics import RunError

TINY = ("network=tiny", "data_shape=64")
LOSSES = [
    ("loss.assigner=OVERLAP", "loss.conf_loss_type=SOFTMAX", "loss.loc_loss_type=SMOOTH_L1", "train.optimizer=sgd"),
    ("loss.mining_type=HARD_EXAMPLE", "loss.conf_loss_type=LOGISTIC", "loss.loc_loss_type=L2", "train.average=0.1"),
    ("loss.assigner=NEAREST", "loss.conf_loss_type=FOCAL", "loss.normalization=EACH_TERM", "train.accumulate=2"),
    ("loss.assigner=TASK_ALIGNED", "loss.conf_loss_type=VARIFOCAL", "loss.loc_loss_type=GIOU", "train.optimizer=muon"),
]


def failing_with(error):
    def fail(*arguments, **options):
        raise error

    return fail


@needs("torch")
@pytest.mark.parametrize("words", LOSSES, ids=" ".join)
def test_a_step_never_reads_a_value_back_or_copies_one_over(words, monkeypatch):
    """A tensor on the `meta` device has no values, so reading one is an error."""
    import torch
    from torch.utils._python_dispatch import TorchDispatchMode
    from torch.utils._pytree import tree_leaves

    from ssdc.backends.torch import learner

    steps, with_host_tensors = [], []

    class Watch(TorchDispatchMode):
        def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
            is_from_python = operator is torch.ops.aten.lift_fresh.default
            if is_from_python or any(torch.is_tensor(each) and each.is_cpu for each in tree_leaves(args)):
                with_host_tensors.append(operator)
            return operator(*args, **kwargs or {})

    def watched(method):
        def call(*arguments):
            with Watch():
                return method(*arguments)

        return call

    class WithoutValues(learner.Transfer):
        def __call__(self, array):
            return torch.from_numpy(array).to("meta")

        def module(self, module):
            return module.to("meta", memory_format=torch.channels_last)

    class Finished(Exception):
        pass

    def update(self, *arguments, update=learner.TorchLearner.update):
        steps.append(update(self, *arguments))
        raise Finished

    for name in ("autocast", "_fused_adamw_"):  # PyTorch has neither for `meta`
        monkeypatch.setattr(torch, name, lambda *arguments, **options: nullcontext())
    for name in ("_add_gradients", "_move_weights"):
        monkeypatch.setattr(learner.TorchLearner, name, watched(getattr(learner.TorchLearner, name)))
    monkeypatch.setattr(learner, "Transfer", WithoutValues)
    monkeypatch.setattr(learner.TorchLearner, "update", update)
    with pytest.raises(Finished):
        stepped("torch", *TINY, *words)
    assert steps[0].total.is_meta
    assert not with_host_tensors


@needs("torch")
def test_gradients_are_exchanged_once_however_many_slices_a_batch_has(monkeypatch):
    from ssdc.backends.torch import group

    exchanges = []
    monkeypatch.setattr(group, "size", lambda: 2)
    monkeypatch.setattr(group, "add_up", lambda *tensors: exchanges.append(len(tensors)))
    stepped("torch", *TINY, "train.accumulate=4", "train.freeze_statistics=true", steps=2)
    assert exchanges == [2, 2]  # the loss and the gradients, at each step


@needs("torch")
def test_training_goes_on_where_compiling_fails(monkeypatch, caplog):
    import torch

    def compile_without_triton(module, compile=torch.compile):
        return compile(module, backend=failing_with(RuntimeError("Cannot find a working triton installation")))

    monkeypatch.setattr(torch, "compile", compile_without_triton)
    with caplog.at_level(logging.WARNING, "ssdc"):
        assert_same_step(stepped("torch", *TINY, "train.compile=true", steps=2), stepped("torch", *TINY, steps=2))
    assert caplog.text.count("torch.compile does not work") == 1


@needs("torch")
def test_only_a_failed_exchange_is_blamed_on_the_other_processes(monkeypatch):
    from ssdc.backends.torch import group

    monkeypatch.setenv("RANK", "0")
    monkeypatch.setattr(group.distributed, "init_process_group", lambda *arguments, **options: None)
    monkeypatch.setattr(group.distributed, "all_reduce", failing_with(RuntimeError("Connection closed by peer")))
    with pytest.raises(RuntimeError, match="a fault of its own"), group.join(CPU, 1):
        raise RuntimeError("a fault of its own")
    with pytest.raises(RunError, match="lost touch"), group.join(CPU, 1):
        group.add_up(None)


@needs("torch")
@pytest.mark.parametrize("where", ["optimizers.fused_adamw", "runtime.as_maps", "learner.as_maps"])
def test_running_out_of_memory_anywhere_names_a_batch_size(where, monkeypatch):
    import torch

    monkeypatch.setattr(f"ssdc.backends.torch.{where}", failing_with(torch.OutOfMemoryError("CUDA out of memory")))
    assert "train.batch_size=4" in error_of(api.train, *QUICK, "backend=torch").help


@needs("mxnet")
def test_running_out_of_memory_while_mxnet_binds_is_a_memory_error(monkeypatch):
    graph = compiled(*TINY).graph
    predict = backend("mxnet").predictor(graph, random_weights(graph), CPU)
    failure = RuntimeError(
        "simple_bind error. Arguments:\ndata: (1, 3, 64, 64)\ncudaMalloc retry failed: out of memory"
    )
    monkeypatch.setattr("mxnet.symbol.Symbol.simple_bind", failing_with(failure))
    with pytest.raises(MemoryError):
        predict(random_images(1, graph.size))


@pytest.mark.parametrize("name", BACKENDS)
def test_batch_norm_of_a_single_value_is_one_clear_error(name):
    words = (*QUICK, "network.fit_anchors=false", "data_shape=16", "train.batch_size=1", f"backend={name}")
    error = error_of(api.train, *words)
    assert "1x1 map" in error.message
    assert "at least 2 images" in error.help


@needs("torch")
@pytest.mark.parametrize(("precision", "has_tf32"), [("float32", False), ("bfloat16", True)])
def test_float32_is_not_tf32(precision, has_tf32, monkeypatch):
    import torch

    seen = set()

    def conv2d(*arguments, conv2d=torch.nn.functional.conv2d):
        seen.add((torch.is_grad_enabled(), torch.backends.cudnn.allow_tf32))
        return conv2d(*arguments)

    monkeypatch.setattr(torch.nn.functional, "conv2d", conv2d)
    api.train(*QUICK, "backend=torch", "train.epochs=1", f"train.precision={precision}")
    assert seen == {(True, has_tf32), (False, False)}
