"""When each word is said, read from where the decoder looks while it writes."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from surefit.decoding.alignment import search_alignment
from surefit.decoding.steps import TreeSteps


def attention_for(steps: TreeSteps, prompt: Tensor, tokens: Sequence[int]) -> NDArray[np.float32]:
    """Where in one clip the decoder looks, by token and state."""
    read = torch.cat([prompt, prompt.new_tensor(tokens[:-1])])
    return steps.attention(read, len(prompt) - 1, alignment_heads(steps.model)).cpu().numpy()


def alignment_heads(model: Any) -> list[tuple[int, int]]:
    """The (layer, head) that the model lists as following the speech, or else its upper half."""
    layers, heads = model.config.decoder_layers, model.config.decoder_attention_heads
    listed = getattr(model.generation_config, "alignment_heads", None) or []
    listed = [(layer, head) for layer, head in listed if layer < layers and head < heads]
    return listed or [(layer, head) for layer in range(layers // 2, layers) for head in range(heads)]


def token_times(attention: NDArray[np.float32], seconds: float) -> NDArray[np.float64]:
    """When each token starts, and the last ends, on the best path that never goes back."""
    tokens, states = attention.shape
    # Repeating the states gives every token a frame of its own, however fast the speech.
    scores = np.log(attention + 1e-6).T.repeat(-(-tokens // states), axis=0)
    path = search_alignment(scores[None], [tokens], [len(scores)])[0]
    return np.searchsorted(path, np.arange(tokens + 1)) * seconds / len(scores)


def word_spans(names: Sequence[str | None]) -> list[tuple[int, int]]:
    """The range of tokens in each word, from the tokens' names."""
    starts = [at for at, name in enumerate(names) if not at or (name or "").startswith(("▁", "Ġ"))]
    return list(pairwise([*starts, len(names)]))
