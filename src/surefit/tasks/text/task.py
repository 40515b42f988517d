"""What denoising and translation share: one kind of model, one loss, and one way to predict."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import AutoModelForSeq2SeqLM

from surefit.core.hub import without_weights
from surefit.core.model_folder import locate_model
from surefit.core.problems import Problem, SurefitError, collecting, refuse
from surefit.core.reporter import Reporter
from surefit.data.corpus import Ids
from surefit.data.text import Part, TextCorpus
from surefit.data.text.files import is_whole_corpus
from surefit.data.text.languages import Direction
from surefit.models import Batch, LossSums
from surefit.models.footprint import Footprint, Pass
from surefit.models.lora import add_lora
from surefit.models.pretrained import has_dropout, outline_of, recompute_activations, recomputes_activations
from surefit.models.published_sizes import published_models
from surefit.models.seq2seq.footprint import seq2seq_footprint
from surefit.models.seq2seq.loss import LossOptions, decoder_loss, teacher_forcing
from surefit.models.text import MODEL_TYPES
from surefit.models.text.model import TextModel
from surefit.models.text.processor import Frame
from surefit.models.text.scratch import SIZES
from surefit.models.text.unpadded import unpadded_loss
from surefit.task import Split, TrainDefaults, TrainTask
from surefit.tasks.text.loading import Languages, load_text_model, open_text_model, processor_for
from surefit.tasks.text.settings import TextSettings
from surefit.tasks.text.tokens import TOKEN, tokenise
from surefit.tasks.text.vocabulary import extend, learn_vocabulary

SettingsT = TypeVar("SettingsT", bound=TextSettings)
Ints = NDArray[np.integer]

_TOKENS_SHOWN = 50
# A shorter run is still improving at its end, so its earlier weights would only drag an average down.
_EPOCHS_WORTH_AVERAGING = 8


@dataclass(frozen=True)
class Example:
    source: list[int]
    target: list[int]
    """From the start token to the end token. The decoder's input and its labels are both cut from it."""
    paragraph: tuple[Direction, str] | None = None
    """The source as written, if it is to be scored and has several sentences."""


class TextTask(TrainTask[SettingsT, TextCorpus, Example]):
    unit = "tokens"
    needs_mask: ClassVar[bool] = False
    eval_cost: ClassVar[float]
    text: TextModel
    training = False
    _new_rows: Mapping[str, int] = {}

    def __init__(self, settings: SettingsT, reporter: Reporter) -> None:
        super().__init__(settings, reporter)
        self.languages = Languages(settings)
        self.directions = self.languages.directions

    @abstractmethod
    def _read(self, source: Path, split: Split) -> TextCorpus: ...

    @abstractmethod
    def _too_long(self, corpus: TextCorpus, part: Part, side: int, examples: Ints, lengths: Ints) -> None:
        """Deal with examples whose source (0) or target (1) is longer than the model takes."""

    def _prefix(self, direction: Direction) -> str:
        return ""

    def read(self, source: Path, split: Split) -> TextCorpus:
        try:
            return self._read(source, split)
        except SurefitError as error:
            # A mistyped code shows first as a missing file, but the model's list of codes helps more.
            unknown: list[Problem] = []
            if error.problems[0].id == "data-path-missing" and self.settings.model.name not in SIZES:
                with collecting(unknown), without_weights():
                    processor_for(self._folder(), self.settings, self.languages)
            raise SurefitError(*unknown, *error.problems) from None

    def is_one_corpus(self, paths: Sequence[Path]) -> bool:
        """Files of lines are, unless each holds all that is needed: tables, or text in the only language."""
        if self.needs_mask and len(self.directions) == 1:
            return False
        return not any(is_whole_corpus(path, may_be_table=not self.needs_mask) for path in paths)

    def build(self, train: TextCorpus) -> None:
        self.training = True
        options, languages = self.settings.model, self.languages
        if size := SIZES.get(options.name or ""):
            size = replace(size, pieces=self.auto("model.vocab_size", size.pieces, "by the model's size"))
            processor = learn_vocabulary(size, train, languages.added, self.settings, self.reporter)
            self.text = TextModel.new(processor, options.dropout_scale, self.settings.data.max_tokens)
            self.model = self.text.network
            return
        if options.vocab_size:
            cause = "this setting is for a model trained from scratch, and this model has its own vocabulary"
            raise refuse("setting-conflict", "model.vocab_size", cause, "Leave it out.")
        folder = self._folder()
        self.reporter.phase("loading the model")
        self.text = text = load_text_model(folder, self.settings, languages)
        self.model = text.network
        text.max_tokens = self.auto("data.max_tokens", text.longest, "the model's limit")
        known = text.processor.vocabulary
        extend(text, train, languages.added, self.needs_mask, self.reporter)
        # Tokens that LoRA has been teaching stay new, as when a run goes on from its own model/.
        taught = set(getattr(text.network.config, "lora_new_tokens", ()))
        rows = text.processor.vocabulary.items()
        self._new_rows = {token: row for token, row in rows if token not in known or token in taught}
        if converted := [str(language) for language in languages.used if text.processor.converts(language)]:
            self.reporter.note(f"{', '.join(converted)}: mapped to Devanagari for this model, and back")

    def load_model(self, folder: Path) -> None:
        self.text = open_text_model(folder, self.settings, self.languages, self.reporter)
        self.model = self.text.network

    def prepare(self, corpus: TextCorpus) -> None:
        problems: dict[Problem, None] = {}
        for part, start in zip(corpus.parts, corpus.starts, strict=False):
            processor, (source, target) = self.text.processor, part.direction
            prefix, is_parallel = self._prefix(part.direction), part.target is not part.source
            sources, found = tokenise(processor, part.source, source, False, prefix, self.reporter)
            targets, more = tokenise(processor, part.target, target, is_parallel, "", self.reporter)
            part.tokens = sources, targets
            for lines, own in zip(part.sides, (found, more), strict=True):
                # For `check`, the given side stands in for the one that a model is yet to write.
                if not (self.is_check and part.given and lines is not part.given):
                    problems |= dict.fromkeys(own)
            sizes = corpus.sizes[start : start + len(part)]
            for side, frame in enumerate(self.frames[part.direction]):
                lengths = part.by_row(part.tokens[side].lengths())
                lengths //= TOKEN.itemsize
                lengths += len(frame)
                if len(rows := np.flatnonzero(lengths > self.text.longest)):
                    self._too_long(corpus, part, side, start + rows, lengths[rows])
                np.maximum(sizes, lengths.clip(max=self.text.longest, out=lengths), out=sizes)
            if part.taught:
                part.taught_tokens, _ = tokenise(processor, part.taught, target, True, "", self.reporter)
                lengths = part.by_row(part.taught_tokens.lengths()) // TOKEN.itemsize
                lengths += len(self.frames[part.direction][1])
                np.maximum(sizes, lengths.clip(max=self.text.longest), out=sizes)
        errors = [problem for problem in problems if problem.severity == "error" and self.training]
        for problem in problems:
            if problem not in errors:
                self.reporter.problem(problem.as_warning())
        if errors:
            raise SurefitError(*errors)

    def will_train_on(self, corpus: TextCorpus, ids: Ids) -> None:
        self.auto("model.devanagari", self.text.processor.devanagari, "as the model's vocabulary has it")
        self.auto("data.max_tokens", self.text.longest, "the model's limit")
        self.choices.explain("decode.max_tokens", "by each input's length", "from the training data")

    def unused_keys(self) -> dict[str, str]:
        unused = {"data.augment": "text is not augmented", **self.languages.unused_keys(self.settings)}
        if self.settings.model.name not in SIZES:
            unused["model.vocab_size"] = "the model has its own vocabulary"
        if len(self.directions) == 1:
            unused["data.sampling_temperature"] = "there is only one language or direction"
        if not has_dropout(self.text.processor.config):
            unused["model.dropout_scale"] = "this model has no dropout"
        return unused

    def defaults(self, examples: int, total_size: float) -> TrainDefaults:
        """Batches are in tokens, counted on the longer side of each pair."""
        config = self.text.processor.config
        width = config.d_model
        scratch_rate = min(2e-3 * 256 / width, 4e-3)
        micro_batch = 2048 if width <= 512 else 1024
        if self.settings.model.name not in SIZES:
            published_rate = 3e-4 if "t5" in config.model_type else 5e-5
            return TrainDefaults(
                basis=f"fine-tuning {config.model_type}",
                pretrained=True,
                lr=scratch_rate / 2 if self.text.metadata.from_scratch else published_rate,
                epochs=min(max(round(2e6 / total_size), 1), 5),
                smallest_batch=512,
                largest_batch=8192,
                wanted_updates=2000,
                fewest_updates=50,
                micro_batch=micro_batch,
                eval_cost=self.eval_cost,
            )
        epochs = min(max(round(5e6 / total_size), 3), 30)
        length = self.settings.train
        is_long = not (length.steps or length.time) and (length.epochs or epochs) >= _EPOCHS_WORTH_AVERAGING
        return TrainDefaults(
            basis=f"a text model of width {width} from scratch",
            lr=scratch_rate,
            epochs=epochs,
            # A short run gains far more from many small updates than it loses to their noise.
            smallest_batch=max(2.5 * width, 512),
            largest_batch=32768,
            wanted_updates=20000,
            fewest_updates=300,
            micro_batch=micro_batch,
            average=3 if is_long else 1,
            eval_cost=self.eval_cost,
        )

    def repeats(self, corpus: TextCorpus, ids: Ids) -> NDArray[np.float32] | None:
        rows = np.diff(ids.searchsorted(np.array(corpus.starts, ids.dtype)))
        directions = [self.directions.index(part.direction) for part in corpus.parts]  # A mix repeats them.
        totals = np.bincount(directions, rows)
        shares = (totals / len(ids)) ** (1 / self.settings.data.sampling_temperature)
        weights = (shares / shares.sum() * len(ids) / np.maximum(totals, 1))[directions]
        return None if np.allclose(weights[rows > 0], 1) else np.repeat(weights.astype(np.float32), rows)

    def counts(self, example: Example) -> dict[str, float]:
        return {"text": len(example.target) - 1}

    def collate(self, examples: Sequence[Example]) -> Batch:
        given = len(self.frames[self.directions[0]][1].before)
        return {
            **self.text.pad_sources([example.source for example in examples]),
            **teacher_forcing([example.target for example in examples], self.text.processor.pad),
            "prompts": torch.tensor([example.target[:given] for example in examples]),
            "paragraphs": [example.paragraph for example in examples],
        }

    def loss(self, batch: Batch) -> LossSums:
        is_mbart = self.text.network.config.model_type == "mbart"
        if is_mbart and self.device.type == "cpu" and not (self.settings.hardware.compile or self.is_sharded):
            recompute = recomputes_activations(self.model)
            return {"text": unpadded_loss(self.model, batch, self.loss_options, recompute)}
        states = self.text.encode(batch["tokens"], batch["mask"])
        return {"text": decoder_loss(self.model, states, batch["mask"], batch, self.loss_options)}

    def save(self, folder: Path) -> None:
        self.text.save(folder, self.directions[0], self.settings.decode.search())

    def describe(self, corpus: TextCorpus, example: int) -> str:
        shown = self.load_example(corpus, example, np.random.default_rng(0), training=False)
        rows = {"encoder": shown.source, "decoder": shown.target[:-1], "labels": shown.target[1:]}
        lines = []
        for name, tokens in rows.items():
            pieces = self.text.processor.tokenizer.convert_ids_to_tokens(tokens)
            if len(pieces) > _TOKENS_SHOWN:
                pieces[_TOKENS_SHOWN - 6 : -5] = ["..."]
            lines.append(f"{name + ':':9}{' '.join(pieces)}")
        return "\n".join(lines)

    def enable_gradient_checkpointing(self) -> None:
        recompute_activations(self.model)

    def outline(self) -> torch.nn.Module | None:
        name = self.settings.model.name or ""
        return None if name in SIZES else outline_of(name, AutoModelForSeq2SeqLM, self.reporter, MODEL_TYPES)

    def smaller_models(self) -> Iterable[tuple[str, torch.nn.Module]]:
        return published_models("text", AutoModelForSeq2SeqLM)

    def footprint(self, network: torch.nn.Module) -> Footprint:
        found = seq2seq_footprint(network, float, float, self.settings.decode.beam)
        if not self._new_rows:
            return found
        config: Any = network.config

        def training(run: Pass) -> float:
            """With new rows, a pass copies the table, and its gradient is whole for a moment."""
            return found.training(run) + 3 * config.vocab_size * config.d_model * run.value_bytes

        tables = 1 + (self.text.network.lm_head.weight is not self.text.network.get_input_embeddings().weight)
        return replace(found, training=training, also_trained=tables * len(self._new_rows) * config.d_model)

    def add_lora(self, rank: int) -> None:
        add_lora(self.model, rank, self.settings.model.name or "", new_rows=sorted(self._new_rows.values()))
        if self._new_rows:
            self.text.network.config.lora_new_tokens = sorted(self._new_rows)

    @cached_property
    def frames(self) -> dict[Direction, tuple[Frame, Frame]]:
        return {direction: self.text.processor.frames(direction) for direction in self.directions}

    @property
    def loss_options(self) -> LossOptions:
        return LossOptions(self.settings.loss.label_smoothing, self.settings.loss.softmax_temperature)

    def _folder(self) -> Path:
        return locate_model(self.settings.model.name or "", self.reporter)
