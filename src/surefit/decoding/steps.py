"""A decoder that is run a token at a time, for several beams of each input."""

import copy
import inspect
from collections.abc import Sequence
from typing import Any, Protocol, Self

import torch
from torch import Tensor
from torch.nn import functional
from transformers import DynamicCache, EncoderDecoderCache
from transformers.modeling_outputs import BaseModelOutput

_NORMALISES_FIRST = {
    **dict.fromkeys(("bart", "marian"), False),
    **dict.fromkeys(("mbart", "m2m_100", "speech_to_text", "whisper"), True),
}
_SLOTS_AT_ONCE = 64


class Steps(Protocol):
    """Logits are by input, beam and token. The caller may overwrite them."""

    model: Any

    def only(self, inputs: slice) -> Self:
        """For some of the inputs, from the start. Ask one that has not been started itself."""

    def start(self, prompts: Tensor) -> Tensor:
        """There is one beam at first."""

    def keep(self, inputs: Tensor) -> None:
        """Go on with only these inputs."""

    def advance(self, parents: Tensor, tokens: Tensor) -> Tensor:
        """By input and new beam: the beam that it continues, and with which token."""


def steps_of(model: Any, states: Tensor, mask: Tensor | None) -> Steps:
    """`states` are the encoder's output, and `mask` says which of them are not padding."""
    return (TreeSteps if model.config.model_type in _NORMALISES_FIRST else PlainSteps)(model, states, mask)


class PlainSteps:
    """Through the model's own forward pass and cache, for any family."""

    def __init__(self, model: Any, states: Tensor, mask: Tensor | None) -> None:
        self.model, self._states, self._mask = model, states, mask
        self._cache = EncoderDecoderCache(DynamicCache(), DynamicCache())
        # transformers is renaming this argument.
        self._name = "cache" if "cache" in inspect.signature(model.forward).parameters else "past_key_values"
        self._inputs = torch.arange(len(states), device=states.device)
        self._rows = self._inputs[:, None]

    def only(self, inputs: slice) -> Self:
        return type(self)(
            self.model, self._states[inputs], None if self._mask is None else self._mask[inputs]
        )

    def start(self, prompts: Tensor) -> Tensor:
        return self._logits(prompts, self._inputs)[:, None]

    def keep(self, inputs: Tensor) -> None:
        self._inputs, self._rows = self._inputs[inputs], self._rows[inputs]

    def advance(self, parents: Tensor, tokens: Tensor) -> Tensor:
        self._cache.reorder_cache(self._rows.gather(1, parents).flatten())
        self._rows = torch.arange(tokens.numel(), device=tokens.device).view_as(tokens)
        owners = self._inputs[:, None].expand_as(tokens).flatten()
        return self._logits(tokens.reshape(-1, 1), owners).unflatten(0, tokens.shape)

    def _logits(self, tokens: Tensor, owners: Tensor) -> Tensor:
        output = self.model(
            encoder_outputs=BaseModelOutput(last_hidden_state=self._states[owners]),
            attention_mask=None if self._mask is None else self._mask[owners],
            decoder_input_ids=tokens,
            use_cache=True,
            **{self._name: self._cache},
        )
        return output.logits[:, -1]


class TreeSteps:
    """For decoders like BART's. An input's beams are queries of one attention, so no cache is ever reordered.

    Every token that any of its beams took has a slot in the input's cache, and a mask shows each beam its own
    ancestors. The encoder's keys and values are held once for all beams. The `mask` of its states may also
    be a bias for attention.
    """

    def __init__(self, model: Any, states: Tensor, mask: Tensor | None) -> None:
        self.model, self._decoder = model, model.get_decoder()
        self._normalises_first = _NORMALISES_FIRST[model.config.model_type]
        self._heads = model.config.decoder_attention_heads
        self._encoded = [self._keys_and_values(layer.encoder_attn, states) for layer in self._decoder.layers]
        self._written = [each[:, :, :, :0] for each in self._encoded]
        if mask is not None:
            mask = (mask if mask.is_floating_point() else mask.bool()).reshape(len(mask), 1, 1, -1)
        self._mask, self._ancestors, self._length = mask, torch.empty(0), 0
        self._queries: list[Tensor] | None = None
        # It is nearly always zero, and adding it takes a pass over all the scores.
        bias = getattr(model, "final_logits_bias", None)
        self._bias = None if bias is None or (bias.is_cpu and not bias.any()) else bias

    def only(self, inputs: slice) -> Self:
        part = copy.copy(self)
        part._encoded = [each[:, inputs] for each in self._encoded]
        part._written = [each[:, :, :, :0] for each in part._encoded]
        part._mask = None if self._mask is None else self._mask[inputs]
        return part

    def attention(self, tokens: Tensor, first: int, heads: Sequence[tuple[int, int]]) -> Tensor:
        """Where these (layer, head) look on average, for each of one input's tokens from `first` on."""
        self._queries = queries = list[Tensor]()
        self._prompted(tokens[None])
        keys = self._encoded
        # Fused attention never forms its weights, so they are made again from the queries and keys.
        scores = torch.stack([queries[at][0, head, first:] @ keys[at][0, 0, head].T for at, head in heads])
        scores = scores.float() / keys[0].shape[4] ** 0.5
        if (mask := self._mask) is not None:
            scores = (
                scores + mask[0] if mask.is_floating_point() else scores.masked_fill(~mask[0], -torch.inf)
            )
        return scores.softmax(dim=2).mean(dim=0)

    def start(self, prompts: Tensor) -> Tensor:
        return self._logits(self._prompted(prompts)[:, -1:])

    def _prompted(self, prompts: Tensor) -> Tensor:
        count, self._length = prompts.shape
        causal = torch.ones(self._length, self._length, dtype=torch.bool, device=prompts.device).tril()
        self._ancestors = causal[-1:].expand(count, 1, -1)
        return self._layers(prompts, self._positions(0, self._length), causal[None])

    def keep(self, inputs: Tensor) -> None:
        self._encoded = [each.index_select(1, inputs) for each in self._encoded]
        self._written = [each.index_select(1, inputs) for each in self._written]
        self._ancestors = self._ancestors[inputs]
        self._mask = None if self._mask is None else self._mask[inputs]

    def advance(self, parents: Tensor, tokens: Tensor) -> Tensor:
        inherited = self._ancestors.gather(1, parents[..., None].expand(-1, -1, self._ancestors.shape[2]))
        own = torch.eye(tokens.shape[1], dtype=torch.bool, device=tokens.device).expand(len(tokens), -1, -1)
        self._ancestors, self._length = torch.cat([inherited, own], dim=2), self._length + 1
        positions = self._positions(self._length - 1, self._length)
        return self._logits(self._layers(tokens, positions, self._ancestors))

    def _positions(self, first: int, stop: int) -> Tensor:
        table = self._decoder.embed_positions
        offset = getattr(table, "offset", 0)
        if not hasattr(table, "weights"):
            return table.weight[first + offset : stop + offset]
        offset = table.padding_idx + 1  # fairseq's sinusoids, which are made as they are needed.
        if stop + offset > len(table.weights):
            table.make_weights(2 * (stop + offset), table.embedding_dim, table.padding_idx)
        return table.weights[first + offset : stop + offset]

    def _layers(self, tokens: Tensor, positions: Tensor, visible: Tensor) -> Tensor:
        decoder = self._decoder
        hidden = decoder.embed_tokens(tokens)
        if not hasattr(decoder.embed_tokens, "embed_scale") and self.model.config.model_type != "whisper":
            hidden = hidden * decoder.embed_scale
        hidden = hidden + positions
        if hasattr(decoder, "layernorm_embedding"):
            hidden = decoder.layernorm_embedding(hidden)
        for number, layer in enumerate(decoder.layers):
            given = self._entering(layer.self_attn_layer_norm, hidden)
            known = self._remember(number, self._keys_and_values(layer.self_attn, given), visible)
            queries = self._by_head(layer.self_attn.q_proj(given))
            hidden = hidden + self._attend(layer.self_attn, queries, known, visible[:, None])
            hidden = self._leaving(layer.self_attn_layer_norm, hidden)

            given = self._entering(layer.encoder_attn_layer_norm, hidden)
            queries = self._by_head(layer.encoder_attn.q_proj(given))
            if self._queries is not None:
                self._queries.append(queries)
            hidden = hidden + self._attend(layer.encoder_attn, queries, self._encoded[number], self._mask)
            hidden = self._leaving(layer.encoder_attn_layer_norm, hidden)

            given = self._entering(layer.final_layer_norm, hidden)
            hidden = hidden + layer.fc2(layer.activation_fn(layer.fc1(given)))
            hidden = self._leaving(layer.final_layer_norm, hidden)
        return hidden

    def _entering(self, norm: Any, hidden: Tensor) -> Tensor:
        return norm(hidden) if self._normalises_first else hidden

    def _leaving(self, norm: Any, hidden: Tensor) -> Tensor:
        return hidden if self._normalises_first else norm(hidden)

    def _logits(self, hidden: Tensor) -> Tensor:
        hidden = self._decoder.layer_norm(hidden) if self._normalises_first else hidden
        logits = self.model.get_output_embeddings()(hidden)
        return logits if self._bias is None else logits.add_(self._bias)

    def _remember(self, layer: int, new: Tensor, visible: Tensor) -> Tensor:
        written, slots = self._written[layer], visible.shape[2]
        if slots > written.shape[3]:
            more = slots - written.shape[3] + _SLOTS_AT_ONCE
            written = self._written[layer] = functional.pad(written, (0, 0, 0, more))
        written[:, :, :, slots - new.shape[3] : slots] = new
        return written[:, :, :, :slots]

    def _keys_and_values(self, attention: Any, hidden: Tensor) -> Tensor:
        return torch.stack([self._by_head(each(hidden)) for each in (attention.k_proj, attention.v_proj)])

    def _attend(self, attention: Any, queries: Tensor, known: Tensor, mask: Tensor | None) -> Tensor:
        mixed = functional.scaled_dot_product_attention(queries, known[0], known[1], mask)
        return attention.out_proj(mixed.transpose(1, 2).flatten(2))

    def _by_head(self, hidden: Tensor) -> Tensor:
        return hidden.unflatten(2, (self._heads, -1)).transpose(1, 2)
