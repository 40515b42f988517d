"""The convolutions that read the waveform. wav2vec2-base's group norm must not average over padding."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from surefit.kernels.upload import upload


def convolve_clip(layers: Any, waveform: Tensor) -> Tensor:
    """For a CPU, as matrix products: oneDNN would compile a kernel for every new length of clip."""
    states = waveform[:, None]
    for layer in layers:
        conv, norm = layer.conv, getattr(layer, "layer_norm", None)
        windows = states.unfold(0, conv.kernel_size[0], conv.stride[0]).transpose(1, 2).flatten(1)
        states = functional.linear(windows, conv.weight.transpose(1, 2).flatten(1), conv.bias)
        if isinstance(norm, torch.nn.GroupNorm):
            # With a group for each channel, it is a batch norm over the frames, which needs no transpose.
            states = functional.batch_norm(states, None, None, norm.weight, norm.bias, True, eps=norm.eps)
        elif norm:
            states = norm(states)
        states = layer.activation(states)
    return states


def convolve_batch(layers: Any, waveforms: Tensor, samples: Sequence[int]) -> Tensor:
    """For a GPU. No real frame reaches into the padding, so only the group norm needs the lengths."""
    states, lengths = waveforms[:, None], torch.tensor(samples)
    for layer in layers:
        conv, norm = layer.conv, getattr(layer, "layer_norm", None)
        states, lengths = conv(states), (lengths - conv.kernel_size[0]) // conv.stride[0] + 1
        if isinstance(norm, torch.nn.GroupNorm):  # It has a group for each channel.
            counts = upload(lengths, states.device)[:, None, None]
            shares = (torch.arange(states.shape[2], device=states.device) < counts) / counts
            states = states - (states * shares).sum(2, keepdim=True)
            scale = ((states.square() * shares).sum(2, keepdim=True) + norm.eps).rsqrt()
            states = torch.addcmul(norm.bias[:, None], states, scale * norm.weight[:, None])
        elif norm:
            states = norm(states.transpose(1, 2)).transpose(1, 2)
        states = layer.activation(states)
    return states.transpose(1, 2)
