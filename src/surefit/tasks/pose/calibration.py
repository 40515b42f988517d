"""Making each keypoint's score the chance that it lies near the truth."""

from contextlib import suppress

import numpy as np

from surefit.core.files import to_json
from surefit.core.problems import SurefitError
from surefit.core.reporter import Reporter
from surefit.data.corpus import Ids
from surefit.data.pose import PoseCorpus
from surefit.metrics.keypoints import keypoint_errors, platt_scaling
from surefit.models.pose.loading import CALIBRATION, PoseConfig
from surefit.models.pose.sizes import NEAR
from surefit.task import Calibration
from surefit.tasks.pose.finder import Finder
from surefit.tasks.pose.scenes import Scenes

_MOST_IMAGES = 300
_SUREST = 1 - 1e-4


def calibrate_scores(
    finder: Finder, config: PoseConfig, scenes: Scenes, corpus: PoseCorpus, ids: Ids, reporter: Reporter
) -> Calibration:
    rows = [id for id in ids[:: len(ids) // _MOST_IMAGES + 1].tolist() if id not in corpus.faults]
    reporter.phase("calibrating the keypoints' scores", len(rows))
    scores, is_near, radii = list[float](), list[bool](), list[float]()
    for id in rows:
        size = corpus.image_sizes[id]
        with suppress(SurefitError):  # The evaluations have named it.
            errors = keypoint_errors(corpus.objects[id], finder([(scenes.get(corpus, id).pixels, size)])[0])
            radii.append(NEAR / (config.crops.zoom if config.crops else config.image_size / max(size)))
            scores += errors.scores[np.isfinite(errors.pixels)].tolist()
            is_near += (errors.pixels[np.isfinite(errors.pixels)] <= radii[-1]).tolist()
        reporter.advance()
    if not scores:
        return Calibration({}, {})
    chances = np.clip(scores, 1 - _SUREST, _SUREST)
    slope, offset = platt_scaling(np.log(chances / (1 - chances)), np.array(is_near))
    before = config.calibration or (1.0, 0.0)
    fit = to_json({"calibration": [slope * before[0], slope * before[1] + offset]})
    radius = round(float(np.median(radii)), 1)
    reporter.note(
        f"A keypoint's score is the chance that it is within {radius:g} pixels, by {len(scores):,} points."
    )
    return Calibration({CALIBRATION: fit.encode()}, {"score_radius": radius})
