"""The decoder's loss. Its output layer skips padding and runs in chunks, so all logits are never held."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from surefit.models import EXAMPLE_LOSSES, Batch

# A CPU wants a chunk to stay in its cache, and a GPU wants few kernel launches.
_CPU_CHUNK_LOGITS = 2**21
_GPU_CHUNK_LOGITS = 2**26
# Every chunk reads the whole output matrix, which too few rows would not repay.
_FEWEST_CHUNK_ROWS = 256
_FP16_SCALE = 1024.0
_LOG2_E = math.log2(math.e)


class LossOptions(NamedTuple):
    smoothing: float
    temperature: float


def pad(sequences: Sequence[Sequence[int]], value: int) -> Tensor:
    width = max(map(len, sequences))
    return torch.tensor([[*row, *[value] * (width - len(row))] for row in sequences], dtype=torch.long)


def teacher_forcing(sequences: Sequence[Sequence[int]], pad_id: int, given: int | Sequence[int] = 1) -> Batch:
    """The decoder's input and its labels, both cut from the same sequences so that they cannot disagree.

    Each sequence runs from the start token to the end token. Its first `given` tokens are a prompt, so it
    adds `len(sequence) - given` labels. `label_places` index the flattened decoder input.
    """
    inputs = pad([sequence[:-1] for sequence in sequences], pad_id)
    width = inputs.shape[1]
    rows = list(zip(sequences, [given] * len(sequences) if isinstance(given, int) else given, strict=True))
    places = [
        row * width + at for row, (tokens, own) in enumerate(rows) for at in range(own - 1, len(tokens) - 1)
    ]
    return {
        "decoder_input_ids": inputs,
        "label_places": torch.tensor(places, dtype=torch.long),
        "labels": torch.tensor([token for tokens, own in rows for token in tokens[own:]], dtype=torch.long),
    }


def decoder_loss(
    model: Any, states: Tensor, state_mask: Tensor | None, batch: Batch, options: LossOptions
) -> Tensor:
    """The summed loss of a transformers encoder-decoder on a batch from `teacher_forcing`.

    `states` are the encoder's output, and `state_mask` marks those that are not padding.
    """
    return batch_loss(*_head_inputs(model, states, state_mask, batch), batch, options)


def batch_loss(
    hidden: Tensor, weight: Tensor, bias: Tensor | None, batch: Batch, options: LossOptions
) -> Tensor:
    """`smoothed_loss` of the batch's labels. Each example's mean is left in the batch."""
    total, each = _losses(hidden, weight, bias, batch["labels"], *options)
    count, width = batch["decoder_input_ids"].shape
    owners = batch["label_places"] // width
    sums, labels = (each.new_zeros(count).index_add_(0, owners, own) for own in (each, torch.ones_like(each)))
    batch[EXAMPLE_LOSSES] = sums / labels.clamp(min=1)
    return total


def _head_inputs(
    model: Any, states: Tensor, state_mask: Tensor | None, batch: Batch
) -> tuple[Tensor, Tensor, Tensor | None]:
    """The decoder's state at each label, and the output layer's weight and bias."""
    mask = {} if state_mask is None else {"encoder_attention_mask": state_mask}
    # Padding is on the right, where causal attention hides it without a mask.
    hidden = model.get_decoder()(
        input_ids=batch["decoder_input_ids"], encoder_hidden_states=states, use_cache=False, **mask
    ).last_hidden_state
    hidden = hidden.flatten(0, 1).index_select(0, batch["label_places"])
    config = model.config
    if getattr(config, "scale_decoder_outputs", config.model_type == "t5" and config.tie_word_embeddings):
        hidden = hidden * config.d_model**-0.5
    head = model.get_output_embeddings()
    bias = model.final_logits_bias[0] if hasattr(model, "final_logits_bias") else head.bias
    return hidden, head.weight, bias


def smoothed_loss(
    hidden: Tensor, weight: Tensor, bias: Tensor | None, labels: Tensor, smoothing: float, temperature: float
) -> Tensor:
    """`cross_entropy(linear(hidden, weight, bias) / temperature, labels)`, smoothed and summed, in fp32."""
    return _losses(hidden, weight, bias, labels, smoothing, temperature)[0]


def _losses(
    hidden: Tensor, weight: Tensor, bias: Tensor | None, labels: Tensor, smoothing: float, temperature: float
) -> tuple[Tensor, Tensor]:
    """The sum, and each label's loss, which has no gradient."""
    if temperature != 1:
        hidden, bias = hidden / temperature, None if bias is None else bias / temperature
    return _ChunkedLoss.apply(hidden, weight, bias, labels, smoothing, torch.is_grad_enabled())


def chunk_rows(vocabulary: int, on_gpu: bool) -> int:
    return max(_FEWEST_CHUNK_ROWS, (_GPU_CHUNK_LOGITS if on_gpu else _CPU_CHUNK_LOGITS) // vocabulary)


def _logits_to_errors(logits: Tensor, truth: Tensor, smoothing: float) -> Tensor:
    """Overwrite the logits with their gradient, and return each row's loss."""
    greatest = logits.amax(1, keepdim=True)
    losses = (1 - smoothing) * (greatest - logits.gather(1, truth))
    if smoothing:
        losses += smoothing * (greatest - logits.mean(1, keepdim=True))
    # On a CPU, exp2 is twice as fast as exp.
    odds = torch.add(greatest * -_LOG2_E, logits, alpha=_LOG2_E, out=logits).exp2_()
    total = odds.sum(1, keepdim=True)
    errors = torch.addcmul(total.new_full((), -smoothing / odds.shape[1]), odds, 1 / total, out=odds)
    errors.scatter_(1, truth, errors.gather(1, truth) - (1 - smoothing))
    return (losses + total.log())[:, 0]


class _ChunkedLoss(torch.autograd.Function):
    """Works out each chunk's gradients while its logits are at hand; `backward` only has to scale them."""

    @staticmethod
    def forward(
        ctx: Any,
        hidden: Tensor,
        weight: Tensor,
        bias: Tensor | None,
        labels: Tensor,
        smoothing: float,
        learning: bool,
    ) -> tuple[Tensor, Tensor]:
        to_hidden, to_weight, to_bias = (
            torch.zeros_like(tensor) if tensor is not None and learning and wanted else None
            for tensor, wanted in zip((hidden, weight, bias), ctx.needs_input_grad, strict=False)
        )
        device = hidden.device.type
        dtype = torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else weight.dtype
        hidden, weight = hidden.to(dtype), weight.to(dtype)
        most_rows = chunk_rows(len(weight), device != "cpu")
        chunks = math.ceil(len(hidden) / most_rows)
        step = math.ceil(len(hidden) / chunks) if chunks else 1
        each = hidden.new_empty(len(hidden), dtype=torch.float32)
        # One block of one size, since large blocks of many sizes leave holes in the heap.
        logits = hidden.new_empty(min(most_rows, len(hidden)), len(weight))
        for start in range(0, len(hidden), step):
            rows, truth = hidden[start : start + step], labels[start : start + step, None]
            errors = torch.mm(rows, weight.T, out=logits[: len(rows)]).float()
            if bias is not None:
                errors += bias
            each[start : start + step] = _logits_to_errors(errors, truth, smoothing)
            if to_bias is not None:
                to_bias += errors.sum(0)
            if dtype == torch.float16:  # Most of a large vocabulary's errors would round to zero.
                errors, rows = errors.mul_(_FP16_SCALE), rows / _FP16_SCALE
            errors = errors.to(dtype)
            if to_hidden is not None:
                to_hidden[start : start + step] = errors @ weight
            if to_weight is not None and to_weight.dtype == dtype:
                to_weight.addmm_(errors.T, rows)
            elif to_weight is not None:
                to_weight += errors.T @ rows
        if to_hidden is not None and dtype == torch.float16:
            to_hidden /= _FP16_SCALE
        ctx.save_for_backward(to_hidden, to_weight, to_bias)
        ctx.mark_non_differentiable(each)
        return each.sum(), each

    @staticmethod
    def backward(ctx: Any, scale: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
        return (*(None if part is None else part.mul_(scale) for part in ctx.saved_tensors), None, None, None)
