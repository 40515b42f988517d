"""`check`: all of train's checks, in this process, writing nothing to the run folder."""

import os
from contextlib import suppress
from typing import Any

from surefit.api.settings import Keys, Source, overrides, training_settings
from surefit.core.environment import prepare_for_torch
from surefit.core.outputs import check_writable
from surefit.core.problems import Problem, SurefitError, collecting, verdict
from surefit.core.run_folder import RunFolder
from surefit.core.settings import Settings
from surefit.launch.supervise import check_model_is_elsewhere
from surefit.launch.topology import find_topology, local_gpus
from surefit.reporting.console import Console


def check(
    task: Source, *files: Source, settings: Keys = None, fresh: bool = False, **flags: Any
) -> dict[str, Any]:
    """Make all of `train`'s checks. Returns `ok`, `problems` and `plan`, and does not raise for a problem."""
    with Console() as console:
        console.greet("check")
        try:
            resolved = training_settings([task, *files], overrides(flags, settings))
        except SurefitError as error:
            return verdict(error.problems)
        return run_checks(resolved, fresh, console)


def run_checks(settings: Settings, fresh: bool, console: Console) -> dict[str, Any]:
    events: list[dict[str, Any]] = []
    reporter = console.reporter()
    reporter.listeners.append(events.append)
    reporter.phase("loading PyTorch")
    prepare_for_torch()
    import torch

    from surefit.engine.setup import CheckOnly, build_context
    from surefit.engine.setup.building import OnlyMemoryPlanned

    errors: list[Problem] = []
    neighbours, nodes, resumes = 1, 1, False
    with collecting(errors):
        topology = find_topology(settings, os.environ)
        neighbours, nodes = len(local_gpus(settings, topology)), topology.nodes
    with collecting(errors):
        _check_folder(settings, RunFolder(settings.run.out or ""))
        resumes = not fresh
        if resumes and (gap := RunFolder(settings.run.out or "").missing_checkpoint()):
            reporter.problem(gap)
    with collecting(errors), torch.random.fork_rng(devices=[]), suppress(OnlyMemoryPlanned):
        build_context(
            settings, reporter, check=CheckOnly(neighbours * nodes, neighbours, not resumes, errors)
        )
    for problem in errors:
        reporter.problem(problem)
    plan = next((event for event in events if event["event"] == "plan"), {})
    problems = [Problem.from_json(event) for event in events if event["event"] == "problem"]
    return verdict(problems, {key: value for key, value in plan.items() if key != "event"})


def _check_folder(settings: Settings, run: RunFolder) -> None:
    check_model_is_elsewhere(settings, run)
    run.check_usable()
    if run.is_busy():
        raise SurefitError(run.busy_problem())
    check_writable(run.path)
