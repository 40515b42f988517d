"""The supervisor of node 0, and of any one-machine run: it starts attempts, monitors and restarts them."""

import signal
import socket
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NoReturn

from surefit.core.problems import Problem, SurefitError
from surefit.launch import rendezvous
from surefit.launch.exit_codes import DONE, FAILED, INTERRUPTED, REFUSED, TERMINATED
from surefit.launch.node import NodeBase, Outcome
from surefit.launch.rendezvous import Node
from surefit.launch.restarts import JobEnded, RestartPolicy, WorkerFailure
from surefit.launch.watchdog import Watchdog
from surefit.launch.wire import Message
from surefit.logs.crashes import explained
from surefit.reporting.journal import Journal

_RECORDED = ("note", "plan", "step", "eval", "checkpoint")
# After a broken exchange, the worker that broke it is given this long to be found dead.
_PEER_EXIT_GRACE = 2.0


@dataclass
class Attempt:
    number: int
    watchdog: Watchdog
    store: list[object] | None = None
    broken: tuple[float, Message] | None = None
    named: set[Problem] = field(default_factory=set)


class Leader(NodeBase):
    def run(self, journal: Journal) -> Outcome:
        self._journal = journal
        self._nodes = [Node(0, socket.gethostname(), self.gpus)]
        self._stop_code: int | None = None
        self._stop_time = 0.0
        self._ever_trained = False
        try:
            if self.topology.nodes > 1:
                self._rendezvous()
            self._attempt_until_done()
        except JobEnded as ended:
            self._halt()
            for problem in ended.problems:
                self._record_problem(problem)
            status = {DONE: "done", FAILED: "failed", REFUSED: "failed"}.get(ended.code, "stopped")
            self._show(journal.finish(status, refused=ended.code == REFUSED))
            self._tell_nodes({"event": "finish", "code": ended.code, "summary": journal.summary})
            return Outcome(ended.code, journal.summary, journal.problems, self.received_signal)
        finally:
            self.workers.end()
            for node in self._nodes:
                if node.link:
                    node.link.close()

    def _rendezvous(self) -> None:
        ours = rendezvous.shared_settings(self.settings, self.topology)
        try:
            listener = rendezvous.Listener(self.topology, self.inbox)
        except SurefitError as error:
            raise JobEnded(REFUSED, *error.problems) from error
        told = None
        try:
            while awaited := sorted(set(range(self.topology.nodes)) - {node.rank for node in self._nodes}):
                if awaited != told:
                    self.show_awaited(awaited)
                    self._tell_nodes({"event": "awaited", "nodes": (told := awaited)})
                if time.monotonic() > self.join_deadline:
                    raise JobEnded(FAILED, self.never_joined(awaited))
                for message in self._messages():
                    if message["event"] == "join":
                        self._admit(message, ours)
                    elif message["event"] == "closed":  # It may come back.
                        self._nodes = [node for node in self._nodes if node.link is not message["link"]]
                if self._stop_code:
                    raise JobEnded(self._stop_code)
        finally:
            listener.close()
        self._nodes.sort(key=lambda node: node.rank)
        rendezvous.routable_addresses(self._nodes)
        joined = ", ".join(f"{node.name} at {node.address}" for node in self._nodes)
        self._record({"event": "note", "text": f"All have joined: {joined}."})

    def _admit(self, joiner: Message, ours: Message) -> None:
        try:
            problem = rendezvous.mismatch(joiner, ours, self._nodes)
            node = Node(joiner["node"], joiner["host"], joiner["gpus"], joiner["address"], joiner["link"])
        except (KeyError, AttributeError):  # Not surefit.
            joiner["link"].close()
            return
        node.heard = self.now
        self._nodes.append(node)
        if problem:
            raise JobEnded(REFUSED, problem)

    def _attempt_until_done(self) -> NoReturn:
        restarts = RestartPolicy(self.settings.launch.restarts)
        while True:
            try:
                self._attempt(restarts.made, restarts.micro_scale)
            except WorkerFailure as failure:
                self._halt()
                if self._stop_code:
                    raise JobEnded(self._stop_code, failure.problem.as_warning()) from None
                self._record_problem(restarts.grant(failure, self._journal.reach))

    def _attempt(self, number: int, micro_scale: float) -> NoReturn:
        """Run the workers once. Ends by raising JobEnded or WorkerFailure."""
        several = len(self._nodes) > 1
        hosts = [node for node in self._nodes for _ in node.gpus]
        names = [f"rank {rank}" + (f" on {node.name}" if several else "") for rank, node in enumerate(hosts)]
        neighbours = Counter(node.host for node in hosts)
        attempt = Attempt(number, Watchdog(names, self.stall_timeout, self.now))
        for node in self._nodes:
            node.heard = self.now
            order = {
                "event": "launch",
                "attempt": number,
                "names": names,
                "first_rank": hosts.index(node),
                "address": node.address,
                "neighbours": neighbours[node.host],
                "micro_scale": micro_scale,
            }
            (node.link.send if node.link else self.start_workers)(order)
        while True:
            for message in self._messages():
                if message["event"] == "closed":
                    self._check_links(closed=message["link"])
                elif message.get("attempt") == number:
                    attempt.watchdog.observe(message, self.now)
                    self._handle(attempt, message)
            self._check_links()
            self._check_workers(attempt)

    def _messages(self) -> Iterator[Message]:
        """One poll's messages, less those that mean the same at any stage."""
        for message in self.poll():
            if link := message.get("link"):
                sender = next((node for node in self._nodes if node.link is link), None)
                if sender:
                    sender.heard = self.now
                elif message["event"] != "join":
                    continue
            if message["event"] == "signal":
                self._request_stop(message["code"], message["name"])
            else:
                yield message
        if self.heartbeat_is_due():
            self._tell_nodes({"event": "status", **self.console.phase})
            self._journal.publish_state(self.console.phase["phase"])
            if self._journal.run.stop_request.exists() and not self._stop_code:
                self._request_stop(INTERRUPTED, "`surefit stop`")

    def _handle(self, attempt: Attempt, message: Message) -> None:
        kind, rank, watchdog = message["event"], message["rank"], attempt.watchdog
        event = {key: value for key, value in message.items() if key not in ("rank", "attempt", "link")}
        if kind in _RECORDED and rank == 0:
            self._record(event)
        elif kind == "problem" and Problem.from_json(event) not in attempt.named:
            attempt.named.add(Problem.from_json(event))
            self._record(event)
        elif kind == "start" and rank == 0:
            watchdog.begin_training(self.now)
            self._ever_trained = True
            self._record({**event, "pids": self._local_pids(watchdog)})
        elif kind == "beat" and message["terminated"] and not self._stop_code:
            self._request_stop(TERMINATED, "SIGTERM")
        elif kind == "output":
            self._journal.log(f"[rank {rank}] {message['text']}")
        elif kind == "flush":
            self.workers.tell({"event": "flushed"})
        elif kind == "ready":
            attempt.store = attempt.store or message["store"]
            if all(worker.ready for worker in watchdog.workers):
                self._tell_workers({"event": "store", "store": attempt.store})
        elif kind == "result":
            self._handle_result(attempt, message)
        elif kind == "exit":
            if message["code"] == -signal.SIGTERM and not watchdog.training:  # Before it could catch it.
                self._request_stop(TERMINATED, "SIGTERM")
            if not self._stop_code or watchdog.training:
                raise watchdog.exit_failure(rank, message["code"])

    def _handle_result(self, attempt: Attempt, result: Message) -> None:
        name = attempt.watchdog.workers[result["rank"]].name
        match result["status"]:
            case "done" if result["rank"] == 0:
                raise JobEnded(DONE)
            case "stopped" if result["rank"] == 0:
                raise JobEnded(self._stop_code or INTERRUPTED)
            case "refused" if result["rank"] == 0 or not attempt.watchdog.training:
                problems = [Problem.from_json(problem) for problem in result["problems"]]
                if result["rank"] >= len(self.gpus):
                    problems = [p if name in p.where else p.at(f"{name}: {p.where}") for p in problems]
                raise JobEnded(FAILED if self._ever_trained else REFUSED, *problems)
            case "refused" | "peer-lost":
                attempt.broken = attempt.broken or (self.now, result)
            case "crashed":
                self._journal.log(result["traceback"])
                fix = f"The traceback is in {self._journal.run.log}. If it recurs, please report it."
                problem = Problem(
                    "worker-crashed", name, *explained(result["traceback"], result["error"], fix)
                )
                if not self._ever_trained and not result["out_of_memory"]:
                    raise JobEnded(FAILED, problem)
                raise WorkerFailure(problem, result["out_of_memory"])

    def _check_workers(self, attempt: Attempt) -> None:
        watchdog = attempt.watchdog
        if self._stop_code and not watchdog.training:
            raise JobEnded(self._stop_code)  # Nothing has been done yet that could be lost.
        self.console.set_phase(*watchdog.current_phase())
        for problem in watchdog.stalls(self.now):
            if problem.severity == "error":
                raise WorkerFailure(problem)
            self._record_problem(problem)
        if attempt.broken and self.now - attempt.broken[0] > _PEER_EXIT_GRACE:
            result = attempt.broken[1]
            if result["status"] == "peer-lost":
                name = watchdog.workers[result["rank"]].name
                cause = f"its connection to the other processes broke: {result['error']}"
                raise WorkerFailure(Problem("connection-lost", name, cause, "Check the network."))
            # When all ranks refuse together, rank 0 saves first and has the last word.
            if watchdog.is_waiting(watchdog.workers[0]):
                raise JobEnded(FAILED, *map(Problem.from_json, result["problems"]))

    def _check_links(self, closed: object = None) -> None:
        for node in self._nodes[1:]:
            if node.link is closed or self.now - node.heard > self.link_timeout:
                raise JobEnded(FAILED, self.lost(node.name, closed=node.link is closed))

    def _request_stop(self, code: int, cause: str) -> None:
        if self._stop_code is None:
            self._stop_code, self._stop_time = code, self.now
            self._tell_workers({"event": "stop"})
            text = f"Stopping on {cause.replace('SIGINT', 'Ctrl-C')}, after saving."
            self._record({"event": "note", "text": f"{text} Ctrl-C again quits without saving."})
        elif cause == "SIGINT" and self.now - self._stop_time > 1:  # Launchers repeat a signal at once.
            raise JobEnded(self._stop_code)

    def _local_pids(self, watchdog: Watchdog) -> list[int | None]:
        adopted = self.topology.launcher != "surefit"
        hosts = [node for node in self._nodes for _ in node.gpus]
        local = [node.rank == 0 or (adopted and node.host == hosts[0].host) for node in hosts]
        return [worker.pid for worker, is_local in zip(watchdog.workers, local, strict=True) if is_local]

    def _halt(self) -> None:
        self.workers.end()
        self._tell_nodes({"event": "halt"})

    def _record_problem(self, problem: Problem) -> None:
        self._record({"event": "problem", **problem.to_json()})

    def _record(self, event: Message) -> None:
        self._show(self._journal.record(event))

    def _show(self, event: Message) -> None:
        self.console.show(event)
        self._tell_nodes({"event": "show", "message": event})

    def _tell_workers(self, message: Message) -> None:
        self.workers.tell(message)
        self._tell_nodes({"event": "tell", "message": message})

    def _tell_nodes(self, message: Message) -> None:
        for node in self._nodes:
            if node.link:
                node.link.send(message)
