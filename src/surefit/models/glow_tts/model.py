"""Glow-TTS (Kim et al., 2020): text gives a Gaussian for each frame, and a flow makes it speech."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from surefit.kernels.upload import upload
from surefit.models.glow_tts.durations import DurationPredictor
from surefit.models.glow_tts.flow import Flow
from surefit.models.glow_tts.sizes import Sizes
from surefit.models.tts.alignment import LONGEST_SYMBOL, align, along, durations_of
from surefit.models.tts.encoder import Encoder
from surefit.models.tts.layers import gaussian_nll, length_mask, speaker_vectors


@dataclass(frozen=True)
class Fit:
    """How well the model explains a batch of recordings."""

    likelihood_loss: Tensor
    """The negative log-likelihood, summed over frames and averaged over bands."""
    duration_loss: Tensor
    """The squared error in log(1 + frames), summed over symbols."""
    path: Tensor
    """(batch, frames): the symbol that each frame is aligned with."""


class GlowTTS(nn.Module):
    def __init__(self, sizes: Sizes, symbols: int, bands: int, speakers: int) -> None:
        """With no `speakers`, the model has one voice and no weights for telling voices apart."""
        super().__init__()
        speaker_width = sizes.speaker_width if speakers else 0
        self.encoder = Encoder(sizes, symbols, bands)
        self.durations = DurationPredictor(sizes, speaker_width)
        self.decoder = Flow(sizes, bands, speaker_width)
        self.speakers = nn.Embedding(speakers, speaker_width) if speakers else None
        if self.speakers is not None:
            nn.init.uniform_(self.speakers.weight, -0.1, 0.1)

    def forward(
        self, symbols: Tensor, symbol_counts: list[int], frames: Tensor, lengths: list[int], speakers: Tensor
    ) -> Fit:
        voices = self.voices(speakers)
        counts = upload(torch.tensor([symbol_counts, lengths]), symbols.device)
        symbol_mask, frame_mask = (
            length_mask(counts[0], symbols.shape[1]),
            length_mask(counts[1], frames.shape[1]),
        )
        hidden, mean, log_spread = self.encoder(symbols, symbol_mask[..., None])
        log_durations = self.durations(hidden, symbol_mask[..., None], voices)
        latent, log_determinant = self.decoder(frames, lengths, voices)

        path = align(latent, mean, log_spread, symbol_counts, lengths, counts if self.training else None)
        nll = gaussian_nll(latent, along(path, mean), along(path, log_spread))
        total = (nll.sum(dim=2) * frame_mask).sum() - log_determinant
        durations = durations_of(path, frame_mask.float(), symbols.shape[1])
        likelihood_loss = total / frames.shape[2] + 0.5 * math.log(2 * math.pi) * sum(lengths)
        duration_loss = ((log_durations - durations.log1p()) ** 2 * symbol_mask).sum()
        return Fit(likelihood_loss, duration_loss, path)

    def initialise(self, frames: Tensor, lengths: list[int], speakers: Tensor) -> None:
        self.decoder.initialise(frames, lengths, self.voices(speakers))

    @torch.no_grad()
    def generate(
        self,
        symbols: Tensor,
        symbol_counts: list[int],
        speakers: Tensor,
        speed: float = 1.0,
        variation: float = 0.0,
        contrast: float = 1.0,
        seed: int = 0,
    ) -> list[Tensor]:
        """Each text's (frames, bands). A text gets the same noise whatever else is in the batch.

        `contrast` stretches the symbols' means away from zero, which is about the average frame.
        """
        voices = self.voices(speakers)
        mask = length_mask(symbols.new_tensor(symbol_counts), symbols.shape[1])
        mean, log_spread, durations = self.prior(symbols, mask, voices, speed)

        squeeze, latents = self.decoder.squeeze, []
        for text, counts in enumerate(durations):
            path = torch.repeat_interleave(counts)
            length = max(len(path) // squeeze, 1) * squeeze
            path = path[torch.arange(length, device=path.device).clamp(max=len(path) - 1)]
            noise = torch.randn(length, mean.shape[2], generator=torch.Generator().manual_seed(seed))
            spread = variation * log_spread[text, path].exp()
            latents.append(contrast * mean[text, path] + spread * noise.to(mean))
        lengths = [len(latent) for latent in latents]
        frames = self.decoder.invert(nn.utils.rnn.pad_sequence(latents, batch_first=True), lengths, voices)
        return [clip[:length] for clip, length in zip(frames, lengths, strict=True)]

    def prior(
        self, symbols: Tensor, mask: Tensor, voices: Tensor | None, speed: Tensor | float
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Each symbol's mean, log deviation and whole number of frames."""
        hidden, mean, log_spread = self.encoder(symbols, mask[..., None])
        wanted = self.durations(hidden, mask[..., None], voices).expm1().nan_to_num(1.0)
        return mean, log_spread, (wanted.clamp(max=LONGEST_SYMBOL) / speed).ceil().clamp(min=1).long() * mask

    def voices(self, speakers: Tensor) -> Tensor | None:
        if self.speakers is None:
            return None
        return speaker_vectors(functional.normalize(self.speakers.weight, dim=1), speakers)
