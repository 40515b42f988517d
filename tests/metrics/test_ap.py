import json

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from surefit.data.pose import Objects
from surefit.data.pose.instance import coco_result
from surefit.metrics.ap import average_precisions
from surefit.metrics.keypoints import keypoint_errors, platt_scaling, score_auroc
from surefit.tasks.pose.finder import labels_as_instances
from tests.data.pose.sets import coco_content, read, write_coco


def noisy_copies(corpus, rng):
    found = []
    for objects in corpus.objects:
        instances = labels_as_instances(Objects.joined([objects, objects]), corpus.skeleton)
        for instance in instances:
            box = np.array(instance["box"])
            spread = rng.uniform(0, 0.12) * (box[2:] - box[:2]).min()
            instance["box"] = (box + rng.normal(0, spread, 4)).round(2).tolist()
            instance["keypoints"] += rng.normal(0, spread, np.shape(instance["keypoints"]))
            instance["score"] = rng.random()
        found.append(sorted(instances, key=lambda instance: -instance["score"]))
    return found


def assert_same_as_pycocotools(path, sigmas):
    corpus, truth = read(path), COCO(path)
    found = noisy_copies(corpus, np.random.default_rng(0))
    ids = [image["id"] for image in json.loads(path.read_bytes())["images"]]
    category = corpus.skeleton.category_ids[0]
    results = [coco_result(each, id, category) for id, own in zip(ids, found, strict=True) for each in own]
    truth.dataset.setdefault("info", {})
    expected = []
    for kind in ("keypoints", "bbox"):
        judge = COCOeval(truth, truth.loadRes(results), kind)
        if sigmas:
            judge.params.kpt_oks_sigmas = np.array(sigmas)
        judge.evaluate()
        judge.accumulate()
        judge.summarize()
        expected += judge.stats[:2].tolist()
    ours = average_precisions(corpus.objects, found, sigmas or corpus.skeleton.sigmas)
    assert [ours[name] for name in ("ap", "ap50", "box_ap", "box_ap50")] == pytest.approx(expected, abs=1e-9)
    assert 0.05 < ours["ap"] < 0.95


def test_scores_equal_pycocotools_on_cocos_own_labels(real_data):
    assert_same_as_pycocotools(
        real_data / "coco_people" / "annotations" / "person_keypoints_train.json", None
    )


def test_scores_equal_pycocotools_on_another_skeleton(tmp_path):
    usual = {"area": 300, "iscrowd": 0, "num_keypoints": 2}
    birds = [
        {**usual, "bbox": [x, 5, 20, 20], "keypoints": [x, 9, 2, x + 9, 20, 1, 0, 0, 0]}
        for x in range(9, 60, 9)
    ]
    crowd = {**usual, "iscrowd": 1, "num_keypoints": 0, "keypoints": [0] * 9}
    assert_same_as_pycocotools(write_coco(tmp_path, coco_content(*birds, crowd)), (0.05, 0.1, 0.07))


def test_pck_counts_labelled_points_of_the_best_detections():
    boxes = np.array([[0, 0, 100, 50], [200, 0, 250, 50], [400, 0, 600, 200]], float)
    points = np.array([[[10, 10, 2], [50, 10, 1]], [[210, 10, 2], [0, 0, 0]], [[0, 0, 0]] * 2], float)
    truth = Objects(np.zeros(3, int), boxes, points, np.zeros(3), np.array([False, False, True]))
    first = {"box": boxes[0], "keypoints": [[19, 10, 1], [61, 10, 1]]}
    second = {"box": boxes[1], "keypoints": [[214, 10, 1], [0, 0, 1]]}
    in_crowd, stray = ({"box": [x, 0, x + 50, 50], "keypoints": [[x, 0, 1]] * 2} for x in (450, 900))
    assert correct_keypoints(truth, [in_crowd, second, first]) == (2, 3)
    assert correct_keypoints(truth, [stray, second, first]) == (1, 3)
    assert correct_keypoints(truth, []) == (0, 3)


def test_finding_nothing_scores_zero_and_prints_nothing(tmp_path, capsys):
    corpus = read(write_coco(tmp_path, coco_content({})))
    assert set(average_precisions(corpus.objects, [[]], [0.1] * 3).values()) == {0}
    assert capsys.readouterr().out == ""


def correct_keypoints(truth, found):
    errors = keypoint_errors(truth, found)
    return errors.correct, errors.labelled


def test_the_auroc_is_of_the_worst_tenth():
    pixels = np.arange(20.0)
    assert score_auroc(pixels, -pixels) == 1
    assert score_auroc(pixels, 0 * pixels) == 0.5
    assert score_auroc(pixels, np.where(pixels == 19, 5, -pixels)) == 0.5
    assert score_auroc(pixels[:9], pixels[:9]) is None


def test_calibration_finds_the_true_chances_and_is_careful_with_few_points():
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 3, 20_000)
    is_near = rng.random(len(logits)) < 1 / (1 + np.exp(-(0.5 * logits + 1)))
    assert platt_scaling(logits, is_near) == pytest.approx((0.5, 1), abs=0.06)
    assert platt_scaling(np.ones(3), np.ones(3, bool)) == pytest.approx((1, 0), abs=0.2)
