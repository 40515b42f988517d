import numpy as np

from surefit.data.pose import Objects, Skeleton
from surefit.metrics.suspicion import suspicion
from surefit.tasks.pose.doubts import pose_doubt

SKELETON = Skeleton(("fly",), ("head", "tail", "left", "right"), (0, 1, 3, 2))
POSE = np.array([[90.0, 50], [10, 50], [50, 20], [50, 80]])
FOUND = [{"class": 0, "score": 0.8, "box": [10, 20, 90, 80], "keypoints": [[x, y, 0.9] for x, y in POSE]}]


def labelled(points):
    points = np.column_stack([points, [2] * 4])[None]
    return Objects(np.zeros(1, int), np.array([[10.0, 20, 90, 80]]), points, np.zeros(1), np.zeros(1, bool))


def test_exchanged_sides_and_a_forgotten_animal_come_first_though_the_second_has_no_loss():
    rng = np.random.default_rng(0)
    truths = [labelled(POSE[[0, 1, 3, 2]]), Objects.none(4)]
    truths += [labelled(POSE + rng.normal(0, 2, (4, 2))) for _ in range(40)]
    doubts = [pose_doubt(truth, FOUND, SKELETON) for truth in truths]
    losses = np.array([9, 0.1, *rng.uniform(4, 6, 40)])
    signs = {"misses": np.array([doubt.signs["misses"] for doubt in doubts])}
    scores, _ = suspicion(signs, losses, losses, np.array([doubt.evidence for doubt in doubts]))
    assert set(np.argsort(-scores)[:2]) == {0, 1}
    assert "left and right" in doubts[0].reason and "no labels" in doubts[1].reason
