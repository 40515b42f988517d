"""A worker process: it takes an assignment from its supervisor, trains, and reports all the while."""

import faulthandler
import os
import signal
import sys
import threading
import time
import traceback
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NoReturn

from surefit.core.environment import collect_garbage_seldom
from surefit.core.problems import SurefitError, first_line
from surefit.core.reporter import Reporter
from surefit.launch.child import Channel
from surefit.launch.wire import Message, in_background

_BEAT_INTERVAL = 0.25
_FRAMES_SHOWN = 8


def main() -> NoReturn:
    collect_garbage_seldom()
    channel = Channel()
    # The terminal's signals reach the whole process group; the supervisor decides what they mean.
    for name in ("SIGINT", "SIGHUP", "SIGBREAK"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda *_: setattr(channel, "terminated", True))
    faulthandler.enable()

    reporter = Reporter(channel.send)
    reporter.phase("loading PyTorch")
    channel.send({"event": "hello", "pid": os.getpid()})
    in_background(lambda: _beat(channel, reporter))
    channel.send({"event": "result", **_work(channel.receive("assignment"), channel, reporter)})
    with suppress(OSError):
        sys.stdout.flush()
    # Leaving would break the others' last exchange, so wait to be ended.
    while True:
        time.sleep(60)


def _work(assignment: Message, channel: Channel, reporter: Reporter) -> Message:
    from surefit.engine.device import is_out_of_memory
    from surefit.engine.distributed.ranks import PeerLost, is_broken_link

    try:
        return {"status": _train(assignment, channel, reporter)}
    except SurefitError as error:
        return {"status": "refused", "problems": [problem.to_json() for problem in error.problems]}
    except PeerLost as error:
        return {"status": "peer-lost", "error": str(error)}
    except Exception as error:
        if is_broken_link(error):
            return {"status": "peer-lost", "error": first_line(error)}
        crash = {"error": f"{type(error).__name__}: {first_line(error)}", "traceback": traceback.format_exc()}
        return {"status": "crashed", **crash, "out_of_memory": is_out_of_memory(error)}


def _train(assignment: Message, channel: Channel, reporter: Reporter) -> str:
    import torch

    from surefit.core.run_folder import RunFolder
    from surefit.engine.distributed.group import open_group
    from surefit.engine.setup import Placement, build_context
    from surefit.engine.trainer import Trainer
    from surefit.registry import task_spec
    from surefit.reporting.tensorboard import TensorBoardWriter

    settings = task_spec(assignment["settings"]["task"]).settings.model_validate(assignment["settings"])
    settings = settings.with_given(assignment["given"])
    place = Placement(*(assignment[key] for key in ("rank", "names", "gpu", "micro_scale", "neighbours")))
    if "OMP_NUM_THREADS" not in os.environ:
        torch.set_num_threads(max(torch.get_num_threads() // assignment["neighbours"], 1))
    if place.rank == 0:
        reporter.listeners.append(TensorBoardWriter(RunFolder(settings.run.out or "")).add)
    connect = partial(open_group, place.rank, len(place.names), assignment["address"], channel.meet, reporter)
    context = build_context(settings, reporter, connect, place)
    return Trainer(context, lambda: channel.stop_requested, channel.flush_events).run()


def _beat(channel: Channel, reporter: Reporter) -> None:
    """The stack goes with every beat, since a frozen process cannot be asked for it afterwards."""
    main_thread = threading.main_thread().ident or 0
    while True:
        frames = traceback.walk_stack(sys._current_frames()[main_thread])
        stack = [
            f"{Path(frame.f_code.co_filename).name}:{line} in {frame.f_code.co_name}"
            for frame, line in frames
            if frame.f_code.co_name not in ("_call_impl", "_wrapped_call_impl")
        ]
        phase = reporter.current
        beat = {
            "event": "beat",
            "phase": phase.name,
            "fraction": phase.done / phase.total if phase.total else None,
            "ticks": reporter.ticks,
            "waiting": reporter.waiting,
            "exchanges": reporter.exchanges(),
            "terminated": channel.terminated,
            "stack": stack[:_FRAMES_SHOWN],
        }
        channel.send(beat)
        time.sleep(_BEAT_INTERVAL)
