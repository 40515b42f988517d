"""The memory of transformers' encoder-decoders: Whisper, the speech transformer and the text models."""

from collections.abc import Callable
from typing import Any

from surefit.decoding.beam import beams_on_a_cpu
from surefit.models.footprint import Footprint, Pass, Stack
from surefit.models.lora import adaptable
from surefit.models.pretrained import blocks_of
from surefit.models.seq2seq.loss import chunk_rows

Positions = Callable[[float], float]
"""From an example's size."""


def seq2seq_footprint(
    network: Any, sources: Positions, targets: Positions, beam: int, scored_sources: Positions | None = None
) -> Footprint:
    """`scored_sources` are the encoder's positions in evaluation, if they differ."""
    config = network.config

    def stack(side: str, has_scores: bool) -> Stack:
        if "t5" in config.model_type:
            layers = config.num_layers if side == "encoder" else config.num_decoder_layers
            return Stack(
                layers, config.d_model, config.d_ff * (1 + config.is_gated_act), config.num_heads, False
            )
        layers, inner, heads = (
            getattr(config, f"{side}_{n}") for n in ("layers", "ffn_dim", "attention_heads")
        )
        return Stack(layers, config.d_model, inner, heads, not has_scores)

    def logits(run: Pass) -> float:
        rows = min(run.examples * targets(run.length), chunk_rows(config.vocab_size, run.on_gpu))
        return rows * config.vocab_size * (8 if run.half else 4)

    def training(run: Pass) -> float:
        has_scores = bool(getattr(config, "attention_dropout", 0)) and not run.on_gpu
        heard = sources(run.length)
        decoder = stack("decoder", has_scores).training(run, targets(run.length), heard)
        return stack("encoder", has_scores).training(run, heard) + decoder + logits(run)

    def evaluation(run: Pass) -> float:
        heard = (scored_sources or sources)(run.length)
        search = stack("decoder", False).search(run, 2 * targets(run.length), heard, beam)
        beams = (
            run.examples * beam if run.on_gpu else min(run.examples * beam, beams_on_a_cpu(config.vocab_size))
        )
        scores = (16 if run.on_gpu else 8) * beams * config.vocab_size
        return max(stack("encoder", False).encoding(run, heard), search + max(scores, logits(run)))

    return Footprint(training, evaluation, blocks_of(network), list(adaptable(network).values()), 0, True)
