"""Fine-tuning and using Whisper."""

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import WhisperForConditionalGeneration

from surefit.core.cache import cache_key, cached_folder, file_stamp
from surefit.core.hub import WANTS_WEIGHTS
from surefit.core.model_folder import locate_model
from surefit.core.problems import SurefitError, refuse
from surefit.core.units import counted
from surefit.data.corpus import Ids
from surefit.data.speech import Clip, SpeechCorpus
from surefit.models import Batch, LossSums
from surefit.models.footprint import Footprint
from surefit.models.lora import add_lora
from surefit.models.pretrained import outline_of
from surefit.models.published_sizes import published_models
from surefit.models.seq2seq.footprint import seq2seq_footprint
from surefit.models.seq2seq.loss import batch_loss
from surefit.models.seq2seq.speech import Features
from surefit.models.whisper import network
from surefit.models.whisper.model import Whisper
from surefit.task import TrainDefaults
from surefit.tasks.speech_to_text.augment import spec_augment
from surefit.tasks.speech_to_text.long_form import Said, long_window, timestamped_clip
from surefit.tasks.speech_to_text.prompts import row_language, steer_whisper, written_alike
from surefit.tasks.speech_to_text.seq2seq import SMOOTHING, Example, SpeechSeq2SeqTask, usual_tokens
from surefit.tasks.speech_to_text.settings import WHISPER_PADDING

_CLIPS_TO_TELL_THE_LANGUAGE = 8
_TIMESTAMPED, _WINDOWS_AMONG_TIMESTAMPED = 0.5, 0.2
_TRIES = 10


class WhisperTask(SpeechSeq2SeqTask[Whisper]):
    reads_languages = True
    _padding_seconds = 0.0
    """In training, how much of the padding the encoder works on. It counts towards a clip's size."""
    _timestamped = 0.0
    _to_listen_to: tuple[Path, SpeechCorpus] | None = None
    """The model's folder and the clips, if nothing says which language they are in."""

    def outline(self) -> torch.nn.Module | None:
        return outline_of(
            self.settings.model.name or "", WhisperForConditionalGeneration, self.reporter, ["whisper"]
        )

    def smaller_models(self) -> Iterable[tuple[str, torch.nn.Module]]:
        return published_models("whisper", WhisperForConditionalGeneration)

    def footprint(self, network: Any) -> Footprint:
        window, beam = network.config.max_source_positions, self.settings.decode.beam or Whisper.usual_beam

        def positions(seconds: float) -> float:
            return min(seconds / Whisper.seconds_per_state + 17, window)

        def tokens(seconds: float) -> float:
            return usual_tokens(max(seconds - self._padding_seconds, min(seconds, 5)))

        return seq2seq_footprint(network, positions, tokens, beam, lambda _: window)

    def add_lora(self, rank: int) -> None:
        add_lora(self.model, rank, self.settings.model.name or "")

    def _build(self, train: SpeechCorpus) -> None:
        for key in ("vocab_size", "new_decoder"):
            if getattr(self.settings.model, key):
                cause = "Whisper keeps its own decoder and vocabulary, which can spell any text"
                raise refuse("setting-conflict", f"model.{key}", cause, "Leave it out.")
        folder = locate_model(self.settings.model.name or "", self.reporter)
        self._adopt(whisper := Whisper(folder, self._dropout_scale))
        record = self.choices.record  # Format 1 never detected the language of an earlier run again.
        steer_whisper(whisper, folder, self.settings, train.langs, not (record and record.first_format == 1))
        if named := {row_language(whisper, self.settings, each) for each in train.languages} - {None}:
            rows = Counter(map(self._language, train.clips()))
            self._usual_language = max(sorted(filter(None, rows)), key=rows.__getitem__)
            if rows[None]:
                others = f"{counted(rows[None], 'row')} without a language that Whisper has"
                self.reporter.note(f"The commonest token, <|{self._usual_language}|>, serves for {others}.")
            # A model of several languages tells them from the speech, when it is used without a table.
            whisper.steer(replace(whisper.choice, language=None if len(named) > 1 else next(iter(named))))
            codes = ", ".join(sorted(map(str, named)))
            self.choices.explain("model.language", codes, "each row's own, from the data's language column")
        elif whisper.detects_language and len(train.usable()):
            self._to_listen_to = folder, train
        else:
            reason = "from --langs, the corpus or the model"
            self.choices.explain("model.language", whisper.choice.language, reason)
        if self.settings.data.augment:
            self._padding_seconds = self.auto(
                "data.whisper_padding", WHISPER_PADDING, "a sample of it is far quicker"
            )
        else:
            key, reason = "data.whisper_padding", "all of it, as data.augment is false"
            self._padding_seconds = self.choices.auto(key, whisper.window, reason, again=True)
        whisper.allow_any_text()
        if whisper.vocabulary.first_time is not None:
            share, reason = _TIMESTAMPED, "so that other programs can still use the model on long recordings"
            if not self.settings.data.augment:
                share, reason = 0.0, "data.augment is false"
            self._timestamped = self.choices.added("data.timestamps", share, reason, before=0.0)

    def will_train_on(self, corpus: SpeechCorpus, ids: Ids) -> None:
        """The language is listened for only now, with the model on its device."""
        super().will_train_on(corpus, ids)
        self._training_rows = ids
        if self._to_listen_to and WANTS_WEIGHTS.get():
            code = self._likeliest_language(*self._to_listen_to)
            reason = "the model finds it likeliest for these clips"
            code = code if self.settings.model.language else self.auto("model.language", code, reason)
            self.seq2seq.steer(replace(self.seq2seq.choice, language=code))
            note = f"the language token is <|{code}|>, which the model finds likeliest for these clips"
            self.reporter.note(f"{note}; --langs or model.language sets another")

    @torch.no_grad()
    def _likeliest_language(self, folder: Path, train: SpeechCorpus) -> str:
        """Cached, so that every process and every resume agree even if a clip has gone missing since."""
        whisper, record = self.seq2seq, self.choices.record
        # Under `translate` the token names what is heard, and the text is English. 0.1.0 ignored the script.
        by_script = not (self.translating or (record and record.first_version == "0.1.0"))

        def fill(entry: Path) -> None:
            rows = train.usable()
            rows = rows[np.argsort(train.keys[rows])[:_CLIPS_TO_TELL_THE_LANGUAGE]]
            self.reporter.phase("listening for the language", len(rows))
            total = torch.zeros(len(whisper.vocabulary.languages))
            self.model.eval()
            for row in rows.tolist():
                with suppress(SurefitError):  # Training will name the clip.
                    total += whisper.language_likelihoods(train.audio(row, self.rate)).cpu()
                self.reporter.advance()
            likelihoods = dict(zip(whisper.vocabulary.languages, total.tolist(), strict=True))
            written = " ".join(train.clip(row).transcript for row in rows) if by_script else ""
            code = max(written_alike(list(likelihoods), written), key=likelihoods.__getitem__)
            (entry / "code").write_text(code, encoding="utf-8")

        key = cache_key(file_stamp((folder / "config.json").resolve()), int(train.keys.sum()), by_script)
        return (cached_folder("whisper-language", key, fill) / "code").read_text(encoding="utf-8")

    def prepare(self, corpus: SpeechCorpus) -> None:
        super().prepare(corpus)
        if self.translating and self.seq2seq.choice.task != "translate":  # Its token is then the target's.
            corpus.note_unused_languages(self.reporter)
        window = self.seq2seq.window
        corpus.sizes[:] = np.minimum(corpus.sizes + (self._padding_seconds or window), window)
        if corpus is self._training_data:
            corpus.sizes[self._starts_a_window(corpus.keys)] = window

    def _starts_a_window(self, keys: Any) -> Any:
        """These rows are always heard in a full window, so that batches and memory can be planned for it."""
        return keys % np.uint64(1000) < 1000 * self._timestamped * _WINDOWS_AMONG_TIMESTAMPED

    def load_example(
        self, corpus: SpeechCorpus, example: int, rng: np.random.Generator, training: bool
    ) -> Example:
        whisper, clip = self.seq2seq, corpus.clip(example)
        if not (training and self._timestamped):
            return super().load_example(corpus, example, rng, training)
        prompt, language = self._target(clip)[: len(whisper.prompt)], self._language(clip)

        def said(row: int) -> Said:
            return Said(corpus.audio(row, self.rate), whisper.tokens([self._text(corpus.clip(row))])[0])

        def another() -> Said | None:
            for row in rng.choice(self._training_rows, _TRIES).tolist():
                with suppress(SurefitError):  # It is reported when its own turn comes.
                    if row not in corpus.faults and self._language(corpus.clip(row)) == language:
                        return said(row)
            return None

        if self._starts_a_window(corpus.keys[example]):
            samples, target, given = long_window(whisper, prompt, said(example), another, rng)
            return replace(self._example(whisper.log_mel(samples), clip, rng), target=target, given=given)
        plain = super().load_example(corpus, example, rng, training)
        if rng.random() >= self._timestamped or len(plain.target) - len(prompt) >= whisper.room:
            return plain
        tokens, seconds = plain.target[len(prompt) : -1], len(plain.features) / 100
        return replace(plain, target=timestamped_clip(whisper, prompt, tokens, seconds), given=1)

    def will_train_for(self, epochs: float, steps: int) -> None:
        self._smoothing = self.choices.regularisation("loss.label_smoothing", SMOOTHING, epochs, none_up_to=2)
        self._spec_augment = self.choices.regularisation("data.spec_augment", 1.0, epochs, none_up_to=2)

    def unused_keys(self) -> dict[str, str]:
        others = ("loss.ctc_weight", "model.new_decoder", "model.vocab_size")
        unused = dict.fromkeys(others, "it is for the speech transformer")
        if self.seq2seq.vocabulary.first_time is None:
            unused["data.timestamps"] = "this model has no tokens for them"
        return super().unused_keys() | unused

    def defaults(self, examples: int, total_size: float) -> TrainDefaults:
        clip, width = total_size / examples, self.model.config.d_model
        padding = self._padding_seconds or self.seq2seq.window
        return TrainDefaults(
            basis=f"Whisper of width {width}",
            pretrained=True,
            lr=min(1e-4 * (384 / width) ** 1.5, 1e-3),
            epochs=min(max(round(3000 / examples), 2), 5),
            smallest_batch=4 * clip,
            largest_batch=64 * clip,
            wanted_updates=600,
            fewest_updates=30,
            micro_batch=max(2 * padding, 12 * min(padding, 5)) * min(512 / width, 1),
            eval_cost=0.5 * self.seq2seq.window / clip,
            size_jitter=0.1,
        )

    def _text(self, clip: Clip) -> str:
        """As written, with case and punctuation, and after a space, as Whisper learnt to write."""
        text = clip.translation if self.translating else clip.transcript
        return f" {text}" if self.translating or self.settings.normalise(text) else ""

    def _example(self, features: Features, clip: Clip, rng: np.random.Generator | None) -> Example:
        augments = self.settings.data.augment
        if rng is None or (not augments and self._padding_seconds >= self.seq2seq.window):
            return Example(features, self._target(clip), language=self._language(clip))
        if augments and rng.random() < self._spec_augment:  # The last frame stands for all the padding.
            features = np.concatenate([spec_augment(features[:-1], rng), features[-1:]])
        kept = round(self._padding_seconds / self.seq2seq.seconds_per_state)
        places = network.sample_places(len(features), self.seq2seq.positions, kept, rng)
        return Example(features, self._target(clip), places=places)

    def collate(self, examples: Sequence[Example]) -> Batch:
        return super().collate(examples) | network.collate_places([e.places for e in examples if e.places])

    def _losses(self, batch: Batch, states: torch.Tensor, mask: Any) -> LossSums:
        hidden = network.decode(self.model, batch["decoder_input_ids"], states, mask)
        hidden = hidden.flatten(0, 1).index_select(0, batch["label_places"])
        weight = self.model.get_output_embeddings().weight
        return {"text": batch_loss(hidden, weight, None, batch, self._loss_options)}
