"""The layout of a run folder, and who may write to it."""

import itertools
import re
import shutil
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from surefit.core.files import read_json, rename, tsv_line
from surefit.core.model_folder import CARD, RETIRED_MODEL
from surefit.core.problems import Problem, SurefitError, first_line, refuse, warning
from surefit.core.version import __version__

RUN_FORMAT = 2
"""The version of everything in a run folder but `model/`, which has its own."""


@dataclass(frozen=True)
class RunRecord:
    """How a run began, as `run.json` has it."""

    asked: dict[str, Any]
    """The settings as given, by dotted key."""
    chosen: dict[str, Any]
    """The same, with the automatic ones filled in."""
    device: str
    first_format: int = RUN_FORMAT
    models: dict[str, str] = field(default_factory=dict)
    """The fingerprint of each model on this machine that a setting names, by key."""
    first_version: str = __version__


class RunFolder:
    def __init__(self, path: Path | str) -> None:
        self.path = Path(path)
        self.checkpoints = self.path / "checkpoints"
        self.model = self.path / "model"
        self.retired_model = self.path / RETIRED_MODEL
        self.candidates = self.path / "candidates"
        self.frozen = self.path / "frozen"
        self.damaged = self.path / "damaged"
        self.samples = self.path / "samples"
        self.tensorboard = self.path / "tensorboard"
        self.events = self.path / "events.jsonl"
        self.log = self.path / "log.txt"
        self.skipped = self.path / "skipped.tsv"
        self.dropped = self.path / "dropped.tsv"
        self.example_losses = self.path / "example-losses.safetensors"
        self.trackers = self.path / "trackers.json"
        self.summary = self.path / "summary.json"
        self.report = self.path / "report.html"
        self.config = self.path / "config.yaml"
        self.data_record = self.path / "data.safetensors"
        self.record = self.path / "run.json"
        self.live = self.path / ".live.json"
        self.stop_request = self.path / ".stop"
        self._lock = self.path / ".lock"

    @classmethod
    def of_model(cls, folder: Path) -> "RunFolder":
        """The run that a model is in. If it is in none, nothing will be found there."""
        return cls(folder.parent if folder.name == "model" else folder)

    def _entries(self) -> list[Path]:
        """What a run has written, with its work first and the record that explains that work last."""
        work = (self.checkpoints, self.frozen, self.model, self.retired_model, self.candidates, self.damaged)
        history = (
            self.samples,
            self.tensorboard,
            self.events,
            self.log,
            self.skipped,
            self.dropped,
            self.summary,
        )
        records = (
            self.example_losses,
            self.trackers,
            self.config,
            self.report,
            self.data_record,
            self.record,
        )
        return [path for path in (*work, *history, *records) if path.exists()]

    def is_run(self) -> bool:
        """Other tools use the same names, so the content must tell. One file will do: any may be damaged."""
        return (
            {"format", "surefit", "asked"} <= self.read(self.record).keys()
            or {"format", "status", "best_step"} <= self.read(self.summary).keys()
            # A user may well keep a copy of the settings in a folder of their own.
            or (self.data_record.is_file() and _starts_with(self.config, b"# surefit "))
            or self._has_just_begun()
        )

    def _has_just_begun(self) -> bool:
        # Ours is empty. Taking another tool's lock would empty it.
        is_ours = self._lock.is_file() and self._lock.stat().st_size == 0
        return is_ours and (not self._entries() or self.is_busy())

    def saved_steps(self) -> list[tuple[int, Path]]:
        """The finished checkpoints, oldest first."""
        found = ((re.fullmatch(r"step-(\d+)", path.name), path) for path in self.checkpoints.glob("step-*"))
        return sorted((int(match[1]), path) for match, path in found if match)

    def has_work(self) -> bool:
        """A model that is still the one the run started from is no work."""
        has_model = self.model.exists() and self.read(self.model / CARD).get("step") != 0
        return bool(self.saved_steps()) or has_model or self.retired_model.exists()

    def missing_checkpoint(self) -> Problem | None:
        """If the run's record has it further on than any checkpoint that is left."""
        summary, left = self.read(self.summary), max((step for step, _ in self.saved_steps()), default=0)
        saved, trained = summary.get("steps"), self.read(self.model / CARD).get("step")
        if isinstance(saved, int) and saved > left:
            state = "finished at" if summary.get("status") == "done" else "had saved"
            rest = f"the newest checkpoint left is that of step {left}" if left else "no checkpoint is left"
            cause = f"this run {state} step {saved}, but {rest}"
        elif trained and not left:
            cause = f"this run reached step {trained}, but no checkpoint is left, so it begins again"
        else:
            return None
        fix = (
            "If they were moved, put them back. To go on from its model, give --model RUN and another --out."
        )
        return warning("checkpoint-missing", self.checkpoints, cause, fix)

    def read(self, file: Path) -> dict[str, Any]:
        """One of the folder's informative JSON files, or nothing if it is absent or unreadable."""
        try:
            content = read_json(file)
        except (OSError, ValueError):
            return {}
        return content if isinstance(content, dict) else {}

    def is_busy(self) -> bool:
        if not self._lock.exists():
            return False
        try:
            with FileLock(self._lock, timeout=0):
                return False
        except Timeout:
            return True
        except OSError:  # Someone else's folder: go by whether its supervisor still writes.
            return time.time() - self.read(self.live).get("time", 0) < 30

    def check_usable(self) -> None:
        if self.path.exists() and not self.path.is_dir():
            raise refuse("out-unusable", self.path, "this is a file", "Give --out a folder.")
        hidden = [path for path in (self.path / ".model", self.stop_request, self.live) if path.exists()]
        if not self.is_run() and (foreign := self._entries() + hidden):
            cause = f"this is not a run folder, and a run would overwrite its {foreign[0].name}"
            raise refuse("out-unusable", self.path, cause, "Give --out a new or empty folder.")

    @contextmanager
    def owned(self) -> Iterator[None]:
        """Hold the folder. The system releases the lock if this process dies, so it is never stale."""
        self.check_usable()
        lock = FileLock(self._lock)
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock.acquire(timeout=1)  # `surefit status` takes it for an instant.
        except Timeout:
            raise SurefitError(self.busy_problem()) from None
        except OSError as error:
            cause = f"the run folder cannot be written: {first_line(error)}"
            raise refuse("out-unusable", self.path, cause, "Give --out a folder you can write to.") from error
        try:
            self.stop_request.unlink(missing_ok=True)
            self.live.unlink(missing_ok=True)
            yield
        finally:
            self.live.unlink(missing_ok=True)
            self.stop_request.unlink(missing_ok=True)
            lock.release()

    def busy_problem(self) -> Problem:
        live = self.read(self.live)
        owner = f" (process {live['pid']} on {live['host']})" if "pid" in live else ""
        fix = "Wait for it, end it with `surefit stop`, or give this run another --out."
        return Problem("run-busy", str(self.path), f"another run is using this folder{owner}", fix)

    def move_aside(self) -> Path | None:
        """Make room for a fresh start. Files that the user put here stay."""
        entries = self._entries()
        if not entries:
            return None
        names = (self.path.with_name(f"{self.path.name}.old-{number}") for number in itertools.count(1))
        aside = next(name for name in names if not name.exists())
        try:
            aside.mkdir()
            for entry in entries:
                shutil.move(entry, aside / entry.name)
        except OSError as error:
            cause = f"the old run could not be moved to {aside}: {first_line(error)}"
            fix = "Close programs that have its files open, or give another --out."
            raise refuse("out-unusable", self.path, cause, fix) from error
        return aside

    def move_back(self, aside: Path) -> None:
        """Undo `move_aside`, after a start that trained nothing."""
        for entry in self._entries():
            shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
        for entry in aside.iterdir():
            shutil.move(entry, self.path / entry.name)
        aside.rmdir()

    def place_for_damaged(self, name: str) -> Path:
        self.damaged.mkdir(exist_ok=True)
        return self.damaged / f"{name}.{len(list(self.damaged.iterdir())) + 1}"

    def tidy(self) -> None:
        """Undo what a kill in the middle of a save left behind."""
        if self.retired_model.exists() and not self.model.exists():
            rename(self.retired_model, self.model)
        drafts = [*self.checkpoints.glob(".step-*"), *self.candidates.glob(".step-*")]
        for leftover in (*drafts, self.retired_model, self.path / ".model"):
            shutil.rmtree(leftover, ignore_errors=True)

    def note_dropped(self, rows: Iterable[Sequence[str]]) -> None:
        with self.dropped.open("wb") as file:
            file.writelines(map(tsv_line, rows))

    def note_skipped(self, problems: Iterable[Problem], *, anew: bool = False) -> None:
        with self.skipped.open("wb" if anew else "ab") as file:
            if not file.tell():
                file.write(tsv_line(("where", "id", "cause", "fix")))
            file.writelines(tsv_line((each.where, each.id, each.cause, each.fix)) for each in problems)


def _starts_with(path: Path, start: bytes) -> bool:
    with suppress(OSError), path.open("rb") as file:
        return file.read(len(start)) == start
    return False
