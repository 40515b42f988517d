"""Each shortcut gives the plain way's numbers, or its distribution where it is random."""

import copy

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

from surefit.kernels import dropout, winograd
from surefit.kernels.mode import RECOMPUTING, QuickKernels
from surefit.models.hifigan.discriminators import Discriminators
from surefit.models.hifigan.generator import as_signal, convolve


def with_gradients(output, inputs):
    return output, torch.autograd.grad(output.sin().sum(), inputs)


@given(st.integers(1, 300), st.sampled_from([64, 65, 128]), st.sampled_from([1, 2]))
def test_a_long_convolution_equals_torchs(frames, kernel, groups):
    torch.manual_seed(frames)
    layer = torch.nn.Conv1d(4, 6, kernel, padding=kernel // 2, groups=groups)
    signal = torch.randn(2, 4, frames, requires_grad=True)
    with QuickKernels():
        quick = layer(signal)
    plain, inputs = layer(signal), [signal, *layer.parameters()]
    assert type(quick.grad_fn) is not type(plain.grad_fn)
    torch.testing.assert_close(
        with_gradients(quick, inputs), with_gradients(plain, inputs), atol=1e-4, rtol=1e-4
    )


@given(st.integers(1, 3), st.integers(1, 12), st.sampled_from(winograd.TAPS))
def test_a_short_convolution_equals_torchs(batch, length, taps):
    torch.manual_seed(length)
    x, weight, bias = inputs = [
        torch.randn(shape, dtype=torch.float64, requires_grad=True)
        for shape in ((batch, length, 3), (4, taps, 3), (4,))
    ]
    plain = functional.conv1d(x.mT, weight.mT, bias, padding="same").mT
    quick = winograd.convolve(x, weight, bias)
    torch.testing.assert_close(with_gradients(quick, inputs), with_gradients(plain, inputs))


@pytest.mark.parametrize("taps", winograd.TAPS)
def test_a_short_convolution_rounds_little_in_fp32(taps):
    torch.manual_seed(0)
    x, weight, bias = torch.randn(1, 50, 192), torch.randn(384, taps, 192), torch.randn(384)
    exact = functional.conv1d(x.mT.double(), weight.mT.double(), bias.double(), padding="same").mT
    assert (winograd.convolve(x, weight, bias) - exact).std() < 3e-6 * exact.std()


@pytest.mark.parametrize("rate", [0.05, 0.1, 0.5])
def test_masks_drop_each_value_independently_at_the_rate(rate):
    torch.manual_seed(0)
    with QuickKernels():
        masks = torch.stack([torch.nn.Dropout(rate)(torch.ones(400)) for _ in range(4000)])
    assert masks.unique().tolist() == pytest.approx([0, 1 / (1 - rate)])
    assert (masks == 0).float().mean() == pytest.approx(rate, abs=0.002)
    assert ((masks == 0).float().mean(0) - rate).abs().max() < 0.035
    assert (masks.T.corrcoef() - torch.eye(400)).abs().max() < 0.1


def test_a_mask_follows_from_the_seed_whatever_came_before():
    def mask(size):
        torch.manual_seed(3)
        return dropout.dropout(torch.ones(size), 0.37)

    first = mask(1000)
    mask(3_000_000)
    assert first.equal(mask(1000)) and not first.equal(dropout.dropout(torch.ones(1000), 0.37))
    assert dropout.dropout(first, 0.37, training=False).equal(first)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"is_causal": True},
        {"scale": 0.3, "attn_mask": torch.arange(5)[None] < 3},
        {"attn_mask": torch.eye(5)},
    ],
)
def test_attention_equals_torchs_apart_from_its_masks(options):
    torch.manual_seed(0)
    inputs = [torch.randn(2, 3, 5, 4, requires_grad=True) for _ in range(3)]
    plain = functional.scaled_dot_product_attention(*inputs, **options)
    with QuickKernels():
        nearly = functional.scaled_dot_product_attention(*inputs, dropout_p=1e-9, **options)
        many = [tensor.expand(3000, -1, -1, -1, -1) for tensor in inputs]
        dropped = functional.scaled_dot_product_attention(*many, dropout_p=0.2, **options)
    torch.testing.assert_close(with_gradients(nearly, inputs), with_gradients(plain, inputs))
    torch.testing.assert_close(dropped.mean(0), plain, atol=0.1, rtol=0)
    assert dropped.std(0).mean() > 0.1


def test_a_recomputed_pass_draws_the_same_masks():
    layers = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.Dropout(0.5), torch.nn.Linear(8, 8))
    results = []
    for run in (layers, lambda batch: checkpoint(layers, batch, **RECOMPUTING)):
        torch.manual_seed(0)
        with QuickKernels():
            output = run(torch.randn(4, 8))
        results.append(with_gradients(output, list(layers.parameters())))
    torch.testing.assert_close(*results, atol=0, rtol=0)


@pytest.mark.parametrize(
    ("channels", "length", "taps", "stride", "dilation", "kind"),
    [
        (128, 20, 5, 3, 1, "Permute"),
        (128, 30, 3, 1, 5, "Permute"),
        (128, 11, 5, 1, 1, "Permute"),
        (128, 300, 3, 1, 1, "Permute"),
        (32, 50, 7, 1, 3, "_TapByTap"),
        (8, 50, 3, 1, 1, "Convolution"),
    ],
)
def test_a_signal_is_convolved_as_torch_does_it(channels, length, taps, stride, dilation, kind):
    layer = torch.nn.Conv1d(channels, 40, taps, stride, dilation * (taps // 2), dilation)
    frames = torch.randn(3, length, channels, requires_grad=True)
    with QuickKernels():
        found = convolve(layer, as_signal(frames))
    assert type(found.grad_fn).__name__.startswith(kind)
    errors, in_fp64 = torch.randn_like(found), copy.deepcopy(layer).double()
    expected = convolve(in_fp64, as_signal(frames.double()))
    ours, exact = (
        [output, *torch.autograd.grad(output, [frames, *own.parameters()], errors.to(output.dtype))]
        for output, own in ((found, layer), (expected, in_fp64))
    )
    # A sum's rounding follows the size of its terms, even where they cancel.
    for own, right in zip(ours, exact, strict=True):
        assert (own - right).abs().max() < 1e-5 * right.abs().max()
    if length < 300:  # Over that many frames, Winograd's weight gradient rounds by up to twice this.
        torch.testing.assert_close(ours, exact, atol=1e-4, rtol=1e-4, check_dtype=False)


def test_the_generators_pass_through_the_discriminators_is_the_plain_one():
    torch.manual_seed(0)
    discriminators, real = Discriminators(128), torch.randn(2, 2048)
    generated = torch.randn(2, 2048, requires_grad=True)
    plain = sum(discriminators.generator_losses(real, generated))
    with QuickKernels():
        quick = sum(discriminators.generator_losses(real, generated))
    ours, theirs = (torch.autograd.grad(each, generated)[0] for each in (quick, plain))
    assert quick.item() == pytest.approx(plain.item(), rel=1e-5)
    assert (ours - theirs).norm() < 1e-2 * theirs.norm()
