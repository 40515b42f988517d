import surefit
from tests.support import Here


def test_a_run_is_found_under_the_home_folder(toy, tmp_path, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    run = Here("toy", {**toy, "train.steps": 2, "run.out": "~/mine"}).train().run
    run.log.write_text("Done after 2 steps.\n", encoding="utf-8")
    assert surefit.status("~/mine")["saved_step"] == 2
    assert surefit.explain("~/mine")["log"] == str(tmp_path / "mine" / "log.txt")
