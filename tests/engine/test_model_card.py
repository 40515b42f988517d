import pytest

from tests.support import Here


@pytest.mark.parametrize("is_edited", [False, True])
def test_a_longer_run_rewrites_the_card_unless_it_was_edited(toy, is_edited):
    settings = {**toy, "train.steps": 40, "eval.every": 2}
    card = Here("toy", settings).train(stop_after=3).run.model / "README.md"
    before = card.read_text(encoding="utf-8").replace("## Limits", "## Ours" if is_edited else "## Limits")
    card.write_bytes(before.encode())
    Here("toy", settings).train()
    assert (card.read_text(encoding="utf-8") == before) == is_edited
