import pytest

from surefit.core.resolve import with_values
from surefit.engine.checkpoint.model_card import write_model_card
from tests.support import Here


@pytest.mark.parametrize("is_edited", [False, True])
def test_a_longer_run_rewrites_the_card_unless_it_was_edited(toy, is_edited):
    settings = {**toy, "train.steps": 40, "eval.every": 2}
    card = Here("toy", settings).train(stop_after=3).run.model / "README.md"
    before = card.read_text(encoding="utf-8").replace("## Limits", "## Ours" if is_edited else "## Limits")
    card.write_bytes(before.encode())
    Here("toy", settings).train()
    assert (card.read_text(encoding="utf-8") == before) == is_edited


@pytest.mark.parametrize(
    ("name", "origin"),
    [
        ("piper:en_US-john-medium", "from `piper:en_US-john-medium`, whose own licence applies."),
        (None, "from `lab/first`, whose licence is `mit`."),
    ],
)
def test_the_card_says_where_the_weights_began(toy, tmp_path, name, origin):
    (base := tmp_path / "base").mkdir()
    (base / "config.json").write_text("{}", encoding="utf-8")
    (base / "README.md").write_text("---\nbase_model: lab/first\nlicense: mit\n---\n", encoding="utf-8")
    context = Here("toy", toy).context
    context.starts_trained = True
    context.task.settings = with_values(context.task.settings, {"model.name": name or str(base)})
    write_model_card(context, {"step": 1, "metrics": {}}, tmp_path)
    assert origin in (tmp_path / "README.md").read_text(encoding="utf-8")
