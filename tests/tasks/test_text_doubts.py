import random

import pytest

from surefit.tasks.text_doubts import TextDoubts


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda labels: {20: labels[21], 21: labels[20]}, "swapped with that of"),
        (lambda labels: {20: labels[21], 21: labels[22], 22: labels[23]}, "shifted"),
        (lambda labels: {20: labels[20][:12]}, "cut short"),
        (lambda labels: {20: "vieux zèbre fou que je vois chez eux, où il se goberge"}, "another language"),
    ],
)
def test_each_fault_is_named_and_a_hard_example_is_not(spoil, reason):
    rng = random.Random(0)
    words = ["".join(rng.choice("ptkmnlry") + rng.choice("aiu") for _ in range(3)) for _ in range(80)]
    labels = [" ".join(rng.sample(words, 8)) for _ in range(60)]
    outputs = ["".join(rng.choice("aiu") if rng.random() < 0.08 else c for c in label) for label in labels]
    outputs[40] = " ".join(rng.sample(words, 8))
    sizes, wrong = list(map(len, labels)), spoil(labels)
    labels = [wrong.get(row, label) for row, label in enumerate(labels)]
    doubts = TextDoubts([f"a.tsv:{n}" for n in range(60)], labels, outputs, sizes, "transcript").find()
    assert {row for row, doubt in enumerate(doubts) if doubt.evidence > 0.5} == set(wrong)
    assert reason in doubts[20].reason
