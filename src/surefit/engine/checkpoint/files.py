"""Checkpoints on disk: written whole or not at all, and verified when read."""

import json
import shutil
import time
import zlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file

from surefit.core.files import flush_folder, follow_umask, free_space, read_json, rename
from surefit.core.problems import Problem, SurefitError, first_line, refuse, too_new, warning
from surefit.core.reporter import Reporter
from surefit.core.run_folder import RUN_FORMAT, RunFolder
from surefit.core.units import show_bytes, show_duration
from surefit.core.written import WrittenFiles, carry_over, checksum, move_out
from surefit.engine.checkpoint.state import Tensors, TrainState
from surefit.engine.checkpoint.streaming import Fetch, write_tensors

_KEPT = 2
_STATE, _MODEL, _OPTIMISER = "state.json", "model.safetensors", "optimizer.safetensors"


@dataclass(frozen=True)
class Checkpoint:
    state: TrainState
    weights: Tensors
    optimizer_state: Tensors
    frozen: str | None
    """The digest of the frozen weights, which the run holds apart. In format 1, `weights` has them."""


def save_checkpoint(
    run: RunFolder,
    checkpoint: Checkpoint,
    space_timeout: float,
    reporter: Reporter,
    fetch: Fetch = torch.Tensor.detach,
) -> None:
    def fill(folder: Path) -> None:
        checksums = {}
        for name, tensors in ((_MODEL, checkpoint.weights), (_OPTIMISER, checkpoint.optimizer_state)):
            write_tensors(folder / name, tensors, fetch)
            checksums[name] = checksum(folder / name, partial(reporter.advance, 0))
        progress = asdict(checkpoint.state)
        checksums["progress"] = _checksum_of(progress, checkpoint.frozen)
        state = {"format": RUN_FORMAT, "progress": progress, "frozen": checkpoint.frozen, "crc32": checksums}
        (folder / _STATE).write_text(json.dumps(state, indent=1), encoding="utf-8")

    size = bytes_in(checkpoint.weights) + bytes_in(checkpoint.optimizer_state)
    save_folder(run.checkpoints / f"step-{checkpoint.state.step:09d}", fill, size, space_timeout, reporter)
    for _, old in run.saved_steps()[:-_KEPT]:
        discard(old, reporter)


def discard(folder: Path, reporter: Reporter) -> None:
    """Hide it first, so that a kill cannot leave half of it looking whole."""
    hidden = folder.with_name(f".{folder.name}")
    try:
        move_out(written_in(folder, reporter), reporter.problem)
        rename(folder, hidden)
    except OSError:
        return  # Another program has it open. The next save tries again.
    shutil.rmtree(hidden, ignore_errors=True)


def load_newest(run: RunFolder, reporter: Reporter) -> Checkpoint | None:
    """The newest checkpoint that is whole. Damaged ones are named and moved to `damaged/`."""
    saved = run.saved_steps()
    while saved:
        step, folder = saved.pop()
        reporter.phase(f"reading the checkpoint of step {step}")
        try:
            return _load(folder, reporter)
        except (FileNotFoundError, ValueError, KeyError, TypeError) as error:
            fallback = f"step {saved[-1][0]}" if saved else "the beginning"
            cause = f"this checkpoint is damaged ({first_line(error)}); going back to {fallback}"
            fix = f"Nothing to do. It is kept in {run.damaged}; if this recurs, check the disk."
            reporter.problem(warning("checkpoint-truncated", folder, cause, fix))
            rename(folder, run.place_for_damaged(folder.name))
        except OSError as error:  # Not known to be damaged, so it must not be passed over.
            cause = f"this checkpoint cannot be read: {first_line(error)}"
            raise refuse("checkpoint-unreadable", folder, cause, "Check its permissions and disk.") from error
    return None


def _load(folder: Path, reporter: Reporter) -> Checkpoint:
    state = read_json(folder / _STATE)
    if state["format"] > RUN_FORMAT:
        raise too_new(folder, "checkpoint")
    if _checksum_of(state["progress"], state.get("frozen")) != state["crc32"]["progress"]:
        raise ValueError(f"{_STATE} fails its checksum")
    for name in (_MODEL, _OPTIMISER):
        if checksum(folder / name, partial(reporter.advance, 0)) != state["crc32"][name]:
            raise ValueError(f"{name} fails its checksum")
    tensors = load_file(folder / _MODEL), load_file(folder / _OPTIMISER)
    return Checkpoint(TrainState(**state["progress"]), *tensors, state.get("frozen"))


def _checksum_of(progress: object, frozen: str | None) -> int:
    return zlib.crc32(f"{json.dumps(progress)}{frozen or ''}".encode())


def peek_state(run: RunFolder) -> TrainState:
    """Where the newest checkpoint claims to stand, unverified: good enough for a plan."""
    for _, folder in run.saved_steps()[-1:]:
        with suppress(OSError, ValueError, KeyError, TypeError):
            claimed = read_json(folder / _STATE)["progress"]
            return TrainState(int(claimed["step"]), float(claimed["seconds"]))
    return TrainState()


def frozen_digests(run: RunFolder) -> set[str]:
    """What the checkpoints claim that their frozen weights are, unverified."""
    claims = (run.read(folder / _STATE).get("frozen") for _, folder in run.saved_steps())
    return {digest for digest in claims if isinstance(digest, str)}


def bytes_in(tensors: Mapping[str, torch.Tensor]) -> int:
    return sum(tensor.numel() * tensor.element_size() for tensor in tensors.values())


def save_weights(target: Path, weights: Tensors, space_timeout: float, reporter: Reporter) -> None:
    size = bytes_in(weights)
    save_folder(target, lambda folder: write_tensors(folder / _MODEL, weights), size, space_timeout, reporter)


def load_weights(folder: Path) -> Tensors:
    """What `save_weights` wrote, or nothing if that is damaged or gone."""
    written = WrittenFiles(folder)
    try:
        return {} if written.stamps and not written.is_unedited(_MODEL) else load_file(folder / _MODEL)
    except (OSError, SafetensorError):
        return {}


def save_folder(
    target: Path, fill: Callable[[Path], None], size: int, space_timeout: float, reporter: Reporter
) -> None:
    """`size` is the space needed, for the message. A failed write is retried until the timeout."""
    draft, retired = target.with_name(f".{target.name}"), target.with_name(f".{target.name}.old")
    deadline = None
    while True:
        try:
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir(parents=True)
            fill(draft)
            follow_umask(draft)
            written_in(draft, reporter).add_all()
            flush_folder(draft)
            kept = carry_over(written_in(target, reporter), draft)
            if target.exists():
                shutil.rmtree(retired, ignore_errors=True)
                rename(target, retired)
            rename(draft, target)
            shutil.rmtree(retired, ignore_errors=True)
            for problem in kept:
                reporter.problem(problem)
            return
        except (OSError, SafetensorError) as error:
            shutil.rmtree(draft, ignore_errors=True)
            if retired.exists() and not target.exists():
                rename(retired, target)
            if deadline is None:
                deadline = time.monotonic() + space_timeout
                fix = f"Free some disk space now: the save is tried again for {show_duration(space_timeout)}."
                reporter.problem(_failure(target, size, error, fix).as_warning())
            elif time.monotonic() >= deadline:
                fix = "Free that much disk space, then run the same command. Earlier saves are intact."
                raise SurefitError(_failure(target, size, error, fix)) from error
            reporter.phase("waiting for disk space")
            time.sleep(min(space_timeout, 2))


def written_in(folder: Path, reporter: Reporter) -> WrittenFiles:
    return WrittenFiles(folder, tick=partial(reporter.advance, 0))


def _failure(target: Path, size: int, error: Exception, fix: str) -> Problem:
    needed, free = show_bytes(size), show_bytes(free_space(target))
    cause = f"saving failed: it needs {needed} and the disk has {free} free ({first_line(error)})"
    return Problem("checkpoint-write-failed", str(target), cause, fix)
