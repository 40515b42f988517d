"""mBART's training pass on real tokens only.

Batches are grouped by their longer side, so the other side still has padding, and on a CPU every padded
token costs as much as a real one. Here the tokens lie in one list, and only attention sees them as a grid.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

from surefit.kernels.mode import RECOMPUTING
from surefit.models import Batch
from surefit.models.seq2seq.layers import undropped_layers
from surefit.models.seq2seq.loss import LossOptions, batch_loss


class _Grid:
    """`places` are the real tokens among the flattened `tokens`."""

    def __init__(self, tokens: Tensor, places: Tensor) -> None:
        self.shape, self.places, self.tokens = tokens.shape, places, tokens.flatten()[places]
        # Padding borrows the first token's state: it is masked as a key and dropped as a query.
        self._rows = places.new_zeros(tokens.numel()).index_copy_(0, places, torch.arange(len(places)))

    def spread(self, states: Tensor, heads: int) -> Tensor:
        return states.index_select(0, self._rows).view(*self.shape, heads, -1).transpose(1, 2)

    def gather(self, states: Tensor) -> Tensor:
        return states.transpose(1, 2).flatten(2).flatten(0, 1).index_select(0, self.places)


def unpadded_loss(model: Any, batch: Batch, options: LossOptions, recompute: bool) -> Tensor:
    source = _Grid(batch["tokens"], batch["mask"].flatten().nonzero()[:, 0])
    target = _Grid(batch["decoder_input_ids"], batch["label_places"])
    visible, causal = {"attn_mask": batch["mask"].bool()[:, None, None]}, {"is_causal": True}

    def step(layer: Any, states: Tensor, grid: _Grid, memory: Tensor | None) -> Tensor:
        normed, mask = layer.self_attn_layer_norm(states), visible if memory is None else causal
        states = _add(layer, states, _attend(layer.self_attn, normed, grid, normed, grid, mask))
        if memory is not None:
            normed = layer.encoder_attn_layer_norm(states)
            states = _add(layer, states, _attend(layer.encoder_attn, normed, grid, memory, source, visible))
        inner = layer.activation_fn(layer.fc1(layer.final_layer_norm(states)))
        inner = functional.dropout(inner, layer.activation_dropout, layer.training)
        return _add(layer, states, layer.fc2(inner))

    def run(stack: Any, grid: _Grid, memory: Tensor | None = None) -> Tensor:
        """The decoder is given the encoder's output as `memory`."""
        states = _embed(stack, grid, tied=stack.embed_tokens.weight is model.lm_head.weight)
        for layer in undropped_layers(stack):
            inputs = layer, states, grid, memory
            states = checkpoint(step, *inputs, **RECOMPUTING) if recompute else step(*inputs)
        return stack.layer_norm(states)

    hidden = run(model.get_decoder(), target, run(model.get_encoder(), source))
    head = model.lm_head.weight, model.final_logits_bias[0]
    return batch_loss(hidden, *head, batch, options)


def _embed(stack: Any, grid: _Grid, tied: bool) -> Tensor:
    words, table = stack.embed_tokens, stack.embed_positions
    # The output layer gives a tied matrix a whole gradient, to which a few rows are cheap to add.
    tokens = functional.embedding(grid.tokens, words.weight, words.padding_idx, sparse=tied)
    positions = functional.embedding(grid.places % grid.shape[1] + table.offset, table.weight)
    states = stack.layernorm_embedding(tokens * words.embed_scale + positions)
    return functional.dropout(states, stack.dropout, stack.training)


def _add(layer: Any, states: Tensor, branch: Tensor) -> Tensor:
    return states + functional.dropout(branch, layer.dropout, layer.training)


def _attend(
    attention: Any, asking: Tensor, own: _Grid, answering: Tensor, other: _Grid, mask: dict[str, Any]
) -> Tensor:
    mixed = functional.scaled_dot_product_attention(
        own.spread(attention.q_proj(asking), attention.num_heads),
        other.spread(attention.k_proj(answering), attention.num_heads),
        other.spread(attention.v_proj(answering), attention.num_heads),
        dropout_p=attention.dropout if attention.training else 0.0,
        **mask,
    )
    return attention.out_proj(own.gather(mixed))
