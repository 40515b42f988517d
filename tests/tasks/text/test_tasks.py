import io
import json
import sys

import numpy as np
import pytest
import torch

from surefit.core.problems import SurefitError
from surefit.kernels.mode import QuickKernels
from surefit.metrics.rouge import rouge_scores
from surefit.predictor import Request
from tests.models.text.stand_ins import TEXT
from tests.support import predictor_of
from tests.tasks.text.driving import built, example, opened, pieces, predicted, problems


def write(folder, **files):
    for language, lines in files.items():
        (folder / f"train.{language}").write_text("\n".join(lines), encoding="utf-8")
    return folder / "train"


@pytest.mark.parametrize(("temperature", "share"), [(1, 1 / 33), (5, 1 / 3)])
def test_languages_are_drawn_by_temperature(tmp_path, temperature, share):
    source = write(tmp_path, hi=TEXT["hi"] * 32, kn=TEXT["kn"])
    task, corpus = built("denoise", "tiny", "hi,kn", source, {"data.sampling_temperature": temperature})
    repeats = task.repeats(corpus, corpus.usable())
    repeats = np.ones(99) if repeats is None else repeats
    assert repeats.sum() == pytest.approx(99)
    assert repeats[96:].sum() / 99 == pytest.approx(share)


def test_a_file_in_the_wrong_script_is_named(tmp_path):
    task, _ = built("denoise", "tiny", "hi,bn", write(tmp_path, hi=TEXT["kn"], bn=TEXT["bn"]))
    [problem] = problems(task)
    assert (problem["id"], problem["where"][-8:]) == ("text-wrong-script", "train.hi")
    assert problem["cause"].endswith("most are Kannada")


def test_unknown_tokens_are_warned_of_and_too_many_refused(stand_in, tmp_path, prefix):
    task, _ = built("denoise", stand_in("t5"), "en", write(tmp_path, en=[*TEXT["en"], "The Ж is dry."]))
    [problem] = problems(task)
    assert (problem["id"], problem["cause"][-1]) == ("text-unknown-tokens", "Ж")
    with pytest.raises(SurefitError, match=r"model\.add_langs=sat"):
        built("denoise", stand_in("t5"), "sat", prefix)


def test_a_tokenizer_that_loses_text_is_named(prefix, tmp_path):
    built("denoise", "tiny", "en", prefix)[0].save(tmp_path)
    content = json.loads((tmp_path / "tokenizer.json").read_text(encoding="utf-8"))
    (tmp_path / "tokenizer.json").write_text(
        json.dumps(content | {"normalizer": {"type": "Lowercase"}}), encoding="utf-8"
    )
    task, _ = built("denoise", tmp_path, "en", prefix)
    assert [problem["id"] for problem in problems(task)] == ["tokenizer-changes-text"]


def test_a_pair_that_is_too_long_is_skipped_or_cut(tmp_path):
    source = write(tmp_path, en=["a", "a " * 30, "a"], de=["b", "b", "b " * 30])
    _, corpus = built("translate", "tiny", "en-de", source, {"data.max_tokens": 16})
    faults = [(fault.id, fault.where[-10:]) for fault in corpus.faults.values()]
    assert faults == [("source-too-long", "train.en:2"), ("target-too-long", "train.de:3")]
    task, corpus = built("translate", "tiny", "en-de", source, {"data.max_tokens": 16, "data.truncate": True})
    assert (corpus.faults, corpus.sizes.tolist()) == ({}, [3, 16, 16])
    assert pieces(task, example(task, corpus, 1).source) == [*["▁a"] * 14, "</s>", "<2en>"]


def test_a_long_document_is_seen_a_stretch_at_a_time_with_its_sentences_shuffled(tmp_path):
    source = write(tmp_path, en=[" ".join(TEXT["en"])] * 2)
    settings = {"data.max_tokens": 14, "data.mask_ratio": 0, "data.shuffle_sentences": True}
    task, corpus = built("denoise", "tiny", "en", source, settings)
    examples = [example(task, corpus, 0, seed) for seed in range(12)]
    targets = {task.text.processor.decode(each.target, task.directions[0].target) for each in examples}
    assert len(targets) > 1
    assert all(target in " ".join(TEXT["en"]) for target in targets)
    assert all(sorted(each.source) == sorted(each.target) and len(each.target) == 14 for each in examples)
    assert any(each.source[:-2] != each.target[1:-1] for each in examples)


def test_each_language_has_its_own_loss(prefix):
    task, corpus = built("denoise", "tiny", "hi,kn", prefix)
    examples = [example(task, corpus, at) for at in range(6)]
    _, outputs = task.evaluate(task.collate(examples))
    kannada = task.loss(task.collate(examples[3:]))["text"] / sum(
        task.counts(each)["text"] for each in examples[3:]
    )
    assert task.score(corpus, range(6), outputs).metrics["loss/kn"] == pytest.approx(kannada.item())


def test_each_direction_has_its_own_scores_and_signature(prefix):
    task, corpus = built("translate", "tiny", "en-hi,hi-en", prefix)
    scores = task.score(corpus, range(6), [example(task, corpus, at).target for at in range(3)] + [[]] * 3)
    expected = {
        "bleu": 50,
        "chrf": 50,
        "bleu/en-hi": 100,
        "chrf/en-hi": 100,
        "bleu/hi-en": 0,
        "chrf/hi-en": 0,
    }
    assert scores.metrics == pytest.approx(expected)
    assert "tok:13a" in scores.details["signatures"]["bleu/hi-en"]


def test_summaries_get_t5s_prefix_and_rouge(stand_in, tmp_path):
    (tmp_path / "a.csv").write_text("summary,article\nThe well.,The well is dry.\n", encoding="utf-8")
    task, corpus = built("translate", stand_in("t5"), "en-en", tmp_path / "a.csv")
    first = example(task, corpus, 0)
    assert (
        task.text.processor.decode(first.source, task.directions[0].source) == "summarize: The well is dry."
    )
    assert task.score(corpus, [0], [first.target]).metrics[next(iter(task.metrics))] == 100
    assert next(iter(task.metrics)) == "rouge_l"


def test_rouge_counts_words_in_any_script():
    scores = rouge_scores(["मेरा घर बहुत दूर है।"], ["घर मेरा बहुत दूर"])
    assert scores == pytest.approx({"rouge1": 800 / 9, "rouge2": 200 / 7, "rouge_l": 600 / 9})


def test_predict_gives_one_result_for_each_line_in_order(prefix, tmp_path, monkeypatch):
    built_task, _ = built(
        "translate", "tiny", "en-hi", prefix, {"decode.max_tokens": 5, "data.max_tokens": 40}
    )
    lines = [TEXT["en"][0], "", "dry " * 50, "A\u2028cup"]
    (tmp_path / "in.txt").write_bytes("\r\n".join(lines).encode("utf-16"))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO("\n".join(lines).encode()), "cp1252"))
    task = predictor_of(built_task)
    results = list(task.predict(Request([str(tmp_path / "in.txt"), "missing.txt", "-"], lines)))
    assert results.pop(4) == {"input": "missing.txt", "error": "there is no such file"}
    assert results == [next(task.predict(Request(texts=[line]))) for line in lines] * 3
    assert [result["input"] for result in results[:4]] == lines
    assert results[1]["text"] == ""
    assert not any(problem["id"] == "source-too-long" for problem in problems(built_task)), (
        "it is cut into parts"
    )
    assert "standard input:3" in [problem["where"] for problem in problems(built_task)]


def test_nbest_is_listed_and_several_directions_need_a_choice(prefix, tmp_path):
    task, _ = built("translate", "tiny", "en-hi,en-kn", prefix)
    with pytest.raises(SurefitError, match="--langs en-hi"):
        predicted(task, "The well.")
    task.save(tmp_path)
    task = opened("translate", tmp_path, "kn-en", {"decode.nbest": 3, "decode.max_tokens": 4})
    assert problems(task)[0]["cause"] == "the model never learnt kn-en"
    [result] = task.predict(Request(texts=["The well."]))
    assert [len(result["nbest"]), result["nbest"][0]["text"]] == [3, result["text"]]


def test_a_mask_may_be_written_in_any_models_way(stand_in, prefix):
    task, _ = built("denoise", stand_in("indicbart"), "en", prefix)
    tokens_of = predictor_of(task)._masked_tokens
    one, other = (tokens_of(f"The {mask} dry.", task.directions[0]) for mask in ("<mask>", "[MASK]"))
    assert one == other
    assert pieces(task, one).count("[MASK]") == 1


@pytest.mark.parametrize("family", ["tiny", "t5"])
def test_dropout_is_scaled_for_this_run_only(family, stand_in, prefix, tmp_path):
    def varies(task, corpus):
        batch = task.collate([example(task, corpus, 0)])
        task.model.train()
        return task.loss(batch) != task.loss(batch)

    task, corpus = built("translate", stand_in(family), "en-hi", prefix, {"model.dropout_scale": 0})
    assert not varies(task, corpus)
    task.save(tmp_path)
    assert varies(*built("translate", tmp_path, "en-hi", prefix))


@pytest.mark.parametrize("family", ["indicbart", "bart"])
def test_gradient_checkpointing_gives_the_same_gradients(family, stand_in, prefix):
    gradients = []
    for recompute in (False, True):
        settings = {"model.gradient_checkpointing": recompute}
        task, corpus = built("translate", stand_in(family), "en-hi", prefix, settings)
        if recompute:
            task.enable_gradient_checkpointing()
        assert task.model.is_gradient_checkpointing == recompute
        task.model.train()
        torch.manual_seed(0)
        with QuickKernels():
            loss = task.loss(task.collate([example(task, corpus, 0)]))["text"]
        gradients.append(torch.autograd.grad(loss, list(task.model.parameters())))
    torch.testing.assert_close(*gradients)


@pytest.mark.parametrize("family", [None, "indicbart", "mbart50"])
def test_leaving_out_the_padding_changes_neither_loss_nor_gradients(family, stand_in, prefix):
    task, corpus = built("translate", stand_in(family) if family else "tiny", "en-hi", prefix)
    task.model.eval()
    batch, weights = task.collate([example(task, corpus, n) for n in range(3)]), list(task.model.parameters())
    assert not batch["mask"].all() and len(batch["labels"]) < batch["decoder_input_ids"].numel()
    inputs = {"input_ids": batch["tokens"], "attention_mask": batch["mask"]}
    logits = task.model(**inputs, decoder_input_ids=batch["decoder_input_ids"]).logits.flatten(0, 1)
    plain = torch.nn.functional.cross_entropy(
        logits[batch["label_places"]], batch["labels"], reduction="sum", label_smoothing=0.1
    )
    results = [(loss, torch.autograd.grad(loss, weights)) for loss in (task.loss(batch)["text"], plain)]
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)


def test_languages_in_different_scripts_are_told_apart(prefix, tmp_path):
    task, _ = built("translate", "tiny", "hi-en,kn-bn", prefix, {"decode.max_tokens": 6})
    task.save(tmp_path)
    lines = {"kn-bn": TEXT["kn"][0], "hi-en": TEXT["hi"][0]}
    alone = [
        predicted(opened("translate", tmp_path, langs, {"decode.max_tokens": 6}), line)[0]
        for langs, line in lines.items()
    ]
    assert predicted(task, *lines.values()) == alone
