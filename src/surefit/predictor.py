"""The interface for using a finished model. It needs no corpus and no engine."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

from surefit.core.exports import Export, find_export
from surefit.core.model_folder import reading_model
from surefit.core.problems import Problem, SurefitError, refuse
from surefit.core.reporter import Reporter
from surefit.core.resolve import flatten
from surefit.core.settings import Settings

if TYPE_CHECKING:
    import torch

SettingsT = TypeVar("SettingsT", bound=Settings)
T = TypeVar("T")
Result = dict[str, Any]
_MEMORY_FOR_A_CPU_SIZED_BATCH, _LARGEST_BATCH_SCALE = 1_500_000_000, 16


@dataclass(frozen=True, eq=False)
class InMemory:
    """A sound or an image that was handed over in Python: a file's bytes, an array or a PIL image."""

    content: Any
    rate: int | None = None
    """Of an array of samples, if it is known."""
    name: str = ""
    language: str = ""
    most_seconds: float = float("inf")


@dataclass(frozen=True)
class Request:
    """What `predict` was given."""

    inputs: Sequence[Any] = ()
    """Paths as the user typed them; `-` is standard input. Or `InMemory`."""
    texts: Sequence[str] = ()
    out: Path | None = None
    """A folder for any files that prediction makes, which it writes through an `OutputFolder`."""
    direction: str | None = None
    """Which of a text model's directions is meant."""

    def expanded(self, expand: Callable[[list[str]], list[T]]) -> list[T | InMemory]:
        """The inputs in order, with each run of paths replaced by what `expand` finds there."""
        found: list[T | InMemory] = []
        for in_memory, run in groupby(self.inputs, lambda given: isinstance(given, InMemory)):
            items = list(run)
            found += items if in_memory else expand(items)
        return found

    @property
    def paths(self) -> Sequence[str]:
        """For a model that reads text."""
        if any(isinstance(given, InMemory) for given in self.inputs):
            fix = "Give the path of a text file, or text=."
            raise refuse("usage", "INPUT", "this model reads text, not bytes, sounds or images", fix)
        return self.inputs


@dataclass(frozen=True)
class Graph:
    """A model with its decoding, as one module from tensors to tensors, for `export`."""

    module: torch.nn.Module
    inputs: dict[str, dict[int, str]]
    """The name of each input, with the names of the axes that may vary."""
    outputs: list[str]
    examples: list[tuple[torch.Tensor, ...]]
    """The first is traced. All are compared with PyTorch, so they should differ along the varying axes."""
    metadata: dict[str, Any]
    """What a user of the file needs besides, such as the vocabulary. It is stored in the file as JSON."""
    keeps_names: bool = False
    """Whether the weights must stay as they are named and shaped, so that surefit can read them again."""


class Predictor(ABC, Generic[SettingsT]):
    """`settings.decode` may be replaced between calls, but for its keys that name another model."""

    reads_lines: ClassVar[bool] = False
    """Whether each result stands for a line of text, as in a pipe."""
    model: torch.nn.Module
    """Set, in fp32 on the CPU, by `load`."""
    fixed_by_export: ClassVar[tuple[str, ...]] = ()
    """The keys whose values are built into its `graph`."""
    batch_scale = 1
    """How many times a CPU's batch the device takes at once."""

    def __init__(self, folder: Path, settings: SettingsT, reporter: Reporter) -> None:
        self.settings, self.reporter = settings, reporter
        self.export = find_export(folder)
        if not self.export:
            self.load(folder)
            return
        import torch

        exported, asked = self.export.card["settings"], flatten(settings)
        for key in settings.given.intersection(self.fixed_by_export):
            if asked[key] != exported.get(key):
                fix = "Leave it out, or give it to `surefit export`."
                raise refuse("setting-conflict", key, "this was settled when the model was exported", fix)
        with reading_model(folder):
            self.load_export(self.export)
        self.model = torch.nn.Module()
        reporter.note(f"{self.export.runtime} runs this export, on the CPU.")

    @abstractmethod
    def load(self, folder: Path) -> None: ...

    def load_export(self, export: Export) -> None:
        """In place of `load`. The runtime holds the weights, so `model` stays empty."""
        raise refuse("model-unsupported", export.path, "this task opens no export", "Give the model itself.")

    def move_to(self, device: torch.device) -> None:
        self.model.to(device).eval()
        self.batch_scale = batch_scale_on(device)

    @abstractmethod
    def predict(self, request: Request) -> Iterator[Result]:
        """One result for each input, in order, each with `input`. One that cannot be read gets `failed`."""

    def failed(self, given: str, problem: Problem) -> Result:
        self.reporter.problem(problem)
        return {"input": given, "error": problem.cause}

    def graph(self) -> Graph | None:
        """The model as `export` writes it. None if it cannot be exported."""
        return None

    def unused_keys(self) -> dict[str, str]:
        """Patterns of the keys that have no effect on this model, each with the reason."""
        return {}

    @property
    def device(self) -> torch.device:
        return device_of(self.model)


def device_of(model: torch.nn.Module) -> torch.device:
    import torch

    return next((weight.device for weight in model.parameters()), torch.device("cpu"))


def groups_of(items: Iterable[T], count: int) -> Iterator[list[T]]:
    rest = iter(items)
    while True:
        group: list[T] = []
        try:
            group.extend(islice(rest, count))
        except SurefitError:  # What was read before the damage still counts.
            yield from [group] if group else []
            raise
        if not group:
            return
        yield group


def batch_scale_on(device: torch.device) -> int:
    """How many times a CPU's batch to take at once with a finished model, which is already there."""
    import torch

    if device.type != "cuda":
        return 1
    free = torch.cuda.mem_get_info(device)[0]
    return min(max(free // _MEMORY_FOR_A_CPU_SIZED_BATCH, 1), _LARGEST_BATCH_SCALE)
