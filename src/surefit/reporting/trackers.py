"""MLflow and W&B, as readers of the events. Each has a thread, so that neither can hold up a run."""

import math
import os
import queue
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from surefit.core.extras import require_extra
from surefit.core.files import write_json
from surefit.core.problems import Problem, SurefitError, first_line, warning
from surefit.core.reporter import Event
from surefit.core.resolve import flatten
from surefit.core.run_folder import RunFolder
from surefit.core.settings import Settings

_CLOSE_TIMEOUT = 20.0
_MOST_WAITING, _AT_ONCE = 100_000, 100
Numbers = list[tuple[int, dict[str, float]]]
"""Steps, each with its values by name."""


class _MLflow:
    def __init__(self, run: RunFolder, settings: dict[str, Any], earlier: str | None) -> None:
        os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
        import mlflow

        self._entities, self._client = mlflow.entities, mlflow.MlflowClient()
        self.id = earlier or self._begin(run, settings)
        self._client.update_run(self.id, "RUNNING")

    def _begin(self, run: RunFolder, settings: dict[str, Any]) -> str:
        name = os.environ.get("MLFLOW_EXPERIMENT_NAME", "surefit")
        known = self._client.get_experiment_by_name(name)
        experiment = known.experiment_id if known else self._client.create_experiment(name)
        id = self._client.create_run(experiment, run_name=run.path.name).info.run_id
        self._client.log_batch(
            id, params=[self._entities.Param(key, str(value)[:500]) for key, value in settings.items()]
        )
        return id

    def log(self, numbers: Numbers) -> None:
        now = int(time.time() * 1000)
        metrics = [
            self._entities.Metric(name, value, now, step)
            for step, own in numbers
            for name, value in own.items()
        ]
        self._client.log_batch(self.id, metrics)

    def finish(self, status: str) -> None:
        self._client.set_terminated(self.id, {"done": "FINISHED", "stopped": "KILLED"}.get(status, "FAILED"))


class _WandB:
    def __init__(self, run: RunFolder, settings: dict[str, Any], earlier: str | None) -> None:
        os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
        import wandb

        project, folder = os.environ.get("WANDB_PROJECT", "surefit"), os.environ.get("WANDB_DIR", run.path)
        quiet = wandb.Settings(console="off", silent=True)
        self._run = wandb.init(
            project=project,
            name=run.path.name,
            dir=folder,
            id=earlier,
            resume="allow",
            config=settings,
            settings=quiet,
        )
        # W&B's own step cannot go back, as a resumed run's does.
        self._run.define_metric("*", step_metric="step")
        self.id = self._run.id

    def log(self, numbers: Numbers) -> None:
        for step, own in numbers:
            self._run.log({"step": step, **own})

    def finish(self, status: str) -> None:
        self._run.finish(int(status == "failed"))


_CLIENTS: dict[str, type[_MLflow | _WandB]] = {"mlflow": _MLflow, "wandb": _WandB}


class Trackers:
    def __init__(self, run: RunFolder, settings: Settings) -> None:
        self._run, self._lock = run, threading.Lock()
        self._settings = {
            key: value for key, value in flatten(settings).items() if value not in (None, [], {})
        }
        self._queues = {name: queue.Queue[Event](_MOST_WAITING) for name in settings.report.to}
        self._threads: dict[str, threading.Thread] = {}
        self._problems: list[Problem] = []

    def add(self, event: Event) -> None:
        if event["event"] == "plan":
            self._settings |= {key: choice["value"] for key, choice in event["choices"].items()}
        for name, events in self._queues.items():
            if event["event"] == "start" and name not in self._threads:
                self._threads[name] = threading.Thread(target=self._follow, args=(name, events), daemon=True)
                self._threads[name].start()
            if event["event"] in ("step", "eval", "end"):
                with suppress(queue.Full):
                    events.put_nowait(event)

    def news(self) -> list[Problem]:
        return [self._problems.pop(0) for _ in range(len(self._problems))]

    def close(self, waiting: Callable[[str], None]) -> None:
        deadline = time.monotonic() + _CLOSE_TIMEOUT
        for name, thread in self._threads.items():
            waiting(f"waiting for {name}")
            thread.join(max(deadline - time.monotonic(), 0))
            if thread.is_alive():
                self._fail(
                    name,
                    f"it has not answered in {_CLOSE_TIMEOUT:g} seconds",
                    "Check its address and your login.",
                )

    def _follow(self, name: str, events: queue.Queue[Event]) -> None:
        try:
            require_extra(name, "report.to", "it")
            client = _CLIENTS[name](self._run, self._settings, self._run.read(self._run.trackers).get(name))
            with self._lock:
                write_json(self._run.trackers, self._run.read(self._run.trackers) | {name: client.id})
            while True:
                batch = [events.get(), *(events.get() for _ in range(min(events.qsize() - 1, _AT_ONCE)))]
                client.log([(event["step"], _numbers(event)) for event in batch if event["event"] != "end"])
                if batch[-1]["event"] == "end":
                    return client.finish(batch[-1]["status"])
        except SurefitError as error:
            self._fail(name, error.problems[0].cause, error.problems[0].fix)
        except Exception as error:  # Whatever goes wrong in there must not end the run.
            self._fail(name, first_line(error), "Check its address and your login.")

    def _fail(self, name: str, cause: str, fix: str) -> None:
        problem = warning(
            "tracker-failed",
            "report.to",
            f"{name} gets no more of this run: {cause}",
            f"{fix} The run is not affected.",
        )
        self._problems.append(problem)


def _numbers(event: Event) -> dict[str, float]:
    if event["event"] == "step":
        numbers = {f"train/{name}": event[name] for name in ("loss", "lr", "grad_norm")}
    else:
        numbers = {f"valid/{name}": value for name, value in event["metrics"].items()}
    return {name: value for name, value in numbers.items() if value is not None and math.isfinite(value)}
