"""Short convolutions by Winograd's minimal filtering: with five taps, 8 products do the work of 20.

A tile of the input and the filter are both evaluated, as polynomials, at a few points. There the convolution
is one matrix product for each point, and interpolation gives the tile's outputs (Lavin and Gray, 2016).
"""

import functools
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

TAPS = (3, 5)
"""Longer filters need more points, and rounding grows quickly with those."""
_TILE = 4
_POINTS = (1, 0, -1, 2, -2, 0.5, -0.5)


def convolve(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """`x` is (batch, time, inputs) and keeps its length. `weight` is (outputs, taps, inputs)."""
    length, reach = x.shape[1], weight.shape[1] // 2
    padded = functional.pad(x, (0, 0, reach, -length % _TILE + _TILE - reach))
    return _Winograd.apply(padded, weight, bias)[:, :length]


@functools.cache
def _transforms(taps: int, dtype: torch.dtype) -> tuple[Tensor, Tensor, Tensor]:
    """From a tile of input to the points, from a filter to the points, and from the points to the output."""
    count = _TILE + taps - 1

    def powers(terms: int) -> Tensor:
        finite = torch.tensor(_POINTS[: count - 1], dtype=torch.float64)[:, None] ** torch.arange(terms)
        return torch.cat([finite, torch.eye(terms)[-1:]])  # The last point is infinity.

    with torch.inference_mode(False):
        matrices = powers(count).inverse().T, powers(taps), powers(_TILE).T
        of_input, of_filter, to_output = (matrix.to(dtype).contiguous() for matrix in matrices)
    return of_input, of_filter, to_output


def _mix(matrix: Tensor, tiles: Tensor) -> Tensor:
    return torch.bmm(matrix.expand(len(tiles), -1, -1), tiles)


class _Winograd(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, padded: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        of_input, of_filter, to_output = ctx.transforms = _transforms(weight.shape[1], weight.dtype)
        tiles = padded.unfold(1, len(of_input), _TILE)[:, : padded.shape[1] // _TILE - 1].mT.flatten(0, 1)
        signal, filters = _mix(of_input, tiles).transpose(0, 1), _mix(of_filter, weight).transpose(0, 1)
        ctx.save_for_backward(signal, filters)
        product = torch.bmm(signal, filters.mT)
        product[0] += bias  # The point 1 adds to every output alike.
        return _mix(to_output, product.transpose(0, 1)).view(len(padded), -1, len(weight))

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor | None, Tensor]:
        (of_input, of_filter, to_output), (signal, filters) = ctx.transforms, ctx.saved_tensors
        to_product = _mix(to_output.T, gradient.reshape(-1, _TILE, gradient.shape[2])).transpose(0, 1)
        to_weight = None
        if ctx.needs_input_grad[1]:
            to_weight = _mix(of_filter.T, torch.bmm(to_product.mT, signal).transpose(0, 1))
        to_tiles = _mix(of_input.T, torch.bmm(to_product, filters).transpose(0, 1))
        to_tiles = to_tiles.unflatten(0, (len(gradient), -1))
        # Each tile reads a little way into the next.
        to_padded = functional.pad(to_tiles[:, :, :_TILE], (0, 0, 0, 0, 0, 1))
        to_padded[:, 1:, : len(of_input) - _TILE] += to_tiles[:, :, _TILE:]
        return to_padded.flatten(1, 2), to_weight, to_product[0].sum(0)
