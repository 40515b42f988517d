"""A short convolution as one matrix product for each tap. On a CPU, oneDNN's gradient is twice as slow."""

from typing import Any

import torch
from torch.nn import functional


def convolve(x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor, dilation: int) -> torch.Tensor:
    """`x` is (batch, time, inputs) and keeps its length. `weight` is (outputs, taps, inputs)."""
    (batch, length, inputs), reach = x.shape, dilation * (weight.shape[1] // 2)
    # With zeros between them, the batch's sequences make one long one.
    row = functional.pad(functional.pad(x, (0, 0, reach, reach)).view(-1, inputs), (0, 0, 0, 2 * reach))
    return _Taps.apply(row, weight, bias, dilation).view(batch, length + 2 * reach, -1)[:, :length]


class _Taps(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, row: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor, dilation: int) -> Any:
        steps = len(row) - dilation * (weight.shape[1] - 1)
        ctx.spans = [slice(tap * dilation, tap * dilation + steps) for tap in range(weight.shape[1])]
        ctx.save_for_backward(row, weight)
        result = bias.repeat(steps, 1)
        for tap, span in enumerate(ctx.spans):
            result.addmm_(row[span], weight[:, tap].T)
        return result

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> Any:
        row, weight = ctx.saved_tensors
        to_row = torch.zeros_like(row)
        for tap, span in enumerate(ctx.spans):
            to_row[span].addmm_(gradient, weight[:, tap])
        to_weight = torch.stack([gradient.T @ row[span] for span in ctx.spans], dim=1)
        return to_row, to_weight, gradient.sum(0), None
