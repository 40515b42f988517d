"""What each part of the keypoint head gives: python benchmarks/pose_heads.py DATA [key=value ...]

It trains once for each head, in this process, with the other parts patched out.
"""

import sys
from contextlib import ExitStack
from tempfile import TemporaryDirectory
from unittest.mock import patch

from surefit.api.settings import training_settings
from surefit.core.reporter import Reporter
from surefit.core.resolve import Layer
from surefit.data.pose.skeleton import DEFAULT_SIGMA
from surefit.engine.inspection import inspect
from surefit.engine.loop import Loop
from surefit.engine.preflight import prepare
from surefit.engine.ranks import Ranks
from surefit.tasks.pose import decoding, loss, network

OKS_WEIGHT = 4
"""It brings the term to about the size of the one that it replaces."""


def oks_loss(guess, points):
    squares = (guess.points - points[:, :, None]).square().sum(dim=4)
    areas = 0.53 * guess.log_sizes.detach().sum(dim=3, keepdim=True).exp()
    return OKS_WEIGHT * (1 - (-squares / (8 * DEFAULT_SIGMA**2 * areas)).exp())


NO_SHAPE = [patch.object(network.Shape, "forward", lambda self, offsets: 0 * offsets.detach())]
NO_HEATMAPS = [
    *NO_SHAPE,
    patch.dict(loss._WEIGHTS, heatmap=0),
    patch.object(decoding, "_settled", lambda maps, guess: guess.points),
]
HEADS = {
    "regression, OKS loss": [*NO_HEATMAPS, patch.object(loss, "_keypoint_loss", oks_loss)],
    "regression, Laplace loss": NO_HEATMAPS,
    "and heatmaps": NO_SHAPE,
    "and the shape map": [],
}


def last_scores(given: dict[str, object]) -> dict[str, float]:
    events = []
    reporter, settings = Reporter(events.append), training_settings(["pose"], Layer(given))
    prepared = prepare(settings, inspect(settings, reporter, None, 1), None, Ranks(reporter), [])
    Loop(prepared, lambda: False, lambda: None).run()
    return [event["metrics"] for event in events if event["event"] == "eval"][-1]


if __name__ == "__main__":
    data, *words = sys.argv[1:]
    given = {"data.train": data, "train.epochs": 15, "eval.every": 10**9}
    given |= dict(word.split("=", 1) for word in words)
    for name, patches in HEADS.items():
        with ExitStack() as stack:
            for change in patches:
                stack.enter_context(change)
            scores = last_scores({**given, "run.out": stack.enter_context(TemporaryDirectory())})
        print(f"{name:26} pck {scores['pck']:.2f}  ap50 {scores['ap50']:.2f}", flush=True)
