"""The supervisor of a node other than 0. It runs its workers as node 0 says, and watches the link."""

import time

from surefit.core.problems import Problem
from surefit.launch.exit_codes import FAILED
from surefit.launch.node import NodeBase, Outcome
from surefit.launch.rendezvous import connect, join_message
from surefit.launch.wire import Link, Message, in_background


class Follower(NodeBase):
    _link: Link | None = None
    _awaited: tuple[int, ...] = (0,)
    _connect_error = ""
    _heard = 0.0

    def run(self) -> Outcome:
        self._problems: list[Problem] = []
        self.show_awaited(self._awaited)
        in_background(lambda: connect(self.topology, self.join_deadline, self.inbox, self._note_error))
        try:
            while True:
                for message in self.poll():
                    if outcome := self._handle(message):
                        return outcome
                if outcome := self._check():
                    return outcome
        finally:
            self.workers.end()
            if self._link:
                self._link.close()

    def _handle(self, message: Message) -> Outcome | None:
        kind = message["event"]
        if "link" not in message:
            if kind == "signal" and self._awaited:
                return Outcome(message["code"], {"status": "stopped"}, signal=self.received_signal)
            if self._link:
                self._link.send(message)
            return None
        self._heard = self.now
        match kind:
            case "connected":
                link = self._link = message["link"]
                link.send(join_message(self.settings, self.topology, self.gpus, link.local_address))
            case "awaited":
                self._awaited = tuple(message["nodes"])
                self.show_awaited(self._awaited)
            case "launch":
                self._awaited = ()
                self.start_workers(message)
            case "tell":
                self.workers.tell(message["message"])
            case "halt":
                self.workers.end()
            case "status":
                self.console.set_phase(message["phase"], message["fraction"])
            case "show":
                self._show(message["message"])
            case "finish":
                return Outcome(message["code"], message["summary"], self._problems, self.received_signal)
            case "closed":
                return self._fail(self.lost("node 0", closed=True))
        return None

    def _check(self) -> Outcome | None:
        if self._awaited and time.monotonic() > self.join_deadline:
            detail = f" ({self._connect_error})" if self._connect_error and not self._link else ""
            return self._fail(self.never_joined(self._awaited, detail))
        if self._link and self.now - self._heard > self.link_timeout:
            return self._fail(self.lost("node 0", closed=False))
        if self._link and self.heartbeat_is_due():
            self._link.send({"event": "pulse"})
        return None

    def _fail(self, problem: Problem) -> Outcome:
        self.console.muted = False
        self._show({"event": "problem", **problem.to_json()})
        return Outcome(FAILED, {"status": "failed"}, self._problems)

    def _show(self, event: Message) -> None:
        if event["event"] == "problem":
            self._problems.append(Problem.from_json(event))
        self.console.show(event)

    def _note_error(self, error: str) -> None:
        self._connect_error = error
