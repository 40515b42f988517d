"""Two real processes in one gloo group, which train job after job. tests/launch starts them as users do."""

import json
import tempfile
from pathlib import Path

from surefit.core.files import write_atomically
from surefit.core.reporter import Reporter
from tests.remote import Remote
from tests.support import Here, wait_for

_joined = {}


class Pair:
    def __init__(self):
        self._ranks = []

    def train(self, task, settings, stop_after=None):
        """Rank 0's events."""
        return self.call("tests.pair:train", task, settings, stop_after)[0]

    def call(self, function, *arguments):
        """Each rank's result. The function gets the rank's number first."""
        try:
            if not self._ranks:
                self._ranks = [Remote(), Remote()]
                with tempfile.TemporaryDirectory() as folder:
                    self._both("tests.pair:join", folder)
            return self._both(function, *arguments)
        except BaseException:
            self.end()  # The ranks may be out of step.
            raise

    def _both(self, function, *arguments):
        for number, rank in enumerate(self._ranks):
            rank.begin(function, number, *arguments)
        return [rank.result() for rank in self._ranks]

    def end(self):
        while self._ranks:
            self._ranks.pop().end()


def join(rank, folder):
    import torch

    from surefit.engine.device import Hardware
    from surefit.engine.distributed.group import open_group

    def meet(place):
        if place:
            write_atomically(Path(folder, "store"), json.dumps(place))
        wait_for(Path(folder, "store").exists)
        return json.loads(Path(folder, "store").read_bytes())

    _joined["ranks"] = open_group(
        rank, 2, "127.0.0.1", meet, Reporter(), Hardware(torch.device("cpu"), "fp32", "")
    )


def joined_ranks():
    return _joined["ranks"]


def train(rank, task, settings, stop_after):
    from surefit.engine.setup import Placement

    together = {"connect": lambda _: joined_ranks(), "placement": Placement(rank, ["rank 0", "rank 1"])}
    return Here(task, settings, **together).train(stop_after).events()


def of_kind(events, kind):
    return [event for event in events if event["event"] == kind]
