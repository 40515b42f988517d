"""The forward pass of a CTC model, arranged so that a clip's result does not depend on its batch-mates."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from surefit.kernels.upload import to_device
from surefit.media.audio import Samples
from surefit.models import Batch, filterbank
from surefit.models.ctc.front_end import convolve_batch, convolve_clip
from surefit.models.ctc.front_end_cache import FrontEndCache
from surefit.models.ctc.padding import PaddingGuard

SECONDS_CONVOLVED_AT_ONCE = 40
"""On a GPU. Each takes 25 MB for a moment."""


@dataclass(frozen=True)
class AudioInput:
    """One clip as the model takes it."""

    values: Tensor
    """A normalised waveform, or for w2v-BERT, stacked filterbank frames."""
    padded_frames: int = 0
    """w2v-BERT's features may end in a half-filled frame, which its encoder is told to ignore."""
    recurs: bool = True
    """Whether a later epoch may hear exactly this again."""


class CtcModel:
    def __init__(self, model: Any, extractor: Any) -> None:
        self.model, self.extractor = model, extractor
        self.rate: int = extractor.sampling_rate
        self.reads_waveform = hasattr(model.base_model, "feature_extractor")
        self.front_end_cache: FrontEndCache | None = None
        config = model.config
        # The other families silence the padding themselves, wherever it could be read.
        leaks = config.model_type in ("data2vec-audio", "wav2vec2-conformer") or getattr(
            config, "conv_pos_batch_norm", False
        )
        self._guard = PaddingGuard(model.base_model.encoder) if leaks else None

    def frames(self, samples: Any, *, before_adapter: bool = False) -> NDArray[np.int64]:
        """How many outputs a clip of so many samples gives; 0 if it is too short to run."""
        lengths = torch.as_tensor(samples, dtype=torch.int64)
        if not self.reads_waveform:
            windows = (lengths - filterbank.WINDOW) // filterbank.HOP + 1
            lengths = torch.where(windows > 1, (windows + windows % 2) // self.extractor.stride, 0)
        skips_adapter = before_adapter and hasattr(self.model.config, "add_adapter")
        options = {"add_adapter": False} if skips_adapter else {}
        try:
            frames = self.model._get_feat_extract_output_lengths(lengths, **options)
        except TypeError:  # Some families have the setting without the argument.
            frames = self.model._get_feat_extract_output_lengths(lengths)
        return frames.clamp(min=0).numpy()

    def prepare_input(self, samples: Samples) -> AudioInput:
        extractor = self.extractor
        if self.reads_waveform:
            found = extractor(samples, sampling_rate=self.rate, return_tensors="np")["input_values"][0]
            return AudioInput(torch.from_numpy(np.asarray(found, dtype=np.float32)))
        frames, is_padded = filterbank.stacked_frames(samples, **self.features)
        return AudioInput(torch.from_numpy(frames), int(is_padded))

    @property
    def features(self) -> dict[str, Any]:
        """The arguments of `stacked_frames`, unless it reads the waveform."""
        if self.reads_waveform:
            return {}
        own = self.extractor
        return {"bins": own.num_mel_bins, "stride": own.stride, "padding": own.padding_value}

    def collate(self, clips: Sequence[AudioInput], hidden_frames: Sequence[Tensor] = ()) -> Batch:
        """`hidden_frames` are boolean time masks."""
        sizes = [len(clip.values) for clip in clips]
        frames = self.frames(sizes, before_adapter=True).tolist() if self.reads_waveform else sizes
        real = torch.tensor(frames) - torch.tensor([clip.padded_frames for clip in clips])
        mask = torch.arange(max(frames)) < real[:, None]
        is_padded = not mask.all()
        return {
            "values": pad_sequence([clip.values for clip in clips], batch_first=True),
            "sizes": sizes,
            "recurs": [clip.recurs for clip in clips],
            "frames": frames,
            "mask": mask if is_padded else None,
            "real_places": mask.flatten().nonzero()[:, 0] if is_padded and self._guard else None,
            "hidden": pad_sequence(list(hidden_frames), batch_first=True) if hidden_frames else None,
        }

    def logits(self, batch: Batch) -> tuple[Tensor, list[int]]:
        """By clip, frame and character, and how many of the frames each clip has."""
        base, frames, mask = self.model.base_model, batch["frames"], batch["mask"]
        states = base.feature_projection(self._front_end(batch) if self.reads_waveform else batch["values"])
        states = states[0] if isinstance(states, tuple) else states
        if batch["hidden"] is not None:
            stand_in = getattr(base, "masked_spec_embed", states.new_zeros(())).to(states.dtype)
            states = torch.where(batch["hidden"][..., None], stand_in, states)
        if self._guard:
            self._guard.mask, self._guard.places = mask, batch["real_places"]
        states = base.encoder(states, attention_mask=mask)[0]
        if getattr(base, "intermediate_ffn", None):
            states = states + 0.5 * base.intermediate_ffn(states)
        if getattr(base, "adapter", None):  # Its strided convolutions would read the padding.
            adapted = []
            for row, length in enumerate(frames):
                own = (
                    {}
                    if self.reads_waveform or mask is None
                    else {"attention_mask": mask[row : row + 1, :length]}
                )
                adapted.append(base.adapter(states[row : row + 1, :length], **own)[0])
            states, frames = pad_sequence(adapted, batch_first=True), list(map(len, adapted))
        return self.model.lm_head(self.model.dropout(states)).float(), frames

    @cached_property
    def frame_seconds(self) -> float:
        in_one_hour, in_two = self.frames([3600 * self.rate, 7200 * self.rate])
        return round(3600 * self.rate / (in_two - in_one_hour)) / self.rate

    def log_probabilities(self, clips: Sequence[Samples]) -> list[NDArray[np.float32]]:
        """By frame and character, for each clip. One that is too short to run has no frames."""
        found = [np.zeros((0, self.model.lm_head.out_features), np.float32)] * len(clips)
        if rows := [row for row, clip in enumerate(clips) if self.frames(len(clip))]:
            batch = self.collate([self.prepare_input(clips[row]) for row in rows])
            logits, frames = self.logits(to_device(batch, self.model.lm_head.weight.device))
            for row, scores, count in zip(rows, logits.log_softmax(2).cpu().numpy(), frames, strict=True):
                found[row] = scores[:count]
        return found

    @property
    def front_end_learns(self) -> bool:
        return any(weight.requires_grad for weight in self.model.base_model.feature_extractor.parameters())

    def _front_end(self, batch: Batch) -> Tensor:
        layers, waveforms, sizes = (
            self.model.base_model.feature_extractor.conv_layers,
            batch["values"],
            batch["sizes"],
        )
        if not waveforms.is_cpu:
            count = max(SECONDS_CONVOLVED_AT_ONCE * self.rate // waveforms.shape[1], 1)
            groups = (slice(first, first + count) for first in range(0, len(sizes), count))
            return torch.cat([convolve_batch(layers, waveforms[rows], sizes[rows]) for rows in groups])
        cache, convolve = (
            None if self.front_end_learns else self.front_end_cache,
            partial(convolve_clip, layers),
        )
        clips = zip(waveforms, sizes, batch["recurs"], strict=True)
        found = [
            cache.get(row[:size], convolve) if cache and recurs else convolve(row[:size])
            for row, size, recurs in clips
        ]
        return pad_sequence(found, batch_first=True)
