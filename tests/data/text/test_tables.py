import csv
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from surefit.core.problems import SurefitError
from surefit.core.reporter import Reporter
from tests.data.text.test_corpus import PAIRS, pairs, parallel, tabbed, write

WITH_COMMAS = [
    ("Yes, the well is dry.", "Ja der Brunnen ist trocken."),
    ("He says that it rains.", "Er sagt, dass es regnet."),
    ("English is hard, I know.", "Deutsch ist auch schwer."),
]
LICENCE = "CC-BY 2.0 (France) Attribution: tatoeba.org #{0} (CM) & #{0}7 (Ana)"


@pytest.mark.parametrize(
    "header",
    [
        ("English", "German"),
        ("ENGLISH", "Deutsch"),
        ("Inglés", "Alemán"),
        ("English (US)", "de-DE"),
        ("Source (English)", "Target (German)"),
        ("text_en", "text_de"),
        ("English sentence", "German translation"),
        ("eng", "ger"),
    ],
)
@pytest.mark.parametrize("step", [1, -1])
def test_columns_are_found_by_their_languages_names(tmp_path, header, step):
    write(tmp_path, {"a.tsv": tabbed(row[::step] for row in [header, *PAIRS])})
    events = []
    assert pairs(parallel(tmp_path / "a.tsv", "de-en", Reporter(events.append))) == [p[::-1] for p in PAIRS]
    assert events == []


def test_json_keys_may_name_languages_too(tmp_path):
    rows = [json.dumps({"translation": {"Svenska": "x", "Polski": de, "हिन्दी": en}}) for en, de in PAIRS]
    write(tmp_path, {"a.jsonl": "\n".join(rows)})
    assert pairs(parallel(tmp_path / "a.jsonl", "hi-pl")) == PAIRS


@pytest.mark.parametrize(
    "header", [("English", "French"), ("Spanish", "French"), ("English", "Ours"), ("German", "Deutsch")]
)
def test_a_header_that_does_not_name_both_languages_is_not_a_pair(tmp_path, header):
    write(tmp_path, {"a.tsv": tabbed([header, *PAIRS])})
    with pytest.raises(SurefitError, match=f"column; found '{header[0]}', '{header[1]}'"):
        parallel(tmp_path / "a.tsv")


@pytest.mark.parametrize("separator", "\t|;")
@pytest.mark.parametrize(
    "cells",
    [
        ("{1}", "{2}", "CC-BY #{0}"),
        ("{1}", "{2}", LICENCE),
        ("{0}", "{1}", "9{0}", "{2}"),
        ("0.{0}", "{1}", "{2}", "news"),
        ("Mary Major", "{1}", "{2}"),
    ],
)
def test_sentences_are_found_among_other_columns(tmp_path, separator, cells):
    rows = [separator.join(cells).format(number, *pair) for number, pair in enumerate(WITH_COMMAS)]
    write(tmp_path, {"a.txt": "\n".join(rows)})
    events = []
    assert pairs(parallel(tmp_path / "a.txt", reporter=Reporter(events.append))) == WITH_COMMAS
    assert [event["id"] for event in events] == ["table-columns"]


@pytest.mark.parametrize("separator", "\t|;")
def test_three_columns_of_sentences_are_refused_with_the_first_rows_cells(tmp_path, separator):
    write(tmp_path, {"a.txt": "\n".join(separator.join([*pair, "Il pleut déjà."]) for pair in WITH_COMMAS)})
    with pytest.raises(
        SurefitError, match=r"found 'Yes, the well is dry.', 'Ja der Brunnen ist trocken.', 'Il"
    ):
        parallel(tmp_path / "a.txt")


PIECES = st.sampled_from(["a", "é", " ", ", ", "; ", '"', "\n"])
SENTENCE = st.lists(PIECES, max_size=9).map(lambda pieces: f"So {''.join(pieces)} ends.")


@given(
    rows=st.lists(st.tuples(SENTENCE, SENTENCE), min_size=1, max_size=5),
    separator=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    ending=st.sampled_from(["\n", "\r\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_pairs_come_back_however_they_were_written(tmp_path, rows, separator, quoting, ending, encoding):
    content = io.StringIO()
    writer = csv.writer(content, delimiter=separator, quoting=quoting, lineterminator=ending)
    writer.writerows([("English", "German"), *rows])
    write(tmp_path, {"a.csv": content.getvalue().encode(encoding)})
    assert pairs(parallel(tmp_path / "a.csv")) == [tuple(" ".join(c.split()) for c in row) for row in rows]


@pytest.mark.parametrize(
    ("header", "langs"),
    [
        (("id", "English", "Indonesian"), "en-id"),
        (("sentence_id", "English", "Indonesian"), "en-id"),
        (("ID", "source", "target"), "id-en"),
        (("No.", "en", "translation"), "en-no"),
        (("Serbian", "Serbian (Latin)", "Serbian (Cyrillic)"), "sr_Latn-sr_Cyrl"),
        (("Portuguese (Brazil)", "English", "Portuguese (Portugal)"), "en-pt_PT"),
        (("English (UK)", "English (US)", "German"), "en_US-de"),
    ],
)
def test_a_column_with_a_like_name_is_passed_over(tmp_path, header, langs):
    write(tmp_path, {"a.tsv": tabbed([header, *((f"s{n}", *pair) for n, pair in enumerate(PAIRS))])})
    assert pairs(parallel(tmp_path / "a.tsv", langs)) == PAIRS


def test_id_is_indonesian_only_above_text(tmp_path):
    write(tmp_path, {"a.tsv": tabbed([("id", "en", "source"), *((*pair, "news") for pair in PAIRS)])})
    assert pairs(parallel(tmp_path / "a.tsv", "id-en")) == PAIRS
    write(tmp_path, {"b.tsv": tabbed([("id", "en", "ours"), ("1", *PAIRS[0])])})
    with pytest.raises(SurefitError, match="no ind column"):
        parallel(tmp_path / "b.tsv", "en-id")


def test_a_source_column_that_says_where_the_rows_are_from_draws_a_warning(tmp_path):
    rows = [(f"Line {n}.", f"Zeile {n}.", "news") for n in range(30)]
    write(tmp_path, {"a.tsv": tabbed([("text", "German", "source"), *rows])})
    events = []
    assert len(parallel(tmp_path / "a.tsv", reporter=Reporter(events.append))) == 30
    assert ["read as en has 'news'" in event["cause"] for event in events] == [True]
