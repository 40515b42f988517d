"""How soon surefit answers, and how soon it names each fault. Needs POSIX and a quiet machine.

From the repository's root: python -m benchmarks.reactions
"""

import tempfile
import time
from pathlib import Path

import psutil

from tests.launch.support import ENDLESS, free_port, node, problems, train, training
from tests.support import Command
from tests.toy.data import install, write_toy_data

TIMEOUT = 4


def show(what: str, began: float, less: float = 0) -> None:
    print(f"{time.monotonic() - began - less:5.2f} s  {what}")


def main() -> None:
    began = time.monotonic()
    Command("--help").finish()
    show("--help", began)
    with tempfile.TemporaryDirectory() as scratch:
        install(Path(scratch))
        run = Path(scratch, "run")
        job = {**write_toy_data(Path(scratch, "data")), **ENDLESS, "run.out": run, "checkpoint.every": 2}
        job |= {"launch.stall_timeout": TIMEOUT, "launch.join_timeout": TIMEOUT}

        began, command = time.monotonic(), node(job, 0, free_port())
        command.until(lambda: command.err)
        show("the first line", began)
        command.until(lambda: problems(run, "ranks-never-joined"))
        show("a missing node is named, past the join timeout", began, less=TIMEOUT)
        command.finish(1)

        command = train(job, "--procs", 2)
        psutil.Process(training(command, run)[1]).kill()
        began = time.monotonic()
        command.until(lambda: problems(run, "worker-died"))
        show("a killed worker is named", began)
        psutil.Process(training(command, run, starts=2)[1]).suspend()
        began = time.monotonic()
        command.until(lambda: problems(run, "worker-stuck"))
        show("a frozen worker is named, past the stall timeout", began, less=TIMEOUT)
        command.process.terminate()
        command.finish(143)


if __name__ == "__main__":
    main()
