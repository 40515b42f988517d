"""Running a training job from this process, as node 0 or as one of the others."""

import os
import queue
from pathlib import Path

from surefit.core.problems import refuse
from surefit.core.run_folder import RunFolder
from surefit.core.settings import Settings
from surefit.launch.follower import Follower
from surefit.launch.leader import Leader
from surefit.launch.node import Outcome
from surefit.launch.signals import signals_into
from surefit.launch.topology import find_topology, local_gpus
from surefit.launch.wire import Inbox
from surefit.report.console import Console
from surefit.report.journal import Journal


def supervise(settings: Settings, fresh: bool, console: Console) -> Outcome:
    """Raises SurefitError if the job cannot even begin; later problems are shown and returned."""
    inbox: Inbox = queue.SimpleQueue()
    with signals_into(inbox):
        topology = find_topology(settings, os.environ)
        console.set_phase("looking for GPUs")
        gpus = local_gpus(settings, topology)
        if topology.node_rank > 0:
            if topology.launcher != "surefit":
                console.mute()  # The launcher merges every task's output, and node 0 says it all.
            return Follower(settings, topology, gpus, inbox, console).run()

        run = RunFolder(settings.run.out or "")
        check_model_is_elsewhere(settings, run)
        with run.owned():
            run.tidy()
            aside = run.move_aside() if fresh else None
            with Journal(run, console) as journal:
                if aside:
                    console.show(journal.record({"event": "note", "text": f"The old run is now in {aside}."}))
                return Leader(settings, topology, gpus, inbox, console).run(journal)


def check_model_is_elsewhere(settings: Settings, run: RunFolder) -> None:
    model = Path(settings.model.name or "")
    if model.is_absolute() and model.resolve() in (run.path.resolve(), run.model.resolve()):
        cause = "the run would replace the very model that it starts from"
        fix = "Give another --out. To lengthen this run, repeat its first command with a greater length."
        raise refuse("out-unusable", run.path, cause, fix)
