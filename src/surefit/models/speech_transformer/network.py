"""The speech transformer: transformers' Speech2Text, in NeurST's sizes and with a CTC head beside it."""

from collections.abc import Sequence
from typing import Any

import torch
import transformers

from surefit.kernels.upload import upload
from surefit.models.ctc_loss import ctc_losses
from surefit.models.speech_transformer.sizes import Size

BLANK = 0
"""CTC's blank is `<s>`, which Speech2Text never uses."""


def new_config(size: Size) -> Any:
    sides = {"attention_heads": size.heads, "ffn_dim": size.ffn}
    return transformers.Speech2TextConfig(
        d_model=size.width,
        encoder_layers=size.encoder_layers,
        decoder_layers=size.decoder_layers,
        num_conv_layers=len(size.kernels),
        conv_kernel_sizes=list(size.kernels),
        conv_channels=size.channels,
        scale_embedding=size.scale_embedding,
        dropout=0.1,
        attention_dropout=size.inner_dropout,
        activation_dropout=size.inner_dropout,
        **{f"{side}_{name}": value for side in ("encoder", "decoder") for name, value in sides.items()},
    )


@torch.no_grad()
def new_network(config: Any) -> Any:
    """transformers starts every weight near zero, and a short run would be spent growing them."""
    model = transformers.Speech2TextForConditionalGeneration(config)
    for module in model.model.modules():
        if isinstance(module, torch.nn.Linear):
            torch.nn.init.xavier_uniform_(module.weight, gain=0.7)
        elif isinstance(module, torch.nn.Conv1d):
            # Either way the speech reaches the first layer about as strong as the positions added to it.
            gain = 0.8 if config.scale_embedding else 1.8
            module.weight.normal_(std=gain * module.weight[0].numel() ** -0.5)
    model.get_input_embeddings().weight.normal_(std=config.d_model**-0.5)
    return model


def state_count(config: Any, frames: int) -> int:
    return -(-frames // 2**config.num_conv_layers)


def head_loss(
    model: Any, states: torch.Tensor, frames: Sequence[int], labels: Sequence[list[int]]
) -> torch.Tensor:
    """Summed over the clips that have labels. `frames` are the clips' lengths before the convolutions."""
    rows = [row for row, own in enumerate(labels) if own]
    logits = model.ctc_head(states[upload(torch.tensor(rows, dtype=torch.int64), states.device)]).transpose(
        0, 1
    )
    lengths = [state_count(model.config, frames[row]) for row in rows]
    return (
        ctc_losses(logits, lengths, [labels[row] for row in rows], BLANK).sum()
        if rows
        else logits.float().sum()
    )
