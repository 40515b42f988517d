"""Stochastic durations: a flow between noise and pairs of a symbol's log duration and a spare number."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from surefit.models.tts.layers import zero_linear
from surefit.models.vits.sizes import Sizes
from surefit.models.vits.spline import Spline


class SeparableConvs(nn.Module):
    """Dilated depthwise convolutions, between two projections."""

    def __init__(self, sizes: Sizes, inputs: int, end: nn.Linear, dropout: float = 0.0) -> None:
        super().__init__()
        width, kernel, layers = sizes.width, sizes.duration_kernel, range(sizes.duration_layers)
        self.start = nn.Linear(inputs, width)
        self.depthwise = nn.ModuleList(
            nn.Conv1d(width, width, kernel, 1, kernel**layer * (kernel // 2), kernel**layer, width)
            for layer in layers
        )
        self.pointwise = nn.ModuleList(nn.Linear(width, width) for _ in layers)
        self.norms_1, self.norms_2 = (nn.ModuleList(nn.LayerNorm(width) for _ in layers) for _ in range(2))
        self.dropout, self.end = nn.Dropout(dropout), end

    def forward(self, x: Tensor, mask: Tensor, context: Tensor | None = None) -> Tensor:
        x = self.start(x) if context is None else self.start(x) + context
        layers = zip(self.depthwise, self.norms_1, self.pointwise, self.norms_2, strict=True)
        for depthwise, first_norm, pointwise, second_norm in layers:
            change = functional.gelu(first_norm(depthwise((x * mask).mT).mT))
            x = x + self.dropout(functional.gelu(second_norm(pointwise(change))))
        return self.end(x).float() * mask


class PairFlow(nn.Module):
    """An affine map, and then couplings in which one number sets the spline that bends the other."""

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.sizes = sizes
        self.shift, self.log_scale = nn.Parameter(torch.zeros(2)), nn.Parameter(torch.zeros(2))
        self.couplings: Any = nn.ModuleList(
            SeparableConvs(sizes, 1, zero_linear(sizes.width, 3 * sizes.duration_bins - 1))
            for _ in range(sizes.duration_flows)
        )

    def forward(self, pairs: Tensor, mask: Tensor, context: Tensor) -> tuple[Tensor, Tensor]:
        """The pairs, and the log determinant of each."""
        kept, bent = (self.shift + self.log_scale.exp() * pairs).unbind(2)
        log_determinant = self.log_scale.sum()
        for coupling in self.couplings:
            bent, log_slope = self._spline(coupling, kept, mask, context)(bent)
            kept, bent, log_determinant = bent, kept, log_determinant + log_slope
        return torch.stack([kept, bent], dim=2), log_determinant

    def first_of_inverse(self, pairs: Tensor, mask: Tensor, context: Tensor) -> Tensor:
        """The first coupling bends only the second number, so it is not needed."""
        bent, kept = pairs.unbind(2)
        for coupling in self.couplings[:0:-1]:
            kept, bent = self._spline(coupling, kept, mask, context).invert(bent), kept
        return (kept - self.shift[0]) * (-self.log_scale[0]).exp()

    def _spline(self, coupling: nn.Module, kept: Tensor, mask: Tensor, context: Tensor) -> Spline:
        bins, scale = self.sizes.duration_bins, self.sizes.width**-0.5
        widths, heights, slopes = coupling(kept[..., None], mask, context).split(
            [bins, bins, bins - 1], dim=2
        )
        return Spline(widths * scale, heights * scale, slopes, self.sizes.duration_bound)


class DurationPredictor(nn.Module):
    def __init__(self, sizes: Sizes, speaker_width: int) -> None:
        super().__init__()
        width, dropout = sizes.width, sizes.duration_dropout
        self.text = SeparableConvs(sizes, width, nn.Linear(width, width), dropout)
        self.speaker = nn.Linear(speaker_width, width) if speaker_width else None
        self.flow = PairFlow(sizes)
        self.posterior_convs = SeparableConvs(sizes, 1, nn.Linear(width, width), dropout)
        self.posterior_flow = PairFlow(sizes)

    def context(self, hidden: Tensor, mask: Tensor, speakers: Tensor | None) -> Tensor:
        """As in the paper, errors of duration reach neither the encoder nor the speakers."""
        voices = self.speaker(speakers.detach())[:, None] if self.speaker and speakers is not None else None
        return self.text(hidden.detach(), mask, voices)

    def forward(self, context: Tensor, mask: Tensor, noise: Tensor) -> Tensor:
        """The frames that each symbol lasts, before rounding up."""
        return self.flow.first_of_inverse(noise, mask, context).exp()

    def loss(self, context: Tensor, mask: Tensor, noise: Tensor, durations: Tensor) -> Tensor:
        """A bound on the negative log-likelihood, summed over symbols.

        Durations are whole numbers, so a second flow proposes the fraction that rounding up added.
        """
        heard = context + self.posterior_convs(durations[..., None], mask)
        proposed, proposal_determinant = self.posterior_flow(noise, mask, heard)
        logit, spare = proposed.unbind(2)
        proposal_determinant = (
            proposal_determinant + functional.logsigmoid(logit) + functional.logsigmoid(-logit)
        )
        log_duration = (durations - logit.sigmoid()).clamp(min=1e-5).log()
        latent, determinant = self.flow(torch.stack([log_duration, spare], dim=2), mask, context)
        nll = 0.5 * (latent**2 - noise**2).sum(dim=2) + log_duration - determinant - proposal_determinant
        return (nll * mask[..., 0]).sum()
