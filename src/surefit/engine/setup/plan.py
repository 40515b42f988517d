"""From a model and its examples to a plan: the batches, the length, and how long it will take."""

from dataclasses import replace
from functools import partial
from typing import Any

import torch

from surefit.core.files import free_space
from surefit.core.hub import without_weights
from surefit.core.problems import refuse, warning
from surefit.core.resolve import flatten, model_keys, schema_keys, with_values
from surefit.core.run_folder import RunRecord
from surefit.core.settings import FREE, Settings
from surefit.core.units import counted, parse_duration, show_bytes, show_duration
from surefit.data.splits import overlap
from surefit.engine.checkpoint.base_model import local_models
from surefit.engine.checkpoint.files import bytes_in, peek_state
from surefit.engine.checkpoint.record import START_OVER
from surefit.engine.checkpoint.state import TrainState, split_state
from surefit.engine.context import TrainContext
from surefit.engine.device import naming_compiler_failures
from surefit.engine.optim import Length
from surefit.engine.setup.batches import peak_memory, size_batches
from surefit.engine.setup.defaults import choose_optimisation, evaluation_interval
from surefit.engine.setup.memory import Parts
from surefit.engine.setup.placing import adapt_model, place_model
from surefit.engine.setup.strategy import MemoryPlanner
from surefit.task import TrainDefaults

_DAY = 86400


def make_plan(context: TrainContext, micro_scale: float, processes: int, notes: list[str]) -> None:
    """Settles all that `context` has left open, and reports the plan, with the `notes` made so far."""
    asked, task, reporter = context.settings, context.task, context.reporter
    began = task.choices.record
    done = peek_state(context.run) if began else TrainState()
    done = TrainState(*context.ranks.broadcast([done.step, done.seconds]))
    if problem := overlap(context.train, context.valid):
        reporter.problem(problem)

    defaults = task.defaults(len(context.train), context.train.total_size)
    context.starts_trained = defaults.pretrained
    planner = _settle_model(context, defaults, processes)
    with naming_compiler_failures():
        pace = size_batches(context, defaults, planner, micro_scale, processes)
    length = context.length = Length.of(context.settings.train, context.batches.steps_per_epoch)

    # `check` times one process. More GPUs add speed, but processes on a CPU only share it out.
    speed_up = processes / context.ranks.size if context.hardware.device.type == "cuda" else 1
    seconds_per_unit = pace.seconds_per_unit / speed_up
    size_per_step = context.batches.size_per_epoch / context.batches.steps_per_epoch
    seconds_per_step = size_per_step * seconds_per_unit + pace.seconds_per_update
    steps = length.steps or (
        max(round(length.seconds / seconds_per_step), 1) if seconds_per_step else defaults.wanted_updates
    )
    task.will_train_for(context.settings.train.epochs or steps / context.batches.steps_per_epoch, steps)
    for key in task.unused_keys():
        task.choices.pop(key, None)
    evaluation_size = context.valid.total_size * defaults.eval_cost
    every = evaluation_interval(context.settings, steps, steps * size_per_step, evaluation_size)
    every = task.choices.auto("eval.every", every, "evaluations take a tenth of the run at most", again=True)
    task.choices.auto(
        "batch.micro",
        pace.micro_budget,
        f"the costliest pass of this size fits in {show_bytes(planner.limit)}",
        again=True,
    )
    context.settings = with_values(task.choices.settled(), {"batch.micro": pace.micro_budget})
    context.micro_budget = pace.micro_budget
    _explain(context, asked, processes)

    steps_left = max(steps - done.step, 0)
    training = steps_left * seconds_per_step if length.steps else max(length.seconds - done.seconds, 0)
    evaluations = 2 + (max(steps_left - 1, 0) // every if isinstance(every, int) and length.steps else 0)
    seconds = training + evaluations * evaluation_size * seconds_per_unit
    memory = _plan_saves(context, planner, processes, seconds)
    plan = _describe(context, steps, done.step, seconds) | planner.describe(memory)
    plan |= {"world_size": processes, "notes": list(notes)}
    reporter.event("plan", **plan)
    if not length.reached(done.step, done.seconds):
        _advise(context, defaults, plan)

    device, models = context.hardware.device.type, local_models(asked)
    context.record = RunRecord(flatten(asked), flatten(context.settings), device, models=models)
    if began:  # What was chosen again is in config.yaml, from which the run must resume as well.
        keys = schema_keys(type(asked))
        again = {key: context.record.chosen[key] for key in task.choices if FREE not in keys[key].metadata}
        places = {key: context.record.chosen[key] for key in model_keys(asked)}
        context.record = replace(began, chosen=began.chosen | again | places)


def _settle_model(context: TrainContext, defaults: TrainDefaults, processes: int) -> MemoryPlanner:
    """Choose a way to train that fits in memory, and put the model on its device in that way."""
    task, hardware = context.task, context.hardware
    planner = MemoryPlanner(task, hardware, processes)
    planner.limit = min(context.ranks.all_gather_json(planner.limit))
    planner.averaged = bool(task.settings.train.ema if task.settings.train.ema is not None else defaults.ema)
    longest = float(max(context.train.sizes.max(), context.valid.sizes.max()))
    strategy = planner.choose(task.model, longest, defaults.pretrained)
    planner.record_choices()
    choose_optimisation(task, defaults, bool(strategy.lora))
    context.settings = task.choices.settled()
    will_train = partial(task.will_train_on, context.train.corpus, context.train.ids)
    if hardware.absent:
        with without_weights():
            will_train()
        return planner
    adapt_model(context, strategy)
    if context.settings.hardware.memory:
        hardware.limit_memory(planner.limit)
    place_model(context, strategy, planner.model.footprint.blocks)
    with context.parallel.whole_model(), hardware.autocast():
        will_train()
    return planner


def _plan_saves(context: TrainContext, planner: MemoryPlanner, processes: int, seconds: float) -> Parts:
    """The peak memory. A checkpoint is written in the background only if there is room for its copy."""
    parts = peak_memory(context, planner, context.micro_budget, processes)
    every, copy = context.settings.checkpoint.every, 12 * planner.model.trainable(planner.strategy)
    on_host = context.hardware.device.type != "cuda"
    has_room = not on_host or sum(parts.values()) + copy <= planner.limit
    context.saves_in_background = has_room and planner.strategy.parallel != "fsdp"
    if on_host and context.saves_in_background and isinstance(every, str) and seconds > parse_duration(every):
        parts["checkpoint's copy"] = copy
    return parts


def _explain(context: TrainContext, asked: Settings, processes: int) -> None:
    """The choices that follow the machine or the data, and any given value that could not be kept."""
    chosen, hardware, now = context.task.choices, context.hardware, flatten(context.settings)
    on_gpu = hardware.device.type != "cpu"
    chosen.explain("hardware.device", hardware.device.type, f"{'a' if on_gpu else 'no'} usable GPU was found")
    chosen.explain("hardware.precision", hardware.precision, hardware.reason)
    chosen.explain("hardware.threads", torch.get_num_threads(), "OMP_NUM_THREADS, or a share of the cores")
    chosen.explain("hardware.loaders", hardware.loaders, "by the device and the cores")
    chosen.explain("launch.procs", f"{processes} in all", "one for each GPU or launcher task, else one")
    if context.valid.corpus is context.train.corpus:
        chosen.explain("data.valid", "held out", "the data has no validation split")
    else:
        chosen.explain("data.valid", context.valid.corpus.name, "the data's own split")
    chosen.explain("data.encoding", "detected", "each file is read as Unicode where it can be")
    for key, value in flatten(asked).items():
        if key == "batch.micro" and value not in (None, now[key]):
            cause = f"memory ran out in passes of {value:g} {context.task.unit}; using {now[key]:g}"
            context.reporter.problem(warning(hardware.oom_id, key, cause, "Leave it out."))
        elif key in asked.given and key in chosen and chosen[key].binding and value != now[key]:
            cause = f"this run began with a surefit that took {value} as {now[key]:g}, and goes on so"
            fix = f"For the value itself: {START_OVER}"
            context.reporter.problem(warning("setting-unused", key, cause, fix))


def _describe(context: TrainContext, steps: int, resume_step: int, seconds: float) -> dict[str, Any]:
    settings, corpus, batches = context.settings, context.train.corpus, context.batches
    readable = next((int(id) for id in context.train.ids if id not in corpus.faults), None)
    return {
        "task": settings.task,
        "model": settings.model.name,
        "train_examples": len(context.train),
        "train_size": float(corpus.true_sizes[context.train.ids].sum(dtype=float)),
        "unit": context.task.unit,
        "valid_examples": len(context.valid),
        "valid_source": "held out" if context.valid.corpus is corpus else context.valid.corpus.name,
        "example": None if readable is None else context.task.describe(corpus, readable),
        "device": context.hardware.device.type,
        "device_name": context.hardware.name,
        "precision": context.hardware.precision,
        "precision_reason": context.hardware.reason,
        "backend": None if context.ranks.size == 1 else "nccl" if context.ranks.gpu_group else "gloo",
        "steps": steps,
        "by_the_clock": context.length.steps is None,
        "epochs": steps / batches.steps_per_epoch,
        "examples_per_step": batches.examples_per_epoch / batches.steps_per_epoch,
        "lr": settings.optim.lr,
        "resume_step": resume_step,
        "estimated_seconds": None if context.hardware.absent else round(seconds, 2),
        "out": settings.run.out,
        "choices": context.task.choices.to_json(),
    }


def _advise(context: TrainContext, defaults: TrainDefaults, plan: dict[str, Any]) -> None:
    """Enough updates, a sensible length, and enough disk."""
    if plan["steps"] < defaults.fewest_updates:
        cause = (
            f"this run makes only {counted(plan['steps'], 'update')}, and a model like this needs at least "
            f"{defaults.fewest_updates:,} to learn; its scores may not move at all"
        )
        fix = f"Train for longer, as with --steps {defaults.wanted_updates}, or lower --batch-size."
        context.reporter.problem(warning("too-few-updates", "the plan", cause, fix))
    if plan["examples_per_step"] < plan["world_size"] and context.hardware.device.type == "cuda":
        cause = f"an update has fewer examples than there are GPUs ({plan['world_size']}), so some will idle"
        context.reporter.problem(
            warning("gpus-idle", "the plan", cause, "Lower --procs, or raise --batch-size.")
        )
    if context.hardware.absent:
        return
    if plan["estimated_seconds"] > _DAY and not context.settings.train.time:
        hardware = "A GPU" if context.hardware.device.type == "cpu" else "More GPUs"
        cause = f"on this {plan['device']} the run will take about {show_duration(plan['estimated_seconds'])}"
        fix = (
            f"{hardware} would help most. Or fit it to the time you have (--time 8h), choose a smaller or a "
            "pretrained model, or take part of the data (data.limit=N)."
        )
        context.reporter.problem(warning("long-run", "the plan", cause, fix))
    if context.ranks.is_main:
        _check_disk(context, plan["parameters"], plan["trainable_parameters"])


def _check_disk(context: TrainContext, weights: int, trainable: int) -> None:
    changing = bytes_in(split_state(context.task.model)[0])
    frozen = 4 * max(weights - trainable, 0)
    model, checkpoint = (
        changing + frozen,
        changing + 8 * trainable + changing * bool(context.settings.train.ema),
    )
    candidates = kept if (kept := context.settings.train.average or 1) > 1 else 0
    frozen *= not context.run.frozen.exists()
    # A new save is written before an old one is removed.
    checkpoints = 3 - min(len(context.run.saved_steps()), 2)
    at_most = frozen + checkpoints * checkpoint + 2 * model + candidates * changing
    free = free_space(context.run.path)
    if free < at_most:
        cause = f"the run's saves need up to {show_bytes(at_most)}, and the disk has {show_bytes(free)} free"
        fix = "Free some space, or give --out a folder on another disk."
        if free < frozen + checkpoint + model:
            raise refuse("disk-space", context.run.path, cause, fix)
        context.reporter.problem(warning("disk-space", context.run.path, cause, fix))
