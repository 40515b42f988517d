"""HiFi-GAN's convolutions, over channels-last images of one row, where oneDNN is slow at them."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from surefit.kernels import winograd

_WIDE, _ROWS_FOR_A_CHANNEL = 128, 6
_NARROWEST = 32


def conv2d(input: Tensor, weight: Tensor, bias: Tensor | None = None, *options: Any, **named: Any) -> Tensor:
    """`options` are the stride, padding and dilation, each as a pair, and the groups."""
    in_fp32 = input.is_cpu and input.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    is_signal = input.ndim == 4 and input.shape[2] == weight.shape[2] == 1 and weight.shape[3] > 1
    if in_fp32 and is_signal and len(options) == 4 and options[3] == 1:
        (_, stride), (_, padding), (_, dilation) = options[:3]
        (outputs, inputs, _, taps), rows = weight.shape, len(input) * input.shape[3] // stride
        keeps_length = stride == 1 and 2 * padding == dilation * (taps - 1)
        if inputs >= _WIDE and keeps_length and dilation == 1 and taps in winograd.TAPS and bias is not None:
            return _as_image(winograd.convolve(input[:, :, 0].mT, weight[:, :, 0].mT, bias))
        if inputs >= _WIDE and rows <= _ROWS_FOR_A_CHANNEL * max(inputs, outputs):
            return _as_one_product(input, weight, bias, stride, padding, dilation)
        if keeps_length and min(inputs, outputs) >= _NARROWEST:
            return _TapByTap.apply(input, weight, bias, (0, padding), (1, dilation))
    return functional.conv2d(input, weight, bias, *options, **named)


def _as_one_product(
    input: Tensor, weight: Tensor, bias: Tensor | None, stride: int, padding: int, dilation: int
) -> Tensor:
    """For many weights and a short signal. oneDNN would spend most of its time rearranging the weights."""
    frames = functional.pad(input[:, :, 0].mT, (0, 0, padding, padding))
    windows = frames.unfold(1, dilation * (weight.shape[3] - 1) + 1, stride)[..., ::dilation]
    return _as_image(functional.linear(windows.flatten(2), weight.flatten(1), bias))


def _as_image(frames: Tensor) -> Tensor:
    return frames[:, None].permute(0, 3, 1, 2)


class _TapByTap(torch.autograd.Function):
    """Its backward pass is a forward convolution, and a matrix product for each tap's weights."""

    @staticmethod
    def forward(
        ctx: Any,
        input: Tensor,
        weight: Tensor,
        bias: Tensor | None,
        padding: Sequence[int],
        dilation: Sequence[int],
    ) -> Tensor:
        ctx.save_for_backward(input, weight)
        ctx.options = 1, padding, dilation
        return torch.conv2d(input, weight, bias, *ctx.options)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (input, weight), (_, (_, padding), (_, dilation)) = ctx.saved_tensors, ctx.options
        gradient, to_input, to_weight = gradient.contiguous(memory_format=torch.channels_last), None, None
        if ctx.needs_input_grad[0]:
            to_input = torch.conv2d(gradient, weight.flip(3).transpose(0, 1), None, *ctx.options)
        if ctx.needs_input_grad[1]:
            # With the padding between them, the clips lie end to end, and a tap is one shift of them all.
            errors = functional.pad(gradient[:, :, 0].mT, (0, 0, 0, 2 * padding)).flatten(0, 1)
            frames = functional.pad(input[:, :, 0].mT, (0, 0, padding, padding)).flatten(0, 1)
            rows = len(frames) - 2 * padding
            taps = [
                errors[:rows].T @ frames[shift : shift + rows]
                for shift in range(0, 2 * padding + 1, dilation)
            ]
            to_weight = torch.stack(taps, dim=2)[:, :, None]
        to_bias = gradient[:, :, 0].mT.flatten(0, 1).sum(0) if ctx.needs_input_grad[2] else None
        return to_input, to_weight, to_bias, None, None
