import os

import pytest
import torch

from surefit import SurefitError
from surefit.core.reporter import Reporter
from surefit.core.settings import HardwareSettings, OptimSettings
from surefit.engine.checkpoint.state import all_finite
from surefit.engine.device import Hardware, choose_hardware
from surefit.engine.optim import Optimizer
from surefit.task import Objective
from tests.support import Here, losses, write_speech

without_cuda = pytest.mark.skipif(torch.cuda.is_available(), reason="needs a torch that cannot use a GPU")


def chosen(**settings):
    said = []
    return choose_hardware(HardwareSettings(**settings), Reporter(said.append)), said


@pytest.mark.parametrize("asked", ["fp16", "bf16"])
def test_half_precision_on_a_cpu_that_lacks_it_becomes_fp32_with_the_reason(asked):
    if any(asked in name and has for name, has in getattr(torch.cpu, "get_capabilities", dict)().items()):
        pytest.skip(f"this CPU has {asked}")
    hardware, [warning] = chosen(device="cpu", precision=asked)
    assert hardware.precision == "fp32" and warning["id"] == "half-on-cpu" and "slower" in warning["cause"]


@without_cuda
def test_asking_for_a_gpu_that_is_not_there_is_refused():
    with pytest.raises(SurefitError, match="cuda-unavailable"):
        chosen(device="cuda")


@without_cuda
@pytest.mark.skipif(os.name != "posix", reason="stands a shell script in for the driver's program")
def test_a_gpu_that_torch_cannot_use_is_reported_with_the_install_command(tmp_path, monkeypatch):
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho 'GeForce RTX 3060'\n", encoding="utf-8")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    hardware, [warning] = chosen(device="auto")
    assert hardware.device.type in ("cpu", "mps")
    assert "RTX 3060" in warning["cause"] and "pip install" in warning["fix"]


def test_in_fp16_an_overflow_skips_the_update_and_lowers_the_scale():
    model = torch.nn.Linear(2, 1)
    hardware = Hardware(torch.device("cpu"), "fp16", "")
    optimiser = Optimizer(
        [Objective("all", model, dict(model.named_parameters()))],
        OptimSettings(weight_decay=0, clip=1),
        hardware,
    )
    before, norms = model.weight.detach().clone(), []
    while torch.equal(before, model.weight):
        with hardware.autocast():
            optimiser.scaled(model(torch.full((1, 2), 100.0)).float().sum()).backward()
        norms.append(optimiser.step(0.1))
        assert optimiser.overflowed == (norms[-1] == float("inf"))
    assert norms == [float("inf")] * 3 + [pytest.approx(141.42, rel=1e-3)]
    assert optimiser.state()[1]["scale"] == 2**9

    # Gradients that are finite, with a norm that is not, would be so at any scale.
    model.weight.grad = torch.full((1, 2), 1e30)
    assert optimiser.step(0.1) == float("inf") and not optimiser.overflowed


def test_tf32_where_there_is_none_becomes_fp32():
    hardware, [warning] = chosen(device="cpu", precision="tf32")
    assert (hardware.precision, warning["id"]) == ("fp32", "precision-unsupported")


def test_compiled_layers_train_as_plain_ones_do(tmp_path):
    data, graphs = {"data.train": write_speech(tmp_path, "train", 8), "run.out": tmp_path / "run"}, []
    steady = {**data, "model.name": "tiny", "train.steps": 3, "model.dropout_scale": 0}
    plain = Here("asr", {**steady, "run.out": tmp_path / "plain"}).train()
    # Tracing is what could change the result. Generating code needs a C++ compiler and a minute.
    with torch.compiler.set_stance(force_backend=lambda graph, _: graphs.append(graph) or graph.forward):
        compiled = Here("asr", {**steady, "hardware.compile": True}).train()
    assert graphs and losses(compiled.events("step")) == pytest.approx(losses(plain.events("step")), rel=1e-5)


@pytest.mark.parametrize("bad", [float("nan"), float("inf"), -float("inf")])
def test_one_value_that_is_not_finite_is_found_anywhere(bad):
    for place in (0, 517, 99_999):
        weights = {"empty": torch.zeros(0), "count": torch.tensor(3), "weight": torch.full((100_000,), 3e38)}
        assert all_finite(weights)
        weights["weight"][place] = bad
        assert not all_finite(weights)
