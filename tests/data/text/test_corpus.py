import json
import os
import unicodedata
from pathlib import Path

import pytest
from hypothesis import given, strategies

from surefit.core.cache import cache_root
from surefit.core.problems import SurefitError
from surefit.core.reporter import Reporter
from surefit.core.resolve import Layer, resolve
from surefit.data import records
from surefit.data.text import read_monolingual, read_parallel, validation_source
from surefit.data.text.inputs import input_blocks
from surefit.data.text.languages import parse_directions, parse_languages
from surefit.tasks.text.settings import TranslateSettings

PAIRS = [("The well is dry.", "Der Brunnen ist trocken."), ('Say "three", please.', "Sag „drei“, schön.")]
ENGLISH, GERMAN = ("\n".join(side) + "\n" for side in zip(*PAIRS, strict=True))


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())


def parallel(source, langs="en-de", reporter=None):
    return read_parallel(source, "train", parse_directions(langs.split(",")), None, reporter or Reporter())


def pairs(corpus):
    places = map(corpus.locate, corpus.usable())
    return [(part.source[line], part.target[line]) for part, line in places]


def tabbed(rows):
    return "".join("\t".join(row) + "\n" for row in rows)


@pytest.mark.parametrize(
    ("source", "files"),
    [
        ("a", {"a.en": ENGLISH, "a.de": GERMAN, "a.fr": "Non."}),
        ("a", {"a.eng_Latn.txt": ENGLISH, "a.de_DE.txt": GERMAN}),
        ("a", {"a.de-en.en": ENGLISH, "a.de-en.de": GERMAN, "a.en": "Other."}),
        ("a", {"a.source": ENGLISH, "a.target": GERMAN}),
        (".", {"train.en": ENGLISH, "train.de": GERMAN, "valid.en": "No.", "valid.de": "Nein."}),
        (".", {"en.txt": ENGLISH, "de.txt": GERMAN}),
        ("{lang}/a.txt", {"en/a.txt": ENGLISH, "de/a.txt": GERMAN}),
        ("one,{}/two", {"one": ENGLISH, "two": GERMAN}),
        ("a.en-de.src,{}/a.en-de.tgt", {"a.en-de.src": ENGLISH, "a.en-de.tgt": GERMAN}),
        ("a.de_en.1,{}/a.de_en.2", {"a.de_en.1": ENGLISH, "a.de_en.2": GERMAN}),
        ("x.de,{}/y.en", {"y.en": ENGLISH, "x.de": GERMAN}),
        ("a", {"a.en": ENGLISH.replace("\n", "\r\n").encode("utf-16"), "a.de": "\ufeff" + GERMAN + "\n\n"}),
        (
            "a",
            {
                "a.en": ENGLISH.replace("\n", " \n\n"),
                "a.de": unicodedata.normalize("NFD", GERMAN).replace("\n", "\n\n"),
            },
        ),
        ("a.tsv", {"a.tsv": tabbed(PAIRS)}),
        ("a.tsv", {"a.tsv": tabbed([("DE", "id", "en"), *((de, "7", en) for en, de in PAIRS)])}),
        ("a.jsonl", {"a.jsonl": "\n".join(json.dumps({"src": en, "tgt": de}) for en, de in PAIRS)}),
        (
            "a.jsonl",
            {"a.jsonl": "\n".join(json.dumps({"translation": {"en": en, "de": de}}) for en, de in PAIRS)},
        ),
    ],
)
def test_every_layout_gives_the_same_rows(tmp_path, source, files):
    write(tmp_path, files | {"plain/a.en": ENGLISH, "plain/a.de": GERMAN})
    corpus = parallel(tmp_path / source.replace("{}", str(tmp_path)))
    assert pairs(corpus) == PAIRS
    assert corpus.keys.tolist() == parallel(tmp_path / "plain/a").keys.tolist()


def test_bad_rows_are_placed_at_their_own_file_and_line(tmp_path):
    write(
        tmp_path,
        {
            "a.en": "one\n\n\nfour\nfive\nsix\u2028too\n",
            "a.de": "eins ü\n\ndrei\n\nf".encode() + b"\xfcnf\nsechs\n",
        },
    )
    corpus = parallel(tmp_path / "a")
    assert pairs(corpus) == [("one", "eins ü"), ("six too", "sechs")]
    assert {row: (fault.id, fault.where[-6:]) for row, fault in corpus.faults.items()} == {
        1: ("text-empty", "a.en:3"),
        2: ("text-empty", "a.de:4"),
        3: ("text-encoding", "a.de:5"),
    }
    assert corpus.where(4).endswith("a.en:6")


def test_files_of_unequal_length_and_missing_ones_are_all_named(tmp_path):
    write(tmp_path, {"a.en": ENGLISH, "a.de": GERMAN + "Noch eins.\n"})
    with pytest.raises(SurefitError) as refusal:
        parallel(tmp_path / "a", "en-de,en-fr")
    assert [problem.cause for problem in refusal.value.problems] == [
        "it has 2 lines, but a.de has 3",
        "no file is named for fr; there are: de, en",
    ]


def test_a_header_with_other_languages_is_not_read_as_a_pair(tmp_path):
    write(tmp_path, {"a.tsv": tabbed([("en", "fr"), *PAIRS])})
    with pytest.raises(SurefitError, match="no de column"):
        parallel(tmp_path / "a.tsv")


def test_a_guess_is_announced_from_the_cache_too(tmp_path):
    write(tmp_path, {"a.tsv": tabbed(PAIRS)})
    events = []
    for _ in range(2):
        parallel(tmp_path / "a.tsv", reporter=Reporter(events.append))
    assert [event["id"] for event in events] == ["table-columns"] * 2


def test_a_pair_has_one_key_in_both_directions_but_not_when_the_files_are_swapped(tmp_path):
    write(tmp_path, {"a.en": ENGLISH, "a.de": GERMAN, "b.en": GERMAN, "b.de": ENGLISH})
    keys = parallel(tmp_path / "a", "en-de,de-en").keys.tolist()
    assert keys[:2] == keys[2:]
    assert set(keys).isdisjoint(parallel(tmp_path / "b").keys.tolist())


def test_an_edited_file_is_read_again(tmp_path):
    for text in ("First.", "And second."):
        write(tmp_path, {"a.hi": text})
        corpus = read_monolingual(tmp_path / "a", "train", parse_languages(["<2hi>"]), None, Reporter())
        assert pairs(corpus) == [(text, text)]


def test_validation_files_are_found_beside_the_training_files_if_all_are_there(tmp_path):
    write(tmp_path, dict.fromkeys(["train.en", "train.de", "train.fr", "dev.en", "dev.de"], "Text."))
    assert validation_source(tmp_path / "train", parse_directions(["en-de"])) == tmp_path / "dev"
    assert validation_source(tmp_path, parse_languages(["de"])) == tmp_path
    assert validation_source(tmp_path / "train", parse_directions(["en-de", "en-fr"])) is None


@given(strategies.lists(strategies.lists(strategies.binary(max_size=9), min_size=1), max_size=4))
def test_records_come_back_by_number_and_in_blocks(tmp_path, monkeypatch, groups):
    monkeypatch.setattr(records, "_CHUNK", 3)
    with records.RecordWriter(tmp_path / "records") as writer:
        for group in groups:
            writer.add(group)
    stored, everything = records.Records(tmp_path / "records"), [each for group in groups for each in group]
    assert [stored[at] for at in range(len(stored))] == everything
    assert [each for block in stored.blocks(5) for each in block] == everything
    assert stored.lengths().tolist() == list(map(len, everything))


def test_a_list_of_files_is_relative_to_the_settings_file(tmp_path):
    write(tmp_path, {"one": ENGLISH, "two": GERMAN})
    for files in ("one,two", ["one", "two"]):
        layer = Layer({"task": "translate", "data.train": files}, tmp_path / "job.yaml")
        assert pairs(parallel(list(map(Path, resolve(TranslateSettings, [layer]).data.train)))) == PAIRS


def test_rows_keep_the_keys_that_released_runs_stored_wherever_the_files_are(tmp_path):
    write(tmp_path, {"here/a.en": ENGLISH, "here/a.de": GERMAN, "there/b.en": ENGLISH, "there/b.de": GERMAN})
    for source in ("here/a", "there/b"):
        assert parallel(tmp_path / source).keys.tolist() == [139681607818168743, 13797761616677365649]


def test_an_edit_that_keeps_the_size_and_the_modification_time_is_seen(tmp_path):
    write(tmp_path, {"a.en": "A man.", "a.de": "Ein Mann."})
    parallel(tmp_path / "a")
    status = (tmp_path / "a.de").stat()
    write(tmp_path, {"a.de": "Ein Frau."})
    os.utime(tmp_path / "a.de", ns=(status.st_atime_ns, status.st_mtime_ns))
    assert pairs(parallel(tmp_path / "a")) == [("A man.", "Ein Frau.")]


def test_a_damaged_copy_in_the_cache_is_made_again(tmp_path):
    write(tmp_path, {"a.en": ENGLISH, "a.de": GERMAN})
    parallel(tmp_path / "a")
    copies = [path for path in cache_root().glob("text/*/0.text") if b"Brunnen" in path.read_bytes()]
    for path in copies:
        path.write_bytes(bytes(path.stat().st_size))
    assert copies and pairs(parallel(tmp_path / "a")) == PAIRS


def test_stray_carriage_returns_do_not_shift_the_pairs(tmp_path):
    write(tmp_path, {"a.en": ENGLISH.replace("well ", "well\r"), "a.de": GERMAN.replace("Sag ", "Sag\r")})
    assert pairs(parallel(tmp_path / "a")) == PAIRS


def test_altered_text_is_named_at_its_line_from_the_cache_too(tmp_path):
    write(tmp_path, {"a.tsv": tabbed([("en", "de"), *PAIRS, ("Loading.", "La@@ den.")])})
    events = []
    for _ in range(2):
        parallel(tmp_path / "a.tsv", reporter=Reporter(events.append))
    assert [(event["id"], event["where"][-7:]) for event in events] == [("text-altered", "a.tsv:4")] * 2


def test_lines_to_predict_are_read_and_checked_in_the_same_way(tmp_path):
    write(tmp_path, {"a": "one\rline\n" + "plain\n" * 300 + "load@@ ing\n"})
    warnings = []
    inputs = [
        each for block in input_blocks([str(tmp_path / "a")], [], None, warnings.append) for each in block
    ]
    assert (inputs[0].text, len(inputs)) == ("one line", 302)
    assert [(warning.id, warning.where[-5:]) for warning in warnings] == [("text-altered", "a:302")]


@pytest.mark.parametrize(
    ("names", "langs"), [("a.de,b.txt", "en-de"), ("a.en,a.de,b.en,b.hi", "en-hi,en-de")]
)
def test_a_file_is_not_read_by_its_place_against_its_name(tmp_path, names, langs):
    write(tmp_path, dict.fromkeys(names.split(","), ENGLISH))
    with pytest.raises(SurefitError, match=r"a\.de: it is named for de"):
        parallel([tmp_path / name for name in names.split(",")], langs)


def test_a_catalogue_without_a_language_is_read_in_the_direction_given_and_says_so(tmp_path):
    write(tmp_path, {"a.po": 'msgid "water"\nmsgstr "Wasser"\n'})
    for langs in ("de-en", "en-de"):
        events = []
        assert pairs(parallel(tmp_path / "a.po", langs, Reporter(events.append))) == [("water", "Wasser")]
        assert [f"msgid is read as {langs[:2]}" in event["cause"] for event in events] == [True]
