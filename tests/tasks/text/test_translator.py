"""A translator's job: noisy data, help from other models, documents and CTranslate2."""

import json
import random
import shutil

import pytest

import surefit
from surefit.core.cache import cache_root
from surefit.data.text.cleaning import find_bad_pairs
from tests.data.text.test_memories import read
from tests.support import Here, losses
from tests.tasks.text.driving import example

pytestmark = pytest.mark.xdist_group("translator")
NUMBERS = dict(
    zip(
        ["one", "two", "three", "four", "five", "seven"],
        ["eins", "zwei", "drei", "vier", "fünf", "sieben"],
        strict=True,
    )
)
QUICK = {"model.name": "tiny", "data.langs": "en-de", "decode.beam": 1, "eval.every": 999, "eval.limit": 4}


def counting(count, seed=0, lengths=(2, 4)):
    rng = random.Random(seed)
    rows = [rng.choices(list(NUMBERS), k=rng.randint(*lengths)) for _ in range(count)]
    return [
        (f"{' '.join(row).capitalize()}.", f"{' '.join(map(NUMBERS.get, row)).capitalize()}.") for row in rows
    ]


def write(folder, name, pairs):
    for code, side in zip(("en", "de"), zip(*pairs, strict=True), strict=True):
        (folder / f"{name}.{code}").write_text("\n".join(side) + "\n", encoding="utf-8")
    return folder / name


@pytest.fixture(scope="module")
def teacher(tmp_path_factory):
    folder = tmp_path_factory.mktemp("teacher")
    data = {
        "data.train": write(folder, "train", counting(600)),
        "data.langs": "en-de,de-en",
        "model.dropout_scale": 0,
    }
    Here(
        "translate", {**QUICK, **data, "train.steps": 250, "batch.examples": 32, "run.out": folder / "run"}
    ).train()
    return folder / "run"


def test_a_paragraph_is_translated_and_scored_by_its_sentences(teacher, tmp_path):
    sources, targets = zip(*counting(10, seed=1), strict=True)
    model = surefit.load(teacher, langs="en-de")
    *apart, whole = (each["text"] for each in model.predict(text=[*sources, "  ".join(sources)]))
    assert whole == "  ".join(apart) and sum(map(str.__eq__, apart, targets)) >= 7
    assert (
        len(model.predict(text=" ".join(sources), settings={"decode.split": False})[0]["text"])
        < len(whole) / 2
    )
    assert (
        surefit.evaluate(
            teacher, write(tmp_path, "a", [(" ".join(sources), " ".join(apart))]), langs="en-de"
        )["bleu"]
        > 99
    )


def test_a_model_that_learnt_paragraphs_gets_them_whole(tmp_path):
    data = write(tmp_path, "train", [(f"{a} {a}", b) for a, b in counting(12)])
    task = Here("translate", {**QUICK, "data.train": data, "run.out": tmp_path / "run"}).context.task
    assert task.text.metadata.takes_paragraphs


def test_a_document_for_a_model_of_two_directions_gets_one_error(teacher, tmp_path):
    (document := tmp_path / "a.md").write_text("One two.\n", encoding="utf-8")
    [result] = surefit.predict(teacher, document, langs="en-de,de-en", out=tmp_path / "out")
    assert "in one direction" in result["error"]


def test_documents_are_written_in_their_own_formats(teacher, tmp_path):
    texts = {
        "a.txt": "  One two.\r\n\r\nFour five.\r\n",
        "a.md": "- Two `x` three.\n",
        "a.srt": "no cues",
        "a.html": "<p>Five one.</p>",
    }
    for name, text in texts.items():
        (tmp_path / name).write_bytes(text.encode())
    model = surefit.load(teacher, langs="en-de")
    results = model.predict([tmp_path / name for name in texts], out=tmp_path / "out")
    assert ["error" in each for each in results] == [False] * 4 + [True, False]
    assert (tmp_path / "out/a.txt").read_bytes().decode() == "  Eins zwei.\r\n\r\nVier fünf.\r\n"
    assert (tmp_path / "out/a.md").read_text(encoding="utf-8").count("`x`") == 1
    assert (tmp_path / "out/a.html").read_text(encoding="utf-8") == "<p>Fünf eins.</p>"
    with pytest.raises(surefit.SurefitError, match="would replace it"):
        model.predict(tmp_path / "a.md", out=tmp_path)


def test_cleaning_lists_what_it_drops_and_check_suggests_it(tmp_path):
    good = list(dict.fromkeys(counting(150, lengths=(6, 10))))
    bad = [
        good[0],
        (good[1][0],) * 2,
        (good[2][0], "один два три четыре пять семь один"),
        (good[3][0], "Eins."),
    ]
    bad += [good[4][::-1], (good[5][0], "=uno dos cuatro cinco ocho nueve uno dos")]
    settings = {**QUICK, "data.train": write(tmp_path, "a", good + bad), "run.out": tmp_path / "run"}
    assert "noisy-corpus" in [
        each["id"] for each in surefit.check("translate", settings=settings)["problems"]
    ]
    job = Here("translate", {**settings, "data.clean": True}).context
    rows = [
        line.split("\t")
        for line in (tmp_path / "run/dropped.tsv").read_text(encoding="utf-8").splitlines()[1:]
    ]
    assert [row[0].rpartition(":")[2] for row in rows] == [str(len(good) + n) for n in range(1, 7)]
    assert [row[1].split()[-1] for row in rows] == [
        "pair",
        "source",
        "script",
        "match",
        "language",
        "language",
    ]
    assert (
        rows[-1][3].startswith("'=")
        and len(job.train) + len(job.valid) <= len(good)
        and job.train.ids.max() < len(good)
    )


def test_cleaning_suits_chinese(real_data, tmp_path):
    cues = (real_data / "l10n/srt/pipeline.zh-CN.srt").read_text(encoding="utf-8").strip().split("\n\n")
    pairs = dict.fromkeys(tuple(cue.split("\n")[2:]) for cue in cues if cue.count("\n") == 3)
    (tmp_path / "a.tsv").write_text("zh\ten\n" + "".join(f"{a}\t{b}\n" for a, b in pairs), encoding="utf-8")
    corpus = read(tmp_path / "a.tsv", "en-zh")
    assert len(corpus) > 80 and (find_bad_pairs(corpus, surefit.core.reporter.Reporter()) > 0).mean() < 0.06


def test_a_student_learns_the_teachers_words_and_back_translations(teacher, tmp_path):
    shutil.copytree(teacher / "model", tmp_path / "helper")
    data = write(tmp_path, "train", [(source, "Von Hand.") for source, _ in counting(20, seed=2)])
    plain = write(tmp_path, "plain", [("One two.", "Drei vier.")] * 3)
    settings = {
        **QUICK,
        "data.train": data,
        "data.text": f"{plain}.de",
        "data.source_text": f"{plain}.en",
        "train.steps": 2,
    }
    settings |= dict.fromkeys(("model.teacher", "model.reverse"), tmp_path / "helper")
    whole = Here("translate", {**settings, "run.out": tmp_path / "whole"}).train()
    task, corpus = whole.context.task, whole.context.train.corpus

    def shown(number):
        return [
            task.text.processor.decode(side, task.directions[0].target)
            for side in (lambda e: (e.source, e.target))(example(task, corpus, number))
        ]

    assert "Hand" not in shown(0)[1] and whole.events("eval")[0]["samples"][0]["truth"] == "Von Hand."
    assert (shown(20), shown(23)) == (["One two.", "Eins zwei."], ["BT: Three four.", "Drei vier."])
    assert whole.context.valid.ids.max() < 20
    assert str(tmp_path) not in (tmp_path / "whole/model/surefit.json").read_text(encoding="utf-8")

    Here("translate", {**settings, "run.out": tmp_path / "run"}).train(stop_after=1)
    shutil.rmtree(tmp_path / "helper")
    shutil.rmtree(cache_root() / "text")  # Only the saved blocks of translations are left.
    resumed = Here("translate", {**settings, "run.out": tmp_path / "run"}).train()
    assert losses(resumed.events("step")) == {2: losses(whole.events("step"))[2]}


def test_lines_that_a_teacher_leaves_blank_are_counted(teacher, tmp_path):
    import transformers

    shutil.copytree(teacher / "model", silent := tmp_path / "silent", ignore=shutil.ignore_patterns(".*"))
    network = transformers.AutoModelForSeq2SeqLM.from_pretrained(silent)
    network.final_logits_bias[0, network.config.eos_token_id] = 100
    network.save_pretrained(silent)
    data = write(tmp_path, "train", counting(9))
    job = Here(
        "translate", {**QUICK, "data.train": data, "model.teacher": silent, "run.out": tmp_path / "run"}
    )
    assert "did not translate 9 lines" in job.problems("output-blank")[0]["cause"]


def test_check_does_not_judge_plain_text_as_the_other_language(stand_in, prefix, tmp_path):
    helpers = dict.fromkeys(("model.teacher", "model.reverse"), stand_in("nllb"))
    data = {"data.train": prefix, "data.text": f"{prefix}.hi", "data.source_text": f"{prefix}.en"}
    settings = {**QUICK, "model.name": stand_in("marian"), "data.langs": "en-hi", "run.out": tmp_path}
    found = surefit.check("translate", settings=settings | helpers | data)["problems"]
    assert [each["id"] for each in found if each["id"].startswith("text-")] == []


def test_plain_text_needs_a_reverse_model(tmp_path):
    data = write(tmp_path, "train", counting(9))
    with pytest.raises(surefit.SurefitError, match="--langs de-en"):
        Here(
            "translate", {**QUICK, "data.train": data, "data.text": f"{data}.de", "run.out": tmp_path / "run"}
        )


@pytest.mark.parametrize("langs", ["en-de", "en-de,de-en"])
def test_the_int8_export_translates_as_the_docs_say(teacher, tmp_path, langs):
    ctranslate2 = pytest.importorskip("ctranslate2")
    import transformers

    surefit.export(teacher, out=tmp_path, format="ct2", int8=True, settings={"data.langs": langs})
    tokenizer = transformers.AutoTokenizer.from_pretrained(tmp_path)
    prefix = json.loads((tmp_path / "directions.json").read_bytes())["en-de"]["target_prefix"]
    assert bool(prefix) == ("," in langs)
    source = tokenizer.convert_ids_to_tokens(tokenizer.encode("Five one."))
    [result] = ctranslate2.Translator(str(tmp_path)).translate_batch([source], [prefix])
    assert (
        tokenizer.decode(tokenizer.convert_tokens_to_ids(result.hypotheses[0]), skip_special_tokens=True)
        == "Fünf eins."
    )
    asked = {"text": "Five one. Two.", "langs": "en-de", "settings": {"decode.nbest": 2}}
    [ours], [theirs] = (surefit.predict(each, **asked) for each in (teacher, tmp_path))
    assert theirs["text"] == ours["text"] and len(theirs["nbest"]) == 2
    assert theirs["nbest"][0]["score"] == pytest.approx(ours["nbest"][0]["score"], abs=0.05)
    with pytest.raises(surefit.SurefitError, match="can only predict"):
        Here(
            "translate",
            {
                **QUICK,
                "model.name": tmp_path,
                "data.train": write(tmp_path, "t", counting(9)),
                "run.out": tmp_path / "run",
            },
        )


def test_a_model_with_more_rows_than_tokens_is_exported(teacher, tmp_path):
    pytest.importorskip("ctranslate2")
    import transformers

    shutil.copytree(teacher / "model", model := tmp_path / "wide", ignore=shutil.ignore_patterns(".*"))
    network = transformers.AutoModelForSeq2SeqLM.from_pretrained(model)
    network.resize_token_embeddings(network.config.vocab_size + 9, mean_resizing=False)
    network.save_pretrained(model)
    assert surefit.export(model, out=tmp_path / "ct2", format="ct2")["difference"] < 0.01


@pytest.mark.parametrize(
    "family", ["indicbart", "mbart25", "mbart50", "nllb", "m2m100", "marian", "bart", "t5", "mt5"]
)
def test_each_family_is_exported(stand_in, tmp_path, family):
    pytest.importorskip("ctranslate2")
    settings = {"data.langs": "en-hi", **({"data.prefix": "go:"} if "t5" in family else {})}
    model = stand_in(family)
    assert surefit.export(model, out=tmp_path, format="ct2", settings=settings)["difference"] < 0.01
    greedy, texts = {"decode.beam": 1, "decode.max_tokens": 6}, ["My house is far.", "One"]
    ours = surefit.predict(model, text=texts, settings=settings | greedy)
    assert surefit.predict(tmp_path, text=texts, settings=greedy) == ours
