"""Convolutions over time, alone and as WaveNet's gated stack, and small functions that both models use."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from surefit.kernels import winograd

AVERAGE_SPEAKER = -1
"""The id for anyone who was not heard in training."""


class Conv(nn.Module):
    """A convolution over time that keeps the length.

    On a GPU it runs as a channels-last 2-D convolution, which reads and writes our layout without a copy.
    """

    def __init__(self, inputs: int, outputs: int, kernel: int, dilation: int = 1) -> None:
        super().__init__()
        bound = (inputs * kernel) ** -0.5
        self.weight = nn.Parameter(torch.empty(outputs, kernel, inputs).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.empty(outputs).uniform_(-bound, bound))
        self.dilation = dilation
        self.reach = dilation * (kernel // 2)

    def forward(self, x: Tensor) -> Tensor:
        suits = self.weight.shape[1] in winograd.TAPS and self.dilation == 1
        if torch.compiler.is_exporting():  # The form that ONNX runtimes are quickest at.
            return functional.conv1d(x.mT, self.weight.mT, self.bias, 1, self.reach, self.dilation).mT
        if suits and x.is_cpu and not torch.is_autocast_enabled("cpu"):
            return winograd.convolve(x, self.weight, self.bias)
        image, weight = (tensor.unsqueeze(1).permute(0, 3, 1, 2) for tensor in (x, self.weight))
        y = functional.conv2d(image, weight, self.bias, padding=(0, self.reach), dilation=(1, self.dilation))
        return y.permute(0, 2, 3, 1).squeeze(1)


class WaveNet(nn.Module):
    """Gated convolutions that see both ways. Its output is zero until it has learnt something."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        *,
        width: int,
        layers: int,
        kernel: int,
        dilation: int,
        speaker_width: int,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        self.start = nn.Linear(inputs, width)
        self.convs = nn.ModuleList(Conv(width, 2 * width, kernel, dilation**layer) for layer in range(layers))
        self.residuals = nn.ModuleList(nn.Linear(width, width) for _ in range(layers - 1))
        self.skips = nn.ModuleList(nn.Linear(width, width) for _ in range(layers))
        self.speaker = nn.Linear(speaker_width, 2 * width * layers) if speaker_width else None
        self.dropout = nn.Dropout(dropout)
        self.end = zero_linear(width, outputs)

    def forward(
        self, x: Tensor, mask: Tensor, speakers: Tensor | None, clips: Tensor | None = None
    ) -> Tensor:
        """`speakers` has a row for each clip. If they lie end to end, `clips` gives that of each step."""
        voices = self.speaker(speakers).chunk(len(self.convs), dim=1) if self.speaker else None
        x, skipped = self.start(x), []
        for layer, conv in enumerate(self.convs):
            both = self.dropout(conv(x * mask.to(x.dtype)))
            if voices:
                voice = voices[layer]
                both = both + (voice[:, None] if clips is None else functional.embedding(clips, voice))
            signal, gate = both.chunk(2, dim=2)
            gated = signal.tanh() * gate.sigmoid()
            skipped.append(self.skips[layer](gated))
            if layer < len(self.residuals):
                x = x + self.residuals[layer](gated)
        return self.end(sum(skipped[1:], skipped[0])) * mask


def zero_linear(inputs: int, outputs: int) -> nn.Linear:
    """A layer that adds nothing until it has learnt something."""
    layer = nn.Linear(inputs, outputs)
    nn.init.zeros_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer


def gaussian_nll(values: Tensor, mean: Tensor, log_spread: Tensor) -> Tensor:
    """The negative log-likelihood of each value, without its constant."""
    return log_spread + 0.5 * ((values - mean) * (-log_spread).exp()) ** 2


def length_mask(lengths: Tensor, longest: int) -> Tensor:
    return torch.arange(longest, device=lengths.device) < lengths[:, None]


def speaker_vectors(table: Tensor, speakers: Tensor) -> Tensor:
    return functional.embedding(
        speakers - AVERAGE_SPEAKER, torch.cat([table.mean(dim=0, keepdim=True), table])
    )
