"""Killing a run at random moments. The tests do it a few times; scripts/soak.py, a hundred."""

import random
import time
from contextlib import suppress
from dataclasses import dataclass

import psutil

from tests.launch.support import train, training
from tests.support import events, is_gone, wait_for


@dataclass
class Kills:
    total: int = 0
    inside_a_save: int = 0
    most_steps_lost: int = 0


def kill_until_done(settings, most, seed):
    """Every other kill waits for a save to begin. Then the run is left to finish."""
    run, chance, kills = settings["run.out"], random.Random(seed), Kills()

    def drafts():
        return [*run.glob("checkpoints/.step-*"), *run.glob(".model*")]

    while kills.total < most:
        command = train(settings)
        workers = training(command, run, starts=kills.total + 1, step=1)
        time.sleep(chance.uniform(0, 0.05))
        if kills.total % 2 == 0:
            wait_for(drafts, interval=0.0005)
        victims = [command.process.pid, *workers]
        for pid in chance.sample(victims, len(victims)):
            with suppress(psutil.NoSuchProcess):
                psutil.Process(pid).kill()
        command.process.wait()
        wait_for(lambda workers=workers: all(map(is_gone, workers)))
        saved = max((int(path.name[5:]) for path in run.glob("checkpoints/step-*")), default=0)
        kills.total += 1
        kills.inside_a_save += bool(drafts())
        kills.most_steps_lost = max(kills.most_steps_lost, events(run, "step")[-1]["step"] - saved)
    train(settings).finish()
    assert kills.most_steps_lost <= settings["checkpoint.every"]
    return kills
