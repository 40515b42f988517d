"""The interface between the engine and a task.

To score a finished model, the engine calls `load_model`, `read` and `prepare`, then `load_example`, `collate`
and `evaluate` for every micro-batch, and `score` at the end. To train, it calls `build` in place of
`load_model`, then `footprint` and `defaults`, `loss` for every micro-batch, and `save`.

A task never calls backward, touches ranks or prints. It refuses bad input by raising `SurefitError`, and
says everything else through `self.reporter`.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Literal, NamedTuple, Self, TypeVar

from surefit.core.choices import Choices
from surefit.core.problems import refuse
from surefit.core.reporter import Reporter
from surefit.core.settings import Settings
from surefit.models import EXAMPLE_LOSSES, Batch, LossSums

if TYPE_CHECKING:
    import numpy as np
    import torch
    from numpy.typing import NDArray

    from surefit.data.corpus import Corpus, Ids
    from surefit.metrics.breakdown import Breakdown
    from surefit.models.footprint import Footprint

SettingsT = TypeVar("SettingsT", bound=Settings)
CorpusT = TypeVar("CorpusT", bound="Corpus")
ExampleT = TypeVar("ExampleT")
T = TypeVar("T")

Split = Literal["train", "valid", "test"]


@dataclass(frozen=True)
class TrainDefaults:
    """A task's answers for the settings that the user left automatic. Sizes are in the task's unit."""

    basis: str
    """What they suit, such as "a small model from scratch". The plan gives it as their reason."""
    lr: float
    epochs: float
    smallest_batch: float
    largest_batch: float
    wanted_updates: int
    """The batch is the largest, within its bounds, that gives this many updates."""
    fewest_updates: int
    """A shorter run is warned that it will learn little."""
    micro_batch: float
    """The size of one forward pass on a CPU. A GPU halves the whole batch until it fits."""
    pretrained: bool = False
    """Whether the run starts from trained weights, which then compete for the best model."""
    warmup: float = 0.1
    schedule: str = "linear"
    weight_decay: float = 0.01
    clip: float = 1.0
    average: int = 1
    ema: float = 0.0
    """The decay of a running average of the weights, which is what gets scored and kept. 0 for none."""
    eval_cost: float = 0.4
    """The time to evaluate an example, over the time to train on it. It spaces the evaluations."""
    size_jitter: float = 0.05
    """How loosely batches are grouped by size: more mixes the examples better, and pads more."""


@dataclass(frozen=True)
class Scores:
    metrics: dict[str, float]
    samples: list[dict[str, str]] = field(default_factory=list)
    """A few outputs to show beside the truth, each with `where`, `truth` and `output`."""
    details: dict[str, Any] = field(default_factory=dict)
    """Whatever else `eval` should report that is not a number, such as a metric's signature."""
    worst: list[dict[str, Any]] = field(default_factory=list)
    """The outputs furthest from the truth, worst first. They are like `samples`, and those of speech also
    have `audio`: the `path`, `offset` and `seconds` of the clip."""
    empty: float = 0.0
    """The share of examples for which the model gave no output at all."""


class Truncated(NamedTuple):
    """What `evaluate` gives in place of an output that was cut off. `score` gets the output itself."""

    output: Any

    @staticmethod
    def unwrap(output: Any) -> Any:
        return output.output if isinstance(output, Truncated) else output


class Doubt(NamedTuple):
    signs: dict[str, float]
    """Measures of which more is worse. Each is judged against the same measure of the other examples."""
    reason: str
    """The likeliest fault, in plain words."""
    evidence: float = 0.0
    """From 0 to 1: how plainly it has a fault that a hard example would not have."""


@dataclass(frozen=True)
class Calibration:
    files: dict[str, bytes]
    """To be added to the model's folder, by name."""
    results: dict[str, Any]
    """Fields for the run's summary."""


@dataclass(frozen=True)
class Objective:
    """A loss and the weights that it trains. Each has an optimiser of its own."""

    name: str
    module: torch.nn.Module
    """From a `Batch` to `LossSums`, whose terms no other objective has. It may hold a frozen teacher."""
    parameters: dict[str, torch.nn.Parameter]
    """By their names in the task's model. The frozen ones among them are left alone."""
    lr_scale: float = 1.0
    part_scales: Mapping[str, float] = field(default_factory=dict)
    """Further factors on the rate, by how a weight's name begins. The first that fits counts."""


class Task(ABC, Generic[SettingsT, CorpusT, ExampleT]):
    """Enough for `eval`."""

    unit: ClassVar[Literal["seconds", "tokens", "images"]]
    """What `Corpus.sizes` counts."""
    metrics: dict[str, Literal["min", "max"]]
    """The scores that may pick the best model, and which way is better. The first is the default.
    The engine adds `loss`."""
    model: torch.nn.Module
    """Set, in fp32 on the CPU, by `build` or `load_model`. The engine moves it and sets its mode.
    Its `state_dict` must hold all that training changes."""
    untrained = False
    """True during the evaluation that comes before the first update."""

    def __init__(self, settings: SettingsT, reporter: Reporter) -> None:
        self.settings = settings
        self.reporter = reporter
        self.choices = Choices(settings, reporter)
        self.learnt_settings: dict[str, Any] = {}
        """Values found in training that go with the model, as if the user had given them."""

    def auto(self, key: str, value: T, reason: str) -> T:
        """The user's value for `key`, or else this one, which the plan and config.yaml show with `reason`."""
        return self.choices.auto(key, value, reason)

    def unused_keys(self) -> dict[str, str]:
        """Once the model is known: patterns of the keys that have no effect on it, each with the reason."""
        return {}

    @property
    def device(self) -> torch.device:
        return next(self.model.parameters()).device

    @abstractmethod
    def read(self, source: Path, split: Split) -> CorpusT:
        """Index the rows at `source`, noting bad ones as faults. `split` chooses within a corpus folder."""

    @abstractmethod
    def load_model(self, folder: Path) -> None:
        """Load a finished model as it is: one that `save` wrote, or a published one."""

    @abstractmethod
    def prepare(self, corpus: CorpusT) -> None:
        """With the model known, settle the sizes and reject the rows that it cannot take."""

    @abstractmethod
    def load_example(
        self, corpus: CorpusT, example: int, rng: np.random.Generator, training: bool
    ) -> ExampleT:
        """Read and augment one example, with `rng` as the only source of chance.

        Runs on loader threads, so it must not use the model or torch's generator. `SurefitError` skips it.
        """

    @abstractmethod
    def counts(self, example: ExampleT) -> dict[str, float]:
        """For each term of the loss, how many things (tokens, frames, points) this example adds to it."""

    @abstractmethod
    def collate(self, examples: Sequence[ExampleT]) -> Batch: ...

    @abstractmethod
    def evaluate(self, batch: Batch) -> tuple[LossSums, list[Any]]:
        """The loss sums, and each example's output as plain JSON data, for `score`."""

    @abstractmethod
    def score(self, corpus: CorpusT, ids: Sequence[int], outputs: Sequence[Any]) -> Scores:
        """Score the whole corpus at once."""

    def breakdown(self, corpus: CorpusT, ids: Sequence[int], outputs: Sequence[Any]) -> Breakdown:
        """The same example by example, for `eval --out`, `compare` and `audit`."""
        cause = f"the task {self.settings.task} gives no scores for single examples"
        raise refuse(
            "model-unsupported", self.settings.model.name, cause, "Use `surefit eval` without --out."
        )

    def doubts(self, corpus: CorpusT, ids: Sequence[int], outputs: Sequence[Any]) -> list[Doubt]:
        """What speaks against each label, besides its loss."""
        return [Doubt({}, "the model finds it unusually hard") for _ in ids]

    @abstractmethod
    def micro_batch(self, examples: int, total_size: float) -> float:
        """The size of one forward pass."""

    def for_eval(self) -> Task[Any, Any, Any]:
        """The task that `eval` uses, which may take rows that training cannot."""
        return self

    @abstractmethod
    def trainable(self) -> TrainTask[Any, Any, Any]:
        """This task, or a refusal that says why it cannot be trained."""


class TrainTask(Task[SettingsT, CorpusT, ExampleT]):
    syncs_batch_norm = False
    """Whether GPUs share batch norm's statistics. Only if every pass calls each such layer once."""
    has_adapters = False
    """Whether small adapters learn on a frozen model, which a GPU then holds in half precision."""
    is_sharded = False
    """Set by the engine. A training pass must then call each of the footprint's blocks as a module, once."""
    on_gpu = False
    """Set by the engine, before `build`."""
    planned_device = "cpu"
    """Set by the engine, before `build`: where another model that prepares the data may run."""
    is_check = False
    """Set by the engine. `check` only tries such a model, and does not wait for its work."""
    example_losses: torch.Tensor | None = None
    """Of the last training pass, if its loss tells them."""
    step = 0
    """Set by the engine: the update that is being made. It is 0 in the dry run."""
    blank_steps = 1000
    """For so many updates, or half of a shorter run, it is no fault if the model writes nothing."""
    blank_output_id = "output-blank"
    """The problem that is named if the model goes on writing nothing."""

    def trainable(self) -> Self:
        return self

    def micro_batch(self, examples: int, total_size: float) -> float:
        return self.defaults(examples, total_size).micro_batch

    def is_one_corpus(self, paths: Sequence[Path]) -> bool:
        """Whether several paths are to be read together, as the two sides of a text are, and not mixed."""
        return False

    def sources(self, value: Any) -> list[Any]:
        """Those in a setting such as `data.train`. Each is a path, or a list of the files of one corpus."""
        paths = [Path(item) for item in value] if isinstance(value, list) else [Path(value)]
        return [paths] if paths[1:] and self.is_one_corpus(paths) else paths

    def own_validation(self, source: Path) -> CorpusT | None:
        """The validation split that comes with the training data at `source`, if there is one."""
        return None

    @abstractmethod
    def build(self, train: CorpusT) -> None:
        """Make the model to be trained, with its vocabulary. torch's generator is already seeded.

        Every process and every resume calls this and must get the same vocabulary and shapes. So derive
        them from all rows, not from those whose files happen to be readable today.
        """

    @abstractmethod
    def defaults(self, examples: int, total_size: float) -> TrainDefaults:
        """Defaults for this model on this much training data. It changes nothing."""

    def outline(self) -> torch.nn.Module | None:
        """Before `build`: the published network from its config alone, to plan memory before any download."""
        return None

    def smaller_models(self) -> Iterable[tuple[str, torch.nn.Module]]:
        """Names and outlines, largest first, to suggest when this model does not fit."""
        return ()

    def footprint(self, network: torch.nn.Module) -> Footprint:
        """Of the model as it was built, or of an outline."""
        from surefit.models.footprint import Footprint

        return Footprint()

    def add_lora(self, rank: int) -> None:
        """Called only if the footprint lists layers that can be adapted."""
        raise NotImplementedError

    def will_train_on(self, corpus: CorpusT, ids: Ids) -> None:
        """The rows for training. An augmentation that mixes examples must draw only on these."""

    def will_train_for(self, epochs: float, steps: int) -> None:
        """The run's length, however it was given. By the clock, it is an estimate."""

    def repeats(self, corpus: CorpusT, ids: Ids) -> NDArray[np.float32] | None:
        """How often, on average, an epoch shows each of `ids`. None shows each once."""
        return None

    @abstractmethod
    def loss(self, batch: Batch) -> LossSums:
        """The training pass."""

    def objectives(self) -> list[Objective]:
        """All take their gradients at the same weights and with the same randomness, then step together."""
        from surefit.models.loss_module import LossModule

        def loss(batch: Batch) -> LossSums:
            sums = self.loss(batch)
            self.example_losses = batch.get(EXAMPLE_LOSSES)  # A parallel wrapper may have copied the batch.
            return sums

        return [Objective("model", LossModule(self.model, loss), dict(self.model.named_parameters()))]

    @abstractmethod
    def save(self, folder: Path) -> None:
        """Write the model, usable alone, into an empty folder. Nothing may be a pickle."""

    def calibration_source(self) -> str | None:
        """A hash of what `calibrate` would learn from. None if there is nothing to fit."""
        return None

    def calibrate(self, model: Path, corpus: CorpusT, ids: Ids) -> Calibration:
        """After training, on one rank: fit what goes with the saved `model` on these validation rows."""
        raise NotImplementedError

    def describe(self, corpus: CorpusT, example: int) -> str | None:
        """One example as the model sees it, shown with the plan."""
        return None

    def initialise(self, batch: Batch) -> None:
        """Set weights from the first update's whole batch. Called once, on one rank, never on a resume."""

    def write_samples(self, corpus: CorpusT, ids: Sequence[int], folder: Path) -> None:
        """After an evaluation, write WAV and PNG files into `folder`, making it first if there are any."""

    def enable_gradient_checkpointing(self) -> None:
        """Called only if the footprint says that the model can."""
        raise NotImplementedError


@dataclass(frozen=True)
class Demo:
    """A small job whose data has been written to a folder."""

    about: str
    settings: dict[str, Any]
    """Dotted keys, as in `{"data.train": ...}`."""
    predict: list[str]
    """Arguments that follow `surefit predict MODEL` in the command suggested at the end."""


@dataclass(frozen=True)
class TaskSpec:
    """How surefit finds a task. The module that holds it must import quickly, without torch."""

    settings: type[Settings]
    create: str
    """`module:name` of a callable that takes the settings and a reporter and returns the `Task`."""
    predictor: str
    """The same for the `Predictor`. This one takes the model's folder first."""
    default_model: str
    fallback_model: str | None = None
    """Is trained in place of the default, if that cannot be downloaded."""
    model_types: tuple[str, ...] = ()
    """The `model_type` values, in a published model's config.json, that this task opens by default."""
    hub_task: str = ""
    """What the Hugging Face hub calls it."""
    example_input: str = "INPUT"
    """For the command in a model's card."""
    suggester: str | None = None
    """`module:name` of the `Suggester`'s class."""
    demo: str | None = None
    """`module:name` of a function that writes data into the given folder and returns a `Demo`."""
    example_takes_langs: bool = False
    """Whether the command in a model's card names a direction."""
