import shutil
from pathlib import Path

import pytest

from surefit.core.problems import Problem, SurefitError
from surefit.core.run_folder import RunFolder

STORED = Path(__file__).parents[1] / "stored" / "format-1"


@pytest.mark.parametrize(
    "names",
    ["run.json config.yaml summary.json", "run.json model/weights", ".lock log.txt", ".lock run.json"],
)
def test_another_tools_folder_is_refused_and_left_as_it_was(tmp_path, names):
    for name in names.split():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(b'{"format": 1, "status": "done"}')
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    with pytest.raises(SurefitError, match="not a run folder"), RunFolder(tmp_path).owned():
        pass
    assert {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()} == before


@pytest.mark.parametrize("damaged", ["run.json", "config.yaml"])
def test_a_run_with_a_damaged_file_is_still_a_run(tmp_path, damaged):
    run = RunFolder(shutil.copytree(STORED, tmp_path / "run"))
    (run.path / damaged).write_bytes(bytes(100))
    assert run.is_run()


def test_a_run_that_has_only_just_begun_is_a_run(tmp_path):
    with (run := RunFolder(tmp_path)).owned():
        run.log.write_bytes(b"starting\n")
        assert run.is_run()


def test_skipped_rows_are_added_under_one_header(tmp_path):
    run = RunFolder(tmp_path)
    for where in ("=a.csv:1", "\udcff.csv:2"):
        run.note_skipped([Problem("id", where, "two\nlines", "a\ttab")])
    header, rest = b"where\tid\tcause\tfix\n", b"\tid\ttwo lines\ta tab\n"
    assert run.skipped.read_bytes() == header + b"'=a.csv:1" + rest + b"\\udcff.csv:2" + rest
    run.note_skipped([], anew=True)
    assert run.skipped.read_bytes() == header
