import pytest
import torch
from transformers import GenerationConfig, GenerationMixin

from surefit.decoding.beam import generation_options, search
from surefit.decoding.steps import steps_of
from surefit.tasks.seq2seq_settings import DecodeSettings
from tests.models.seq2seq.tiny import KINDS, tiny_model


def steps_for(model, states, mask):
    """Speech2Text's mask is of frames, which each convolution halves."""
    stride = 2 ** getattr(model.config, "num_conv_layers", 0)
    return steps_of(model, states, None if mask is None else mask[:, ::stride])


def run(model, inputs, rows, decode, forced=None):
    states = model.get_encoder()(**inputs).last_hidden_state[rows]
    mask = inputs["attention_mask"][rows] if "attention_mask" in inputs else None
    prompts, limits = torch.tensor([[10], [11]])[rows], [(9, 4)[row] for row in rows]
    forced = None if forced is None else forced[rows]
    return search(steps_for(model, states, mask), prompts, limits, decode, end=2, forced=forced)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("beam", [1, 3])
def test_an_output_does_not_depend_on_its_batch_mates(kind, beam):
    model, inputs, _ = tiny_model(kind)
    decode, forced = DecodeSettings(beam=beam).search(), torch.tensor([12, 13])
    together = run(model, inputs, [0, 1], decode, forced)
    assert together == run(model, inputs, [0], decode, forced) + run(model, inputs, [1], decode, forced)
    assert len(together[1][0].tokens) <= 2


@pytest.mark.parametrize("kind", [*KINDS, "bart"])
@pytest.mark.parametrize(("beam", "penalty", "ngram"), [(1, 1, 0), (3, 1, 0), (4, 0.3, 2)])
def test_it_finds_what_generate_finds(kind, beam, penalty, ngram):
    model, inputs, _ = tiny_model(kind)
    model.resize_token_embeddings(1500, mean_resizing=False)
    is_end, noise = torch.arange(1500) == 2, torch.randn(1500)
    decode = DecodeSettings(beam=beam, length_penalty=penalty, no_repeat_ngram=ngram, nbest=beam).search()
    options = {"suppress_tokens": [1, 7], "begin_suppress_tokens": [2]}
    config = GenerationConfig(
        **generation_options(decode), **options, num_return_sequences=beam, max_new_tokens=5, eos_token_id=2,
        pad_token_id=2, decoder_start_token_id=0, forced_eos_token_id=2,
    )  # fmt: skip
    states, prompts = (
        model.get_encoder()(**inputs).last_hidden_state,
        torch.tensor([[0, 10, 11], [0, 12, 13]]),
    )
    model.generation_config, lengths = config, set()
    for eagerness in (0, 2, 4, 7, 50):
        with model.get_output_embeddings().register_forward_hook(
            lambda _, __, logits, more=eagerness: logits + noise + more * is_end
        ):
            found = search(
                steps_for(model, states, inputs.get("attention_mask")),
                prompts,
                [5, 5],
                decode,
                end=2,
                **options,
            )
            rows = GenerationMixin.generate(
                model, generation_config=config, decoder_input_ids=prompts, **inputs
            )
        expected = [row[: row.index(2)] for row in rows[:, 3:].tolist()]
        assert [each.tokens for own in found for each in own] == expected
        lengths |= set(map(len, expected))
    assert len(lengths) > 1


def test_inputs_searched_in_groups_get_the_outputs_that_they_get_alone():
    model, inputs, _ = tiny_model("mbart")
    model.resize_token_embeddings(270_000, mean_resizing=False)
    decode, forced, passes = DecodeSettings(beam=4).search(), torch.tensor([12, 13]), []
    alone = [run(model, inputs, [row], decode, forced)[0] for row in (0, 1)]
    model.lm_head.register_forward_hook(lambda _, __, logits: passes.append(logits.shape[:2].numel()))
    rows = [0, 1, 1] * 14
    assert run(model, inputs, rows, decode, forced) == [alone[row] for row in rows]
    assert max(passes) <= 128 and alone[0] != alone[1]


def test_nbest_lists_distinct_outputs_with_their_scores():
    model, inputs, _ = tiny_model("mbart")
    model.final_logits_bias[0, 2] += 4
    outputs = run(model, inputs, [0, 1], DecodeSettings(beam=2, nbest=5, length_penalty=0.5).search())[0]
    assert len({tuple(output.tokens) for output in outputs}) == 5
    assert [output.score for output in outputs] == sorted((output.score for output in outputs), reverse=True)
    ended = next(output for output in outputs if len(output.tokens) < 8)
    tokens = torch.tensor([[10, *ended.tokens, 2]])
    log_probs = model(inputs["input_ids"][:1], decoder_input_ids=tokens[:, :-1]).logits[0].log_softmax(1)
    total = log_probs.gather(1, tokens[0, 1:, None]).sum().item()
    assert ended.score == pytest.approx(total / (len(ended.tokens) + 1) ** 0.5, abs=1e-4)
    assert ended.chances == pytest.approx(
        log_probs.gather(1, tokens[0, 1:-1, None]).exp()[:, 0].tolist(), abs=1e-4
    )


def test_the_models_own_generation_config_is_neither_used_nor_changed():
    model, inputs, _ = tiny_model("mbart")
    before = run(model, inputs, [0, 1], DecodeSettings().search())
    model.generation_config.forced_bos_token_id = 19
    assert run(model, inputs, [0, 1], DecodeSettings().search()) == before
    assert model.generation_config.forced_bos_token_id == 19


def test_only_the_rows_that_ask_for_it_are_cut_off_in_a_loop():
    model, inputs, _ = tiny_model("t5")
    model.lm_head.register_forward_hook(
        lambda _, __, logits: logits + 99 * (torch.arange(logits.shape[-1]) == 7)
    )
    steps = steps_for(model, model.get_encoder()(**inputs).last_hidden_state, inputs["attention_mask"])
    decode = DecodeSettings(beam=1).search()
    found = search(steps, torch.tensor([[0], [0]]), [90, 90], decode, end=2, ends_loops=[True, False])
    assert [(len(best.tokens), best.truncated) for [best] in found] == [(64, True), (89, True)]
