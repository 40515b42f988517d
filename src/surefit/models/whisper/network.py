"""Whisper's forward pass, without paying for 30 seconds on a clip of three.

Whisper pads every clip to 30 s and attends to the padding, so cutting the padding off would train a model
that fails wherever else it is run. Instead, a pass may keep a sample of the padding's positions,
each counted in attention as often as the positions that it stands for. With all of them kept, this is
exactly transformers' own pass.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from surefit.models import Batch
from surefit.models.seq2seq.layers import run_layers

_KEPT_AFTER_SPEECH = 16


class Places(NamedTuple):
    positions: NDArray[np.int64]
    weights: NDArray[np.float32]
    """How many positions each stands for."""


def log_mel(samples: NDArray[np.float32], extractor: Any) -> NDArray[np.float32]:
    """Whisper's features, frames by bins, up to the first frame of padding. The rest only repeat that."""
    hop, window = extractor.hop_length, extractor.n_fft
    samples = np.pad(samples, (0, 2 * window))[: extractor.n_samples]
    centred = np.pad(samples.astype(np.float64), window // 2, mode="reflect")
    frames = np.lib.stride_tricks.sliding_window_view(centred, window)[::hop][: len(samples) // hop]
    spectrum = np.fft.rfft(frames * np.hanning(window + 1)[:-1])
    levels = np.log10(np.maximum((spectrum.real**2 + spectrum.imag**2) @ extractor.mel_filters, 1e-10))
    return ((np.maximum(levels, levels.max() - 8) + 4) / 4).astype(np.float32)


def sample_places(frames: int, total: int, padding: int, rng: np.random.Generator | None) -> Places:
    """Of `total` positions: the clip's, the last, and one from each of `padding` stretches between them.

    Without an `rng`, that is the middle one.
    """
    heard = frames // 2 + _KEPT_AFTER_SPEECH
    if heard + padding + 1 >= total:
        return Places(np.arange(total), np.ones(total, np.float32))
    inner = np.linspace(heard, total - 1, padding + 1).round().astype(np.int64)
    edges = np.concatenate([np.arange(heard), inner, [total]])
    chosen = rng.integers(edges[:-1], edges[1:]) if rng else (edges[:-1] + edges[1:] - 1) // 2
    return Places(chosen, np.diff(edges).astype(np.float32))


def collate_places(places: Sequence[Places]) -> Batch:
    columns = zip(Places._fields, zip(*places, strict=True), strict=False)
    return {name: pad_sequence(list(map(torch.from_numpy, rows)), batch_first=True) for name, rows in columns}


def encode(model: Any, batch: Batch) -> tuple[torch.Tensor, torch.Tensor | None]:
    """The encoder's states, and the bias that any attention to them needs."""
    encoder, total = model.get_encoder(), model.config.max_source_positions
    states = functional.gelu(encoder.conv2(functional.gelu(encoder.conv1(batch["features"])))).transpose(1, 2)
    everywhere = torch.arange(total, device=states.device).expand(len(states), -1)
    positions = batch.get("positions", everywhere)
    # All the padding comes out of the convolutions alike, but for the last position, which sees the edge.
    last = states.shape[1] - 1
    sources = torch.where(positions == total - 1, last, positions.clamp(max=last - 1))
    states = states.gather(1, sources[..., None].expand(-1, -1, states.shape[2]))
    bias = batch["weights"].log()[:, None, None] if "weights" in batch else None
    return run_layers(encoder, states + encoder.embed_positions(positions), bias), bias


def decode(model: Any, tokens: torch.Tensor, states: torch.Tensor, bias: torch.Tensor | None) -> torch.Tensor:
    """The decoder's states under teacher forcing. transformers' decoder has no way to pass the bias on."""
    decoder, length = model.get_decoder(), tokens.shape[1]
    hidden = decoder.embed_tokens(tokens) + decoder.embed_positions.weight[:length]
    # Fused attention is causal by itself, and any mask would rule out its fastest kernel.
    is_fused = model.config._attn_implementation == "sdpa"
    causal = None if is_fused else hidden.new_full((1, 1, length, length), -torch.inf).triu(1)
    return run_layers(decoder, hidden, causal, states, encoder_attention_mask=bias)
