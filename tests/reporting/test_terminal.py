import pytest
from hypothesis import given
from hypothesis import strategies as st

from surefit.reporting.terminal import fitted


@pytest.mark.parametrize(
    "rows",
    [
        ["  fix: Correct the path, which", "       is relative."],
        ["  training   60 examples (48s", "             of audio)"],
        ["  output  the words that were", "          heard"],
        ["step 10/300  loss 2.069", "  lr 1.7e-03  14s left"],
        ["  truth   今天天气很好 我们", "          去公园"],  # These letters are two columns wide.
        ["The model is in", "  /a/path/that/is/longer/than/the/line"],
        ["To use it:", "  surefit predict runs/asr/model INPUT"],
        ["  fix: Run", "       `pip install one two three`,", "       then try again."],
    ],
)
def test_lines_break_between_words_and_never_inside_a_path_or_a_command(rows):
    gap = "  " if rows[0].startswith("step") else " "
    assert fitted(gap.join([rows[0], *(row.strip() for row in rows[1:])]), 30) == rows


@given(st.text("ab `:今", max_size=60), st.integers(1, 40))
def test_fitting_loses_nothing(line, width):
    assert "".join("".join(fitted(line, width)).split()) == "".join(line.split())
