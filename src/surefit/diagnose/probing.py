"""Running `doctor`'s probes, and naming the step at which one crashed or hung."""

import queue
import subprocess
import time
from typing import Any

from surefit.core.gpus import install_advice
from surefit.core.problems import Problem
from surefit.core.reporter import Reporter
from surefit.core.units import show_duration
from surefit.diagnose.probe import broken_library
from surefit.launch.child import ChildProcess
from surefit.launch.wire import Inbox, Message, drain, in_background
from surefit.launch.workers import worker_environment

STEP_TIMEOUT = 60.0
"""Seconds for one step. Loading a library gets three times as long, for slow disks and virus scanners."""


class _Probe(ChildProcess):
    def __init__(self, part: str, inbox: Inbox) -> None:
        self.part = part
        self.step: Message = {"name": "starting Python"}
        self.since = time.monotonic()
        # The adapters that these name are not loopback.
        environment = {k: v for k, v in worker_environment().items() if not k.endswith("_SOCKET_IFNAME")}
        super().__init__("surefit.diagnose.probe", part, environment, stderr=subprocess.DEVNULL)
        in_background(lambda: self._listen(inbox))

    def _listen(self, inbox: Inbox) -> None:
        for message in self.messages():
            inbox.put({**message, "probe": self})
        inbox.put({"event": "result", "error": self.ending(), "probe": self})


class Probing:
    def __init__(self, reporter: Reporter, timeout: float) -> None:
        self.facts: dict[str, Any] = {}
        self.problems: list[Problem] = []
        self._reporter, self._timeout = reporter, timeout
        self._running: list[_Probe] = []
        self._meeting: list[Message] = []

    def run(self) -> None:
        inbox: Inbox = queue.SimpleQueue()
        probes: list[_Probe] = []
        try:
            probes.extend(_Probe(part, inbox) for part in ("libraries", "0", "1"))
            self._running = list(probes)
            while self._running:
                for message in drain(inbox, 0.1):
                    if message["probe"] in self._running:
                        self._handle(message.pop("probe"), message)
                self._watch()
        finally:
            for probe in probes:
                probe.kill()
                probe.reap(timeout=2)

    def _handle(self, probe: _Probe, message: Message) -> None:
        match message.pop("event"):
            case "step":
                probe.step, probe.since = message, time.monotonic()
            case "facts":
                self.facts |= message
            case "problem":
                self._note(Problem.from_json(message))
            case "ready":
                self._meeting.append(message)
                probe.step = {"name": "waiting for the other process", "waits": True}
                if len(self._meeting) == 2:
                    store = next(ready["store"] for ready in self._meeting if ready["store"])
                    for rank in self._ranks():
                        rank.step, rank.since = {"name": "joining the other process"}, time.monotonic()
                        rank.send({"event": "store", "store": store})
            case "result":
                self._finish(probe, message.get("error"))

    def _watch(self) -> None:
        for probe in [probe for probe in self._running if not probe.step.get("waits")]:
            limit = self._timeout * (3 if "library" in probe.step else 1)
            if time.monotonic() - probe.since > limit and probe in self._running:
                self._finish(probe, f"there was no answer in {show_duration(limit)}")
        busy = [probe for probe in self._running if not probe.step.get("waits")]
        if busy and self._reporter.current.name != (name := min(busy, key=lambda p: p.since).step["name"]):
            self._reporter.phase(name)
        if not busy:  # A rank is waiting for one that has given up.
            self._running = []

    def _ranks(self) -> list[_Probe]:
        return [probe for probe in self._running if probe.part != "libraries"]

    def _finish(self, probe: _Probe, error: str | None) -> None:
        self._running.remove(probe)
        if error:
            self._note(self._failure(probe.step, error))
            if "group" in probe.step:  # The other rank could only fail in the same way, or wait.
                self._running = [other for other in self._running if other not in self._ranks()]

    def _note(self, problem: Problem) -> None:
        if all((known.id, known.where) != (problem.id, problem.where) for known in self.problems):
            self.problems.append(problem)

    def _failure(self, step: Message, error: str) -> Problem:
        if "library" in step:
            return broken_library(step["library"], error)
        cause = f"while {step['name']}, {error}"
        if step.get("group") == "cuda":
            fix = "Set NCCL_P2P_DISABLE=1 and try again. Until it works, train with --procs 1."
            return Problem("gpu-p2p-hang", "two GPUs", cause, fix)
        if "group" in step:
            fix = "Let Python reach 127.0.0.1 in any firewall. One process, the default here, needs none."
            return Problem("all-reduce-failed", "two processes", cause, fix, "warning")
        fix = f"See whether nvidia-smi works, or train with --device cpu. {install_advice()}"
        return Problem("device-unavailable", "torch", cause, fix)
