"""A CTC model as a graph, for `export`."""

from typing import Any

import numpy as np
import torch

from surefit.models.ctc.model import CtcModel
from surefit.predictor import Graph

_EXAMPLES = ((2, 1.5), (1, 0.7), (1, 4.3))
"""Clips in a batch, and their seconds."""
_VARIANCE_FLOOR = 1e-7
"""As in transformers' feature extractor."""


class Logits(torch.nn.Module):
    def __init__(self, model: Any, normalises: bool) -> None:
        super().__init__()
        self.model, self._normalises = model, normalises

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        if self._normalises:
            values = values - values.mean(dim=1, keepdim=True)
            values = values / (values.square().mean(dim=1, keepdim=True) + _VARIANCE_FLOOR).sqrt()
        return self.model(values).logits


def ctc_graph(network: CtcModel, spellings: list[str], learnt_on_clips: bool) -> Graph:
    rng = np.random.default_rng(0)
    network.model.set_attn_implementation("eager")  # The conformers' fused attention does not convert.

    def example(clips: int, seconds: float) -> tuple[torch.Tensor]:
        sounds = rng.normal(0, 0.1, (clips, round(seconds * network.rate))).astype(np.float32)
        if network.reads_waveform:
            return (torch.from_numpy(sounds),)
        return (torch.stack([network.prepare_input(sound).values for sound in sounds]),)

    name, length = ("audio", "samples") if network.reads_waveform else ("features", "frames")
    return Graph(
        Logits(network.model, network.reads_waveform and network.extractor.do_normalize),
        {name: {0: "batch", 1: length}},
        ["logits"],
        [example(*shape) for shape in _EXAMPLES],
        {
            "sample_rate": network.rate,
            "spellings": spellings,
            "frame_seconds": network.frame_seconds,
            "fewest_samples": int(np.searchsorted(network.frames(np.arange(network.rate)), 1)),
            "features": network.features,
            "learnt_on_clips": learnt_on_clips,
        },
    )
