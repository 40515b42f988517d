"""The settings that every task shares. A task subclasses a section to add keys or change defaults.

A key whose default is None is chosen automatically. The plan and config.yaml give the choice and its reason.
"""

import re
from collections.abc import Iterable
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, PrivateAttr

from surefit.core.units import parse_bytes, parse_duration


class Marker:
    """A fact about a key, attached with `Annotated`."""


IS_PATH = Marker()
"""The value is a path (or a list of them), made absolute against the file or folder it was given in."""
MAYBE_PATH = Marker()
"""The value is a name, or a path if such a path exists."""
FREE = Marker()
"""The value may differ when a run is resumed."""
TAKES_NONE = Marker()
"""`none` is a value of its own here, and does not ask for the automatic one."""


def _duration(value: str) -> str:
    if parse_duration(value) <= 0:
        raise ValueError("expected a duration above zero")
    return value


def _bytes(value: str) -> str:
    parse_bytes(value)
    return value


def _seconds_by_default(value: Any) -> Any:
    return f"{value}s" if str(value).replace(".", "", 1).isdecimal() else value


def _interval(value: Any) -> int | str:
    if not str(value).strip().isdecimal():
        try:
            return _duration(str(value))
        except ValueError:
            raise ValueError("expected a number of steps, such as 50, or a duration, such as 5m") from None
    if int(value) < 1:
        raise ValueError("expected at least 1 step")
    return int(value)


Duration = Annotated[str, AfterValidator(_duration)]
Bytes = Annotated[str, AfterValidator(_bytes)]
Timeout = Annotated[Duration, BeforeValidator(_seconds_by_default)]
Interval = Annotated[int | str, BeforeValidator(_interval)]
Count = Annotated[int, Field(ge=1, le=10**12)]
Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]
Share = Annotated[float, Field(ge=0, le=1)]


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        protected_namespaces=(),
        defer_build=True,
    )


class ModelSettings(Section):
    name: Annotated[str | None, MAYBE_PATH] = None
    """A hub name, a model folder, an earlier run, a built-in size, or `tiny` (random weights, for trials)."""
    freeze: list[str] = []
    """Parts left untrained, by name or pattern: `feature_extractor`, `encoder.layers.[0-5]`."""
    dropout_scale: NonNegative = 1.0
    """Multiplies every dropout and layer-drop rate, up to a rate of 0.95; 0 turns them off."""
    gradient_checkpointing: Annotated[bool | None, FREE] = None
    """Recompute activations in the backward pass: less memory, more time. Default: if memory is short."""
    lora: Annotated[int, Field(ge=0, le=1024)] | None = None
    """Train only low-rank adapters of this rank; 0 is off. Default: 16 if the whole model would not fit."""
    quantize: Annotated[Literal["none", "8bit", "4bit"] | None, TAKES_NONE] = None
    """With LoRA, hold the frozen weights in so many bits. Default: only if nothing else fits."""


class MixPart(Section):
    train: str | Annotated[list[str], Field(min_length=1)]
    weight: Annotated[float, Field(ge=1e-3, le=1e3)] = 1.0


def _mapping(value: Any) -> Any:
    """From `{transcript: orth, path: 1}`, or the same without the braces, as a command line has it."""
    if isinstance(value, str):
        pairs = (re.split("[:=]", item, maxsplit=1) for item in value.strip("{} ").split(",") if item.strip())
        value = {name.strip(" '\""): header.strip(" '\"") for name, header in pairs}
    return {name: str(header) for name, header in value.items()} if isinstance(value, dict) else value


SpeechColumn = Literal[
    "path", "transcript", "translation", "speaker", "language", "channel", "start", "end", "duration"
]


class DataSettings(Section):
    # Paths are free: a resumed run compares the rows themselves, so data may move.
    train: Annotated[str | list[str] | None, IS_PATH, FREE] = None
    """The training data. Several are mixed."""
    mix: Annotated[Annotated[list[MixPart], Field(min_length=1)] | None, IS_PATH, FREE] = None
    """In place of `train`, a list of `{train, weight}`. An epoch shows each example `weight` times."""
    valid: Annotated[str | list[str] | None, IS_PATH, FREE] = None
    """The validation data. Default: the corpus's own split, else a stable part of the training data."""
    langs: list[str] = []
    """Language codes."""
    limit: Count | None = None
    """Train on a seeded sample of this many examples. Default: all."""
    augment: bool = True
    """`false` turns all augmentation off."""
    max_skipped: Annotated[Share, FREE] = 0.05
    """The share of bad rows that may be skipped. Past it, the run is refused."""
    encoding: Annotated[str | None, FREE] = None
    """The encoding of the data's text files, such as `cp1251`. Default: detected."""


class SpeechDataSettings(DataSettings):
    tier: list[str] = []
    """The ELAN or Praat tiers with the transcript, by name or pattern. Default: the one that plainly is."""
    translation_tier: list[str] = []
    """Those that hold the translation."""
    columns: Annotated[dict[SpeechColumn, str], BeforeValidator(_mapping)] = {}
    """Which column of a table is which, by its header or its number: `{transcript: orth, path: 1}`."""


class RunSettings(Section):
    out: Annotated[str | None, IS_PATH, FREE] = None
    """The run folder. Default: `runs/TASK`."""
    seed: Annotated[int, Field(ge=0, lt=2**63)] = 0
    """Fixes the order of the data, the augmentation, the dropout and any new weights."""


class TrainSettings(Section):
    epochs: Annotated[Positive | None, Field(le=1e9), FREE] = None
    """Length in passes over the data. Give one of `epochs`, `steps` and `time` at most."""
    steps: Annotated[Count | None, FREE] = None
    """Length in updates."""
    time: Annotated[Duration | None, FREE] = None
    """Length by the clock, such as `10m`. It adds up across resumes."""
    patience: Annotated[Count | None, FREE] = None
    """Stop after this many evaluations in a row without a better score. Default: never."""
    average: Count | None = None
    """At the end, average this many of the best evaluations' weights, and keep that if it scores better."""
    ema: Annotated[float, Field(ge=0, lt=1)] | None = None
    """The decay of a running average of the weights, which is scored and kept in their place; 0 for none."""


class BatchSettings(Section):
    examples: Count | None = None
    """Examples per update, over all processes. Give one of `examples`, `seconds` and `tokens` at most."""
    seconds: Positive | None = None
    """Seconds of audio per update, padding included."""
    tokens: Count | None = None
    """Tokens per update, padding included."""
    micro: Annotated[Positive | None, FREE] = None
    """The most seconds, tokens or images in one forward pass. It sets memory use, not an update's size."""


class OptimSettings(Section):
    lr: Positive | None = None
    """The peak learning rate."""
    schedule: Literal["linear", "cosine", "inverse_sqrt", "constant"] | None = None
    """How the rate falls after the warm-up."""
    warmup: Annotated[float, Field(ge=0, lt=1)] | None = None
    """The share of the run over which the rate rises to its peak."""
    weight_decay: NonNegative | None = None
    """AdamW's decay. Biases and norms are exempt."""
    beta1: Annotated[float, Field(ge=0, lt=1)] = 0.9
    """AdamW's first-moment decay."""
    beta2: Annotated[float, Field(ge=0, lt=1)] = 0.98
    """AdamW's second-moment decay."""
    eps: Positive = 1e-8
    """AdamW's epsilon."""
    clip: NonNegative | None = None
    """The largest gradient norm; 0 turns clipping off."""


class EvalSettings(Section):
    every: Annotated[Interval | None, FREE] = None
    """Steps (`50`) or time (`5m`) between evaluations. There is also one before and one after training."""
    metric: str | None = None
    """The score that picks the best model."""
    limit: Count | None = None
    """Score a fixed sample of this many examples. Default: all."""


class CheckpointSettings(Section):
    every: Annotated[Interval, FREE] = "5m"
    """Steps (`50`) or time (`5m`) between checkpoints. There is also one at a stop and at the end."""
    wait_for_space: Annotated[Timeout, FREE] = "30s"
    """How long a failed save is tried again before the run ends."""


class HardwareSettings(Section):
    device: Annotated[str, Field(pattern=r"^(auto|cpu|mps|cuda(:[0-9]+(,[0-9]+)*)?)$"), FREE] = "auto"
    """`auto`, `cpu`, `mps`, `cuda`, or chosen GPUs as in `cuda:1,3`."""
    precision: Annotated[Literal["auto", "fp32", "tf32", "bf16", "fp16"], FREE] = "auto"
    """`auto` picks what is fast on the device. Weights that learn stay in fp32 either way."""
    threads: Annotated[Annotated[int, Field(ge=1, le=4096)] | None, FREE] = None
    """CPU threads per process. Default: `OMP_NUM_THREADS`, else the cores shared out among the processes."""
    loaders: Annotated[Annotated[int, Field(ge=1, le=256)] | None, FREE] = None
    """Threads per process that read and augment examples. Default: by the cores."""
    memory: Annotated[Bytes | None, FREE] = None
    """The most that a process may use, such as `8GB`. Default: what the device has."""
    parallel: Annotated[Literal["auto", "allreduce", "ddp", "fsdp"], FREE] = "auto"
    """How processes share the work. `ddp` exchanges gradients during the backward pass; `fsdp` shards."""
    compile: Annotated[bool, FREE] = False
    """Pass the model's layers through torch.compile. It takes minutes, which a long run on a GPU repays."""


class LaunchSettings(Section):
    procs: Annotated[Annotated[int, Field(ge=1, le=256)] | None, FREE] = None
    """Processes on this machine. Default: one per GPU, else 1."""
    nodes: Annotated[int, Field(ge=1, le=4096), FREE] = 1
    """The number of machines."""
    node_rank: Annotated[Annotated[int, Field(ge=0)] | None, FREE] = None
    """This machine's number, from 0. Node 0 writes the run folder."""
    coordinator: Annotated[str | None, FREE] = None
    """`HOST:PORT` at which the others reach node 0."""
    join_timeout: Annotated[Timeout, FREE] = "10m"
    """How long to wait for the other machines."""
    stall_timeout: Annotated[Timeout, FREE] = "10m"
    """How long a worker may make no progress and do no work before it is ended."""
    restarts: Annotated[int, Field(ge=0), FREE] = 3
    """How many times the job restarts from its checkpoint after a worker dies or sticks."""


class ReportSettings(Section):
    to: Annotated[list[Literal["mlflow", "wandb"]], FREE] = []
    """Also send the losses and scores to these, which their own environment variables set up."""


class Settings(Section):
    task: str
    """The job, such as `asr`."""
    model: ModelSettings = ModelSettings()
    data: DataSettings = DataSettings()
    run: RunSettings = RunSettings()
    train: TrainSettings = TrainSettings()
    batch: BatchSettings = BatchSettings()
    optim: OptimSettings = OptimSettings()
    eval: EvalSettings = EvalSettings()
    checkpoint: CheckpointSettings = CheckpointSettings()
    hardware: HardwareSettings = HardwareSettings()
    launch: LaunchSettings = LaunchSettings()
    report: ReportSettings = ReportSettings()

    _given: frozenset[str] = PrivateAttr(frozenset())
    EVAL_KEYS: ClassVar[tuple[str, ...]] = ()
    """The task's own keys that `eval` reads, as patterns."""
    PREDICT_KEYS: ClassVar[tuple[str, ...]] = ()
    FORMAT_1_DEFAULTS: ClassVar[dict[str, Any]] = {}
    """Keys that are automatic now, with the default that format 1 stored for each."""
    EARLIER_DEFAULTS: ClassVar[dict[str, Any]] = {}
    """Keys that are automatic now, with a fixed default that runs of any format may have begun with."""

    @property
    def given(self) -> frozenset[str]:
        """The keys that the user wrote, as against defaults and what surefit stored."""
        return self._given

    def with_given(self, keys: Iterable[str]) -> Self:
        copy = self.model_copy()
        copy._given = frozenset(keys)
        return copy

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)


ALTERNATIVES = (
    ("train.epochs", "train.steps", "train.time"),
    ("batch.examples", "batch.seconds", "batch.tokens"),
    ("data.train", "data.mix"),
)
"""Keys of which one at most is given. Giving one later withdraws the others."""

FLAGS = {
    "model": "model.name",
    "train": "data.train",
    "valid": "data.valid",
    "langs": "data.langs",
    "out": "run.out",
    "seed": "run.seed",
    "epochs": "train.epochs",
    "steps": "train.steps",
    "time": "train.time",
    "batch_size": "batch.examples",
    "lr": "optim.lr",
    "device": "hardware.device",
    "precision": "hardware.precision",
    "procs": "launch.procs",
    "nodes": "launch.nodes",
    "node_rank": "launch.node_rank",
    "coordinator": "launch.coordinator",
}
"""The short names of keys, as flags and as keyword arguments."""


def describes_the_model(key: str) -> bool:
    """Whether a key travels with a trained model, to apply again when that model is used."""
    section = key.partition(".")[0]
    of_the_data = (
        "train",
        "mix",
        "valid",
        "limit",
        "max_skipped",
        "encoding",
        "tier",
        "translation_tier",
        "columns",
        "text",
        "source_text",
        "clean",
    )
    of_the_run = (
        "model.name",
        "model.teacher",
        "model.reverse",
        "decode.lm",
        "decode.words",
        *(f"data.{name}" for name in of_the_data),
    )
    return key not in of_the_run and (section in ("model", "data") or section not in Settings.model_fields)
