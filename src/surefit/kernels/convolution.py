"""Convolution with a very long kernel, such as wav2vec2's positional one, through the Fourier transform."""

from collections.abc import Sequence

import torch
from torch.nn import functional

_SHORTEST_KERNEL = 64
Option = int | Sequence[int]


def conv1d(
    input: torch.Tensor,
    weight: torch.Tensor,
    bias: torch.Tensor | None = None,
    stride: Option = 1,
    padding: Option | str = 0,
    dilation: Option = 1,
    groups: int = 1,
) -> torch.Tensor:
    outputs, group_width, kernel = weight.shape
    suits = kernel >= _SHORTEST_KERNEL and group_width > 1 and _one(stride) == _one(dilation) == 1
    in_fp32 = input.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    if not (suits and in_fp32 and input.is_cpu and input.ndim == 3) or isinstance(padding, str):
        return functional.conv1d(input, weight, bias, stride, padding, dilation, groups)

    # Overlap-save. The blocks are short because transforming the weights is the main cost.
    block = 3 * kernel // 2
    hop, margin, length = block - kernel + 1, _one(padding), input.shape[2]
    wanted = length + 2 * margin - kernel + 1
    blocks = -(-wanted // hop)
    windows = functional.pad(input, (margin, blocks * hop - wanted + margin)).unfold(2, block, hop)
    signal = torch.fft.rfft(windows.transpose(1, 2)).reshape(len(input) * blocks, groups, group_width, -1)
    filters = torch.fft.rfft(weight.flip(2), block).view(groups, outputs // groups, group_width, -1)
    product = signal.permute(1, 3, 0, 2).contiguous() @ filters.permute(0, 3, 2, 1).contiguous()
    pieces = torch.fft.irfft(product.permute(2, 0, 3, 1), block)[..., kernel - 1 :]
    result = pieces.reshape(len(input), blocks, outputs, hop).transpose(1, 2).flatten(2)[..., :wanted]
    return result if bias is None else result + bias[:, None]


def _one(option: Option) -> int:
    return option if isinstance(option, int) else option[0]
