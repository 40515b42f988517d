"""Each family's layout, and that what is saved behaves alike in surefit and in plain transformers."""

import re
import unicodedata
from contextlib import nullcontext
from pathlib import Path

import pytest
import torch
import transformers

from surefit.core.problems import SurefitError
from surefit.engine.device import Hardware
from tests.models.text.stand_ins import TEXT, as_devanagari
from tests.support import predictor_of
from tests.tasks.text.driving import built, example, make, opened, pieces, predicted, problems

pytestmark = pytest.mark.filterwarnings("ignore:Recommended")

# For English to Hindi: the encoder's input, the whole of the decoder's sequence, and the mask.
LAYOUTS = {
    "tiny": ("x </s> <2en>", "<2hi> x </s>", "<mask>"),
    "indicbart": ("x </s> <2en>", "<2hi> x </s>", "[MASK]"),
    "indicbart_ss": ("x </s> <2en>", "<2hi> x </s>", "[MASK]"),
    "mbart25": ("x </s> en_XX", "hi_IN x </s>", "<mask>"),
    "mbart50": ("en_XX x </s>", "</s> hi_IN x </s>", "<mask>"),
    "nllb": ("eng_Latn x </s>", "</s> hin_Deva x </s>", "<mask>"),
    "m2m100": ("__en__ x </s>", "</s> __hi__ x </s>", "<mask>"),
    "marian": ("x </s>", "<pad> x </s>", "<mask>"),
    "marian_multilingual": (">>hin<< x </s>", "<pad> x </s>", "<mask>"),
    "bart": ("<s> x </s>", "</s> <s> x </s>", "<mask>"),
    "t5": ("x </s>", "<pad> x </s>", "<extra_id_0>"),
    "mt5": ("x </s>", "<pad> x </s>", "▁<extra_id_0>"),
}
PLAIN_PREFIXES = {"t5": "translate English to Hindi: ", "marian_multilingual": ">>hin<< "}


def outline(task, tokens):
    names = [
        name if token in task.text.processor.special else "x"
        for token, name in zip(tokens, pieces(task, tokens), strict=True)
    ]
    return " ".join(name for at, name in enumerate(names) if name != "x" or names[at - 1 : at] != ["x"])


def nfkc(text):
    return unicodedata.normalize("NFKC", text)


@pytest.mark.parametrize("family", LAYOUTS)
def test_translation_has_the_familys_layout_and_plain_transformers_agrees(family, stand_in, prefix, tmp_path):
    settings = {"decode.max_tokens": 9}
    task, corpus = built("translate", stand_in(family), "en-hi", prefix, settings)
    first = example(task, corpus, 0)
    assert (outline(task, first.source), outline(task, first.target)) == LAYOUTS[family][:2]
    assert task.text.processor.decode(first.target, task.directions[0].target) == TEXT["hi"][0]
    assert problems(task) == []

    task.save(tmp_path)
    ours = predicted(task, *TEXT["en"])
    assert any(ours)
    assert predicted(opened("translate", tmp_path, "en-hi", settings), *TEXT["en"]) == ours

    tokenizer = transformers.AutoTokenizer.from_pretrained(tmp_path)
    network = transformers.AutoModelForSeq2SeqLM.from_pretrained(tmp_path)
    inputs = tokenizer(
        [PLAIN_PREFIXES.get(family, "") + line for line in TEXT["en"]], padding=True, return_tensors="pt"
    )
    assert inputs.input_ids[0][inputs.attention_mask[0] == 1].tolist() == first.source
    texts = tokenizer.batch_decode(network.generate(**inputs), skip_special_tokens=True)
    # mT5's masks are not marked as special, so its tokenizer leaves them in.
    assert [re.sub(r" ?<extra_id_\d+>", "", text).split() for text in texts] == [
        text.split() for text in ours
    ]
    assert (
        tokenizer.decode(tokenizer(text_target=TEXT["hi"][0]).input_ids, skip_special_tokens=True)
        == TEXT["hi"][0]
    )


@pytest.mark.parametrize("family", LAYOUTS)
def test_denoising_uses_the_familys_mask(family, stand_in, prefix, tmp_path):
    language = "en" if "marian" in family else "hi"
    settings = {"model.add_langs": "en"} if family == "marian_multilingual" else {}
    task, corpus = built("denoise", stand_in(family), language, prefix, settings)
    noised = example(task, corpus, 2)
    assert LAYOUTS[family][2] in pieces(task, noised.source)
    if "t5" in family:
        restored = predictor_of(task)._restored(noised.source, noised.target, task.directions[0])
        assert restored == TEXT[language][2]
    else:
        assert task.text.processor.decode(noised.target, task.directions[0].target) == TEXT[language][2]
    batch = task.collate([noised, example(task, corpus, 0)])
    task.save(tmp_path)
    again = make("denoise", tmp_path, language)
    again.load_model(tmp_path)
    again.model.eval()
    assert again.text.processor.masks == task.text.processor.masks
    assert again.loss(batch) == task.loss(batch)


@pytest.mark.parametrize("family", [name for name in LAYOUTS if name != "tiny"])
def test_a_new_language_gets_its_characters_and_changes_nothing_else(family, stand_in, prefix, tmp_path):
    def true_log_odds(task, corpus):
        """Against the end token, so that the new rows' share of the probability cancels."""
        batch = task.collate([example(task, corpus, 0)])
        logits = task.model(batch["tokens"], decoder_input_ids=batch["decoder_input_ids"]).logits[0]
        return logits.gather(1, batch["labels"][:, None])[:, 0] - logits[:, task.text.processor.end]

    before = true_log_odds(*built("translate", stand_in(family), "en-hi", prefix))
    task, corpus = built("translate", stand_in(family), "en-sat", prefix, {"model.add_langs": "sat"})
    task.save(tmp_path)
    again, same = built("translate", tmp_path, "en-sat", prefix)
    assert example(again, same, 1) == example(task, corpus, 1)
    assert (
        again.text.processor.decode(example(again, same, 1).target, again.directions[0].target)
        == TEXT["sat"][1]
    )
    assert problems(again) == []
    torch.testing.assert_close(true_log_odds(*built("translate", tmp_path, "en-hi", prefix)), before)


@pytest.mark.parametrize("family", ["tiny", "indicbart", "mbart50", "nllb", "m2m100"])
def test_every_spelling_of_a_language_gives_the_same_tokens(family, stand_in, prefix):
    spellings = ["hi,bn", "<2hi>,<2bn>", "hi_IN,bn_IN", "hin_Deva,ben_Beng", "__hi__,BN"]
    tasks = [built("denoise", stand_in(family), langs, prefix) for langs in spellings]
    first, *others = ([example(task, corpus, at) for at in range(6)] for task, corpus in tasks)
    assert all(other == first for other in others)
    assert len({task.text.processor.fingerprint for task, _ in tasks}) == 1


@pytest.mark.parametrize("langs", ["hi,sat", "hi,zz"])
def test_an_unknown_language_is_refused_with_the_valid_ones(langs, stand_in, prefix):
    with pytest.raises(SurefitError) as refusal:
        built("denoise", stand_in("indicbart"), langs, prefix)
    problem = refusal.value.problems[0]
    assert problem.id == "language-tag-wrong"
    assert "as, bn, en, gu, hi, kn, ml, mr, or, pa, ta, te" in problem.fix
    assert f"model.add_langs={langs[3:]}" in problem.fix


def test_indicbart_sees_devanagari_whether_or_not_the_user_converted_it(stand_in, prefix, tmp_path):
    task, corpus = built("translate", stand_in("indicbart"), "bn-kn", prefix)
    for language in ("bn", "kn"):
        (tmp_path / f"train.{language}").write_text(
            as_devanagari("\n".join(TEXT[language])), encoding="utf-8"
        )
    other, converted = built("translate", stand_in("indicbart"), "bn-kn", tmp_path / "train")
    examples = [example(task, corpus, at) for at in range(3)]
    assert examples == [example(other, converted, at) for at in range(3)]
    assert "ल" in "".join(pieces(task, examples[1].target))
    assert problems(task) == problems(other) == []
    perfect = [each.target for each in examples]
    for scores in (task.score(corpus, range(3), perfect), other.score(converted, range(3), perfect)):
        assert scores.metrics["chrf"] == 100
        assert [sample["output"] for sample in scores.samples] == [nfkc(line) for line in TEXT["kn"]]


def test_a_model_with_pieces_in_each_script_sees_them_unchanged(stand_in, prefix):
    task, corpus = built("denoise", stand_in("indicbart_ss"), "kn", prefix)
    assert "ಲ" in "".join(pieces(task, example(task, corpus, 1).target))


@pytest.mark.parametrize("family", ["tiny", "indicbart", "mbart25", "m2m100", "bart"])
def test_special_tokens_in_a_line_are_only_text(family, stand_in, prefix):
    task, _ = built("translate", stand_in(family), "en-hi", prefix)
    [tokens] = task.text.processor.encode(
        ["The </s> <pad> <2hi> hi_IN __hi__ [MASK] <mask> well"], task.directions[0].source
    )
    assert task.text.processor.special.isdisjoint(tokens)


def test_a_model_without_tags_is_steered_by_a_prefix_that_it_keeps(stand_in, prefix, tmp_path):
    task, corpus = built("translate", stand_in("bart"), "en-hi,en-kn", prefix)
    source = example(task, corpus, 3).source
    assert (
        task.text.processor.decode(source, task.directions[0].source)
        == "translate en to kn: The well is dry."
    )
    task.save(tmp_path)
    again = opened("translate", tmp_path, "en-kn")
    assert again.translator(again.languages.directions[0]).tokens(TEXT["en"][:1]) == [source[1:-1]]
    with pytest.raises(SurefitError, match=r"(?s)no direction en-bn.*en-hi, en-kn"):
        opened("translate", tmp_path, "en-bn")


def test_marian_is_not_run_backwards(stand_in):
    with pytest.raises(SurefitError, match="translates en-hi, not hi-en"):
        opened("translate", Path(stand_in("marian")), "hi-en")


def test_marian_is_not_run_backwards_after_training_without_languages(stand_in, prefix, tmp_path):
    built("translate", stand_in("marian"), [], [Path(f"{prefix}.{code}") for code in ("en", "hi")])[0].save(
        tmp_path
    )
    with pytest.raises(SurefitError, match="translates en-hi, not hi-en"):
        opened("translate", tmp_path, "hi-en")


@pytest.mark.parametrize(("family", "tag"), [("nllb", "formal_Latn"), ("mbart50", "formal_XX")])
def test_a_label_is_added_like_a_language(family, tag, stand_in, prefix, tmp_path):
    files = [Path(f"{prefix}.{code}") for code in ("en", "hi")]
    task, corpus = built("translate", stand_in(family), "en-formal", files, {"model.add_langs": "formal"})
    assert outline(task, example(task, corpus, 0).target) == f"</s> {tag} x </s>"
    task.save(tmp_path)
    again, same = built("translate", tmp_path, "en-formal", files)
    assert example(again, same, 0) == example(task, corpus, 0)
    with pytest.raises(SurefitError, match="letters only"):
        built("translate", stand_in(family), "en-style2", files, {"model.add_langs": "style2"})


def test_a_model_without_its_tokenizer_is_refused(stand_in, tmp_path):
    for name in ("config.json", "model.safetensors"):
        (tmp_path / name).write_bytes(Path(stand_in("mbart25"), name).read_bytes())
    with pytest.raises(SurefitError, match="tokenizer"):
        opened("translate", tmp_path, "en-hi")


@pytest.mark.parametrize("family", ["t5", "marian", "mbart50"])
def test_one_rare_character_that_the_tokenizer_loses_is_named_with_its_line(family, stand_in, tmp_path):
    for language in ("en", "hi"):
        lines = TEXT[language] * 60
        lines[100] += " \u0416" * (language == "hi")
        (tmp_path / f"train.{language}").write_text("\n".join(lines) + "\n", encoding="utf-8")
    task, _ = built("translate", stand_in(family), "en-hi", tmp_path / "train")
    [problem] = [problem for problem in problems(task) if problem["id"] == "text-unknown-tokens"]
    assert problem["where"].endswith("train.hi:101") and "loses \u0416:" in problem["cause"]


@pytest.mark.parametrize(("family", "precision"), [("t5", "fp32"), ("mt5", "fp32"), ("bart", "fp16")])
def test_models_that_outgrow_fp16_are_not_run_in_it(family, precision, stand_in, prefix):
    task, _ = built("translate", stand_in(family), "en-hi", prefix)
    hardware = Hardware(torch.device("cpu"), "fp16", "this GPU has no bf16")
    assert hardware.suited_to(task.model, "auto").precision == precision
    with pytest.raises(SurefitError, match="outgrow fp16") if precision == "fp32" else nullcontext():
        hardware.suited_to(task.model, "fp16")


def test_byt5_takes_its_own_length_and_is_not_denoised(prefix, tmp_path):
    config = transformers.T5Config(
        vocab_size=384, d_model=8, d_ff=8, d_kv=4, num_layers=1, num_heads=1, decoder_start_token_id=0
    )
    for part in (transformers.T5ForConditionalGeneration(config), transformers.ByT5Tokenizer()):
        part.save_pretrained(tmp_path)
    assert built("translate", tmp_path, "en-hi", prefix)[0].text.longest == 1024
    with pytest.raises(SurefitError, match="last bytes as masks"):
        built("denoise", tmp_path, "en", prefix)
