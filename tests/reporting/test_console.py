import pytest

from surefit.core.problems import warning
from surefit.reporting.console import Console


@pytest.mark.parametrize(
    ("verb", "advice"), [("train", " See a run's skipped.tsv, or `check --json`."), ("predict", "")]
)
def test_hidden_warnings_point_to_a_list_only_where_there_is_one(capsys, verb, advice):
    with Console() as console:
        console.greet(verb)
        for line in range(21):
            console.reporter().problem(
                warning("output-truncated", f"a.txt:{line}", "it was cut", "Allow more.")
            )
    assert capsys.readouterr().err.splitlines()[-1] == f"... and more of the kind [output-truncated].{advice}"
