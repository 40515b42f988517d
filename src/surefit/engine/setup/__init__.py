"""From settings to a run that is ready to train. `train`, `check` and the tests all start here."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace

from surefit.core.problems import Problem, SurefitError, collecting
from surefit.core.reporter import Reporter
from surefit.core.run_folder import RunFolder, RunRecord
from surefit.core.settings import Settings
from surefit.engine.checkpoint.record import read_record
from surefit.engine.context import TrainContext
from surefit.engine.device import Hardware, absent_gpu, choose_hardware
from surefit.engine.distributed.ranks import Ranks
from surefit.engine.setup.checks import bad_rows, load_task
from surefit.engine.setup.examples import check_ranks_agree, choose_examples, recall_examples
from surefit.engine.setup.plan import make_plan


@dataclass(frozen=True)
class Placement:
    """Where the launcher put this process."""

    rank: int = 0
    names: Sequence[str] = ("rank 0",)
    """Of all ranks, as messages call them."""
    gpu: int | None = None
    micro_scale: float = 1.0
    """Below 1 after a worker was killed for its memory."""
    neighbours: int = 1
    """The processes on this machine, this one among them."""


@dataclass(frozen=True)
class CheckOnly:
    """`check` plans a run of `processes` in one process, and writes nothing."""

    processes: int
    neighbours: int
    fresh: bool
    problems: Sequence[Problem]
    """Those found so far, to be reported with the rest."""


def build_context(
    settings: Settings,
    reporter: Reporter,
    connect: Callable[[Hardware], Ranks] | None = None,
    placement: Placement | None = None,
    check: CheckOnly | None = None,
) -> TrainContext:
    """Goes as far as it can before refusing, so that every problem is reported at once."""
    run, placement = RunFolder(settings.run.out or ""), placement or Placement()
    notes: list[str] = []
    reporter.listeners.append(lambda event: notes.append(event["text"]) if event["event"] == "note" else None)
    problems, record, ranks = list(check.problems if check else ()), None, Ranks(reporter)
    with collecting(problems) if check else nullcontext():
        if placement.rank == 0 and not (check and check.fresh):
            record = read_record(run, settings)
    hardware, processes = None, check.processes if check else len(placement.names)
    with collecting(problems):
        asked, procs = settings.hardware, settings.launch.procs if check else processes
        found = (check and absent_gpu(asked)) or choose_hardware(asked, reporter, placement.gpu, procs)
        hardware = replace(found, neighbours=(check or placement).neighbours)
        ranks = connect(hardware) if connect else ranks
        if stored := ranks.broadcast(record and vars(record)):
            record = RunRecord(**stored)
    with collecting(problems):
        task, corpora = load_task(settings, record, reporter, hardware, processes, bool(check))
    if problems or not hardware:
        raise SurefitError(*problems)
    hardware = hardware.suited_to(task.model, settings.hardware.precision)

    if ranks.is_main and not record and not check:
        with suppress(OSError):  # The check of the disk names the cause.
            run.note_skipped(bad_rows(corpora), anew=True)
            if corpora[0].excluded is not None:
                run.note_dropped(corpora[0].exclusions())
    reporter.phase("planning")
    check_ranks_agree(task, corpora, hardware, ranks, placement.names)
    if record:
        train, valid = recall_examples(task, corpora, run, ranks)
    else:
        train, valid = choose_examples(task, corpora, None if check else run.skipped, ranks)
    context = TrainContext(settings, task, train, valid, hardware, ranks, reporter, run)
    make_plan(context, placement.micro_scale, processes, notes)
    return context
