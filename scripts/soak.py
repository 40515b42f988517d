"""Kill a run many times at random moments, then compare it with an unbroken one.

From the repository's root: python -m scripts.soak [KILLS]
"""

import os
import sys
import tempfile
from pathlib import Path

from tests.launch.kills import kill_until_done
from tests.launch.support import train
from tests.support import events, final_bits, losses
from tests.toy.data import install, write_toy_data


def main() -> None:
    count = int(sys.argv[1]) if sys.argv[1:] else 100
    os.environ["OMP_NUM_THREADS"] = "1"
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        install(folder)
        job = {
            **write_toy_data(folder / "data"),
            "train.steps": 8 * count,
            "train.average": 3,
            "checkpoint.every": 2,
            "eval.every": 3,
            "toy.ballast": 2_000_000,
            "toy.layer_drop": 0.2,
            "toy.batch_norm": True,
        }
        killed, whole = folder / "killed", folder / "whole"
        kills = kill_until_done({**job, "run.out": killed}, count, seed=1)
        train({**job, "run.out": whole}).finish()
        same_curve = losses(events(killed, "step")) == losses(events(whole, "step"))
        same_bits = final_bits(killed) == final_bits(whole)
    print(f"{kills}, same loss curve: {same_curve}, same bits: {same_bits}")
    sys.exit(not (same_curve and same_bits))


if __name__ == "__main__":
    main()
