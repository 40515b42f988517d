import unicodedata

import pytest
import regex
from hypothesis import given
from hypothesis import strategies as st

from surefit.reporting.page.differences import compare


def shown(marked):
    forms = {"same": "{}", "near": "({})", "wrong": "[{}]"}
    return "".join(forms[mark].format(text) for mark, text in marked.pieces)


@pytest.mark.parametrize(
    ("truth", "output"),
    [
        ("the [black] cat sat", "the cat sat [down]"),
        ("(shamurkanchi)[k] wasi", "(shamurkanchi) wasi"),
        ("(kaypi) kani", "(kay)[ ](pi) kani"),
        ("Ja[,] gut[.]", "Ja gut[!]"),
        ("(n)[ɔ̃́](ma)", "(n)[ɔ̃̀](ma)"),  # A tone mark stays on its letter.
        ("او به [مدرسه] رفت", "او به [مدرسة] رفت"),  # Joined letters are marked as a word.
        ("मैं [क्षत्रिय] हूँ[।]", "मैं [क्षत्रीय] हूँ"),
        ("今天天[气]很好[，]我们用GPU", "今天天[汽]很好我们用GPU"),
        ("コー[ヒ]ーです", "コー[ピ]ーです"),
        ("วัน[นี้]ดี", "วัน[นี]ดี"),
        ("ខ្ញុំ[ស្រលា]ញ់", "ខ្ញុំ[ស្លា]ញ់"),  # Stacked consonants stay together.
        ("[all of it]", ""),
    ],
)
def test_what_differs_is_marked(truth, output):
    marked = compare(*(regex.sub(r"[\[\]()]", "", text) for text in (truth, output)))
    assert [shown(side) for side in marked] == [unicodedata.normalize("NFC", t) for t in (truth, output)]


def test_two_encodings_of_a_letter_are_no_difference():
    assert [shown(side) for side in compare("caf\u00e9  au lait", "cafe\u0301 au lait")] == [
        "café au lait"
    ] * 2


def test_direction_follows_most_letters_and_an_output_without_any_follows_the_truth():
    assert [side.direction for side in compare("BBC گزارش داد", "123")] == ["rtl", "rtl"]
    assert [side.direction for side in compare("שלום עולם", "hello world")] == ["rtl", "ltr"]


def test_a_very_long_text_is_cut_and_says_so():
    truth, output = compare("word " * 100_000, "word")
    assert truth.cut and not output.cut and len(shown(truth)) < 2000


TEXTS = st.text("ab é\u0301.,'-\nدا\u200cक्ि今ーนี้ស្រ👩\u200d", max_size=25) | st.text(max_size=25)


@given(TEXTS, TEXTS)
def test_marking_changes_no_text(truth, output):
    for text, marked in zip((truth, output), compare(truth, output), strict=True):
        assert "".join(piece for _, piece in marked.pieces) == " ".join(
            unicodedata.normalize("NFC", text).split()
        )
    assert {mark for mark, _ in compare(truth, truth)[1].pieces} <= {"same"}
