"""What every supervisor does, whether it leads the job or follows node 0."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from surefit.core.problems import Problem
from surefit.core.settings import Settings
from surefit.core.units import parse_duration, show_duration
from surefit.launch.topology import Topology
from surefit.launch.wire import Inbox, Message, drain
from surefit.launch.workers import Workers
from surefit.reporting.console import Console

_POLL_INTERVAL = 0.1
_LONGEST_LINK_TIMEOUT = 20.0


@dataclass(frozen=True)
class Outcome:
    code: int
    summary: dict[str, Any]
    problems: list[Problem] = field(default_factory=list)
    signal: str | None = None
    """The signal that stopped the run, if this process received one."""


class NodeBase:
    def __init__(
        self, settings: Settings, topology: Topology, gpus: list[int | None], inbox: Inbox, console: Console
    ) -> None:
        self.settings, self.topology, self.gpus = settings, topology, gpus
        self.inbox, self.console = inbox, console
        self.workers = Workers(inbox)
        self.stall_timeout = parse_duration(settings.launch.stall_timeout)
        self.link_timeout = max(min(self.stall_timeout, _LONGEST_LINK_TIMEOUT), 3)
        self.join_deadline = time.monotonic() + parse_duration(settings.launch.join_timeout)
        self.received_signal: str | None = None
        self.now = 0.0
        """Seconds for which this supervisor has been awake, so that Ctrl-Z or a closed lid blames no one."""
        self._last_poll = time.monotonic()
        self._last_heartbeat = -1.0

    def poll(self) -> Iterator[Message]:
        """Wait a moment, and yield what has arrived."""
        self.workers.measure()
        moment = time.monotonic()
        self.now += min(moment - self._last_poll, 1.0)
        self._last_poll = moment
        for message in drain(self.inbox, _POLL_INTERVAL):
            if message["event"] == "signal" and "link" not in message:
                self.received_signal = self.received_signal or message["name"]
            yield message

    def heartbeat_is_due(self) -> bool:
        if self.now - self._last_heartbeat < 0.5:
            return False
        self._last_heartbeat = self.now
        return True

    def start_workers(self, order: Message) -> None:
        """`order` is node 0's word on where this node's workers stand in the job."""
        common = {**order, "event": "assignment", "settings": self.settings.model_dump(mode="json")}
        common["given"] = sorted(self.settings.given)
        common.pop("link", None)
        ranks = enumerate(self.gpus, order["first_rank"])
        self.workers.start([{**common, "rank": rank, "gpu": gpu} for rank, gpu in ranks])

    def show_awaited(self, ranks: Iterable[int]) -> None:
        self.console.set_phase(f"waiting for {_name_nodes(ranks)}", announce=True)

    def never_joined(self, ranks: Iterable[int], detail: str = "") -> Problem:
        assert self.topology.coordinator
        host, port = self.topology.coordinator
        cause = f"did not join at {host}:{port} within {self.settings.launch.join_timeout}{detail}"
        fix = (
            "Start the same command on every machine, each with its own --node-rank, and check that no "
            "firewall blocks that port. launch.join_timeout sets the wait."
        )
        return Problem("ranks-never-joined", _name_nodes(ranks), cause, fix)

    def lost(self, name: str, closed: bool) -> Problem:
        cause = f"it has been silent for {show_duration(self.link_timeout)}: the link is cut or it is frozen"
        if closed:
            cause = "its connection closed: its process was killed, or its machine went down"
        fix = "When it is back, run the same command on every machine; the run resumes from its checkpoint."
        return Problem("node-lost", name, cause, fix)


def _name_nodes(ranks: Iterable[int]) -> str:
    return ", ".join(f"node {rank}" for rank in ranks)
