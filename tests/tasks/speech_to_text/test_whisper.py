import numpy as np
import pytest
import torch
import transformers

import surefit
from surefit.core.problems import SurefitError
from surefit.media.audio import read_audio, write_wav
from surefit.models.whisper.network import sample_places
from surefit.models.whisper.prompt import PromptTokens
from tests.tasks.speech_to_text.corpora import RATE, say, write_split
from tests.tasks.speech_to_text.driving import built, examples, overfit, saved
from tests.tasks.speech_to_text.stand_ins import write_whisper


def prompt_of(task):
    return " ".join(
        name.strip("<|>") for name in task.seq2seq.tokenizer.convert_ids_to_tokens(task.seq2seq.prompt[1:-1])
    )


def gradients(model, loss):
    return torch.autograd.grad(loss, [weight for weight in model.parameters() if weight.requires_grad])


def test_loss_and_gradients_are_those_of_transformers(whisper, mustc):
    job = built("asr", whisper, mustc, loss__label_smoothing=0)
    task, expected = job.task, 0
    for row, example in enumerate(examples(job)):
        features = task.seq2seq.extractor(
            job.corpus.audio(row, RATE), sampling_rate=RATE, return_tensors="pt"
        )
        tokens = torch.tensor(example.target)
        logits = task.model(features.input_features, decoder_input_ids=tokens[None, :-1]).logits[0]
        expected += torch.nn.functional.cross_entropy(logits[3:], tokens[4:], reduction="sum")
    found = task.loss(task.collate(examples(job)))["text"]
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(
        *(gradients(task.model, loss) for loss in (found, expected)), atol=1e-3, rtol=1e-3
    )


@pytest.mark.parametrize(
    ("epochs", "strength"),
    [(2, 0), (3, 0.5), (None, 1), (5, 1)],
)
def test_a_short_run_has_less_masking_and_smoothing(whisper, mustc, epochs, strength):
    job = built("asr", whisper, mustc, model__dropout_scale=0)
    plain = built("asr", whisper, mustc, loss__label_smoothing=0.1 * strength)
    job.task.will_train_for(epochs or 10, 100)
    job.task.model.train()
    batch = job.task.collate(examples(job))
    torch.testing.assert_close(job.task.loss(batch), plain.task.loss(batch))
    whole = examples(job)[0].features
    heard = (examples(job, True, seed)[0].features for seed in range(20))
    masked = [not np.allclose(features, whole, atol=0.01) for features in heard]  # The cache rounds.
    assert np.mean(masked) == pytest.approx(strength, abs=0.25 if 0 < strength < 1 else 0)


def test_sampled_padding_stands_for_all_of_it(whisper, mustc):
    """Where positions cannot be told apart, any sample of the padding must give exactly the whole."""
    job = built("asr", whisper, mustc, data__whisper_padding=0.1)
    task, whole = job.task, examples(job, training=True)
    task.model.get_encoder().embed_positions.weight.zero_()
    batch = task.collate(whole)
    assert batch["positions"].shape[1] < 70
    sampled = task.loss(batch)["text"]
    torch.testing.assert_close(sampled, sum(task.loss(task.collate([example]))["text"] for example in whole))
    del batch["positions"], batch["weights"]
    torch.testing.assert_close(sampled, task.loss(batch)["text"])


def test_every_position_is_counted_once_on_average():
    rng, counted = np.random.default_rng(0), np.zeros(100)
    for _ in range(2000):
        places = sample_places(20, 100, 10, rng)
        counted[places.positions] += places.weights / 2000
    np.testing.assert_allclose(counted, 1, atol=0.25)


@pytest.mark.parametrize(
    ("task", "keys", "prompt"),
    [
        ("asr", {}, "en transcribe"),
        ("asr", {"data__langs": "deu"}, "de transcribe"),
        ("asr", {"data__langs": "Spanish"}, "es transcribe"),
        ("asr", {"data__langs": "qu", "model__language": "es"}, "es transcribe"),
        ("st", {}, "de transcribe"),
        ("st", {"data__langs": "es-en"}, "es translate"),
        ("st", {"data__langs": "en-zh-CN"}, "zh transcribe"),
        ("st", {"data__langs": "qu-es"}, "es transcribe"),
        ("st", {"data__langs": "qu-en", "model__language": "es"}, "es translate"),
    ],
)
def test_the_prompt_follows_the_languages_and_is_saved(whisper, mustc, tmp_path, task, keys, prompt):
    job = built(task, whisper, mustc, **keys)
    assert prompt_of(job.task) == prompt
    generation = transformers.GenerationConfig.from_pretrained(saved(job, tmp_path / "model"))
    assert f"{generation.language} {generation.task}" == prompt
    assert prompt_of(surefit.load(tmp_path / "model")._open.predictor) == prompt


def test_a_language_that_whisper_lacks_is_refused_with_the_way_round(whisper, mustc):
    with pytest.raises(SurefitError, match=r"(?s)no token for qu.*model\.language=es.*de, en, es, zh"):
        built("asr", whisper, mustc, data__langs="qu")
    job = built("asr", whisper, mustc, data__langs="qu", model__language="detect")
    [note] = [event["text"] for event in job.events if event["event"] == "note"]
    assert f"<|{prompt_of(job.task).split()[0]}|>" in note


@pytest.mark.parametrize(("text", "expected"), [("alli puncha", "es"), ("你好", "zh"), ("ಕನ್ನಡ", "zh")])
def test_a_guessed_language_is_one_written_in_the_transcripts_script(
    whisper, tmp_path, monkeypatch, text, expected
):
    def likelihoods(self, steps, clips):
        return torch.tensor([[{"zh": 0.7, "es": 0.2}.get(code, 0.05) for code in self.languages]])

    monkeypatch.setattr(PromptTokens, "likelihoods", likelihoods)
    segments = write_split(tmp_path / "en-de", "train", ["low"] * 3)
    segments.with_suffix(".en").write_text(f"{text}\n" * 3, encoding="utf-8")
    assert (
        prompt_of(built("asr", whisper, segments, model__language="detect").task) == f"{expected} transcribe"
    )


def test_an_english_only_model_gets_no_language_token_and_does_not_translate(mustc, tmp_path):
    english = write_whisper(tmp_path, multilingual=False)
    assert prompt_of(built("asr", english, mustc).task) == ""
    with pytest.raises(SurefitError, match="only transcribes English"):
        built("st", english, mustc)


def test_clips_and_texts_over_the_limits_are_named(whisper, tmp_path):
    segments = write_split(tmp_path / "en-de", "train", ["low " * 8, "low " * 9, "low", "low", "low"])
    segments.with_suffix(".en").write_text(f"a\nb\n{'c' * 42}\n{'d' * 43}\n?!\n", encoding="utf-8")
    job = built("asr", whisper, segments)
    assert {row: fault.id for row, fault in job.corpus.faults.items()} == {
        1: "audio-too-long",
        3: "target-too-long",
        4: "transcript-empty",
    }
    assert job.task.loss(job.task.collate(examples(job, training=True)))["text"].isfinite()


def test_a_tuned_model_writes_what_whisper_forbids_in_a_plain_pipeline_too(whisper, tmp_path):
    segments = write_split(tmp_path / "en-de", "train", ["low"])
    segments.with_suffix(".de").write_text('"Tief"\n', encoding="utf-8")
    job = built("st", whisper, segments)
    overfit(job, 40)
    folder = saved(job, tmp_path / "model")
    write_wav(tmp_path / "a.wav", say(["low"]), RATE)
    [result] = surefit.load(folder).predict([tmp_path / "a.wav"])
    plain = transformers.pipeline("automatic-speech-recognition", str(folder))(
        read_audio(tmp_path / "a.wav", RATE)
    )
    assert result["text"] == plain["text"].strip() == '"Tief"'


@pytest.fixture
def two_languages(tmp_path):
    for number in range(3):
        write_wav(tmp_path / f"{number}.wav", say(["low", "high"][: number % 2 + 1]) * (1 - number / 9), RATE)
    rows = "path,transcript,language\n0.wav,low,en\n1.wav,tief hoch,German\n2.wav,bajo,spa\n"
    (tmp_path / "rows.csv").write_text(rows, encoding="utf-8")
    return tmp_path / "rows.csv"


def test_each_row_gets_its_own_language_token(whisper, two_languages, tmp_path):
    job = built("asr", whisper, two_languages)
    names = job.task.seq2seq.tokenizer.convert_ids_to_tokens
    wanted = ["<|en|>", "<|de|>", "<|es|>"]
    assert names([example.target[1] for example in examples(job, training=True)]) == wanted
    job.task.evaluate(batch := job.task.collate(examples(job)))
    assert names(batch["decoder_input_ids"][:, 1].tolist()) == wanted

    model, prompts = surefit.load(saved(job, tmp_path / "model"), settings={"decode.max_tokens": 2}), []
    embedding = model._open.predictor.model.get_decoder().embed_tokens
    embedding.register_forward_pre_hook(
        lambda module, inputs: prompts.extend(inputs[0][:, 1:2].flatten().tolist())
    )
    results = model.predict(two_languages)
    assert all(result["truncated"] for result in results)
    longest_first = sorted(range(3), key=lambda row: -results[row]["seconds"])
    assert list(dict.fromkeys(names(prompts))) == [wanted[row] for row in longest_first]


def test_a_given_language_wins_and_the_column_is_said_to_be_unused(whisper, two_languages):
    job = built("asr", whisper, two_languages, data__langs="en")
    assert len({example.target[1] for example in examples(job)}) == 1
    unused = [event["where"][-1] for event in job.events if event.get("id") == "language-column-unused"]
    assert unused == ["3", "4"]
