import os
import socket
import sys

import pytest

from tests.support import Command, as_arguments, events

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
ENDLESS = {"train.steps": 100_000, "toy.pause": 0.01, "eval.every": 100_000}


def train(settings, *arguments, **options):
    return Command("train", "toy", *as_arguments(settings), *arguments, **options)


def training(command, run, starts=1, step=3):
    """Wait until attempt number `starts` has made a few updates; returns its workers' process ids."""

    def under_way():
        log = events(run)
        beginnings = [place for place, event in enumerate(log) if event["event"] == "start"]
        if len(beginnings) >= starts:
            attempt = log[beginnings[starts - 1] :]
            return sum(event["event"] == "step" for event in attempt) >= step and attempt[0]["pids"]
        return None

    return command.until(under_way)


def problems(run, id):
    return [event for event in events(run, "problem") if event["id"] == id]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def node(settings, rank, port, *arguments, nodes=2, host="127.0.0.1", **options):
    return train(
        settings,
        "--nodes",
        nodes,
        "--node-rank",
        rank,
        "--coordinator",
        f"{host}:{port}",
        *arguments,
        **options,
    )
