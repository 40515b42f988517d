"""Text that another model translates for this one to learn from: a teacher's, and back-translations."""

from collections.abc import Iterator, Sequence
from copy import copy
from functools import cached_property, partial
from pathlib import Path

import torch

from surefit.core.cache import cache_key, cached_folder
from surefit.core.files import read_json, write_json
from surefit.core.model_folder import fingerprint, locate_model
from surefit.core.problems import SurefitError, refuse, warning
from surefit.core.reporter import Reporter
from surefit.core.resolve import Layer
from surefit.core.textfile import Warn
from surefit.core.units import counted
from surefit.data.text import Part, TextCorpus, read_monolingual
from surefit.data.text.languages import UNNAMED, Direction
from surefit.data.text.lines import Lines, Row, cached_columns
from surefit.data.text.segments import Segment, written
from surefit.predictor import groups_of
from surefit.registry import find_model, load_predictor
from surefit.task import TrainTask
from surefit.tasks.text.predictor import TranslatePredictor
from surefit.tasks.text.settings import TranslateSettings
from surefit.tasks.text.translator import Translator

_FORMAT = 1
_LINES_A_SAVE = 1000
BACK_TRANSLATED = "BT: "
"""Marks a source that a model wrote, so that its habits are not learnt (Caswell et al., 2019)."""
_REAL_TO_SYNTHETIC, _MOST_REPEATS = 0.5, 4


def add_synthetic_text(task: TrainTask, corpus: TextCorpus, directions: Sequence[Direction]) -> None:
    settings: TranslateSettings = task.settings
    model, data, added = settings.model, settings.data, list[Part]()
    _check(settings, directions)
    for direction in directions:
        if model.teacher:
            teacher = _Helper(task, "model.teacher", model.teacher, direction, beam=None)
            for part in (part for part in corpus.parts if part.direction == direction):
                part.taught = teacher.translated(part.source)
            if data.source_text:
                plain = _plain(task, data.source_text, direction, directions, side=0)
                added.append(part := Part(direction, plain, teacher.translated(plain)))
                part.given = plain
        if data.text and model.reverse:
            plain = _plain(task, data.text, direction, directions, side=1)
            reverse = _Helper(task, "model.reverse", model.reverse, Direction(*direction[::-1]), beam=1)
            added.append(part := Part(direction, reverse.translated(plain, BACK_TRANSLATED), plain))
            part.given = plain
    if model.teacher:
        task.reporter.note(
            f"Training sees the translations of {model.teacher}; scores are against the data's own."
        )
    if added:
        count = sum(map(len, added))
        weight = round(min(max(_REAL_TO_SYNTHETIC * count / len(corpus), 1), _MOST_REPEATS), 1)
        corpus.add_synthetic(added, weight)
        task.reporter.note(
            f"A model made {count:,} more pairs from plain text. An epoch shows a real pair {weight:g} times."
        )


def _check(settings: TranslateSettings, directions: Sequence[Direction]) -> None:
    model, data = settings.model, settings.data
    if (data.text or data.source_text) and directions[0].source == UNNAMED:
        raise refuse(
            "setting-missing",
            "data.langs (--langs)",
            "plain text needs a language",
            "Give it, as in --langs en-de.",
        )
    if data.text and not model.reverse:
        back = Direction(*directions[0][::-1])
        fix = f"Train one on the same pairs with --langs {back}, and give its folder as model.reverse."
        raise refuse("setting-missing", "model.reverse", "data.text needs a model to back-translate it", fix)
    if model.reverse and not data.text:
        raise refuse(
            "setting-missing",
            "data.text",
            "model.reverse has nothing to back-translate",
            "Give plain text in the target language.",
        )
    if data.source_text and not model.teacher:
        raise refuse(
            "setting-missing", "model.teacher", "data.source_text needs a model to translate it", "Give one."
        )


def _plain(
    task: TrainTask, source: str, direction: Direction, directions: Sequence[Direction], side: int
) -> Lines:
    languages = list(dict.fromkeys(each[side] for each in directions))
    parts = read_monolingual(
        Path(source), "train", languages, task.settings.data.encoding, task.reporter
    ).parts
    return parts[languages.index(direction[side])].source


class _Helper:
    """A finished model. It is opened only if some of its work is not in the cache."""

    def __init__(self, task: TrainTask, key: str, name: str, direction: Direction, beam: int | None) -> None:
        self._task, self._key, self._name, self._direction, self._beam = task, key, name, direction, beam
        began = task.choices.record.models.get(key) if task.choices.record else None
        self._began_with = began or self._fingerprint

    @cached_property
    def _fingerprint(self) -> str | None:
        return fingerprint(str(locate_model(self._name, self._task.reporter).absolute()))

    @cached_property
    def _translator(self) -> Translator:
        task = self._task
        if self._fingerprint != self._began_with:
            cause = (
                f"{self._name} has changed since this run began, and its translations are no longer in the "
                "cache"
            )
            raise refuse(
                "resume-model-changed", self._key, cause, "Put that model back, or start over with --fresh."
            )
        given: dict[str, object] = {
            "task": "translate",
            **({"decode.beam": self._beam} if self._beam else {}),
        }
        if self._direction.source != UNNAMED:
            given["data.langs"] = ["-".join(each.spelling.replace("-", "_") for each in self._direction)]
        try:
            with torch.random.fork_rng(devices=[]):
                predictor = load_predictor(
                    *find_model(self._name, Layer(given), task.reporter), task.reporter.ticking()
                )
        except SurefitError as error:
            raise SurefitError(*(each.at(f"{self._key} ({each.where})") for each in error.problems)) from None
        assert isinstance(predictor, TranslatePredictor)
        if (
            predictor.text.metadata.from_scratch
            and str(self._direction) not in predictor.text.metadata.directions
        ):
            cause = (
                f"{self._name} learnt {', '.join(predictor.text.metadata.directions)}, not {self._direction}"
            )
            raise refuse("language-tag-wrong", self._key, cause, f"Give a model for {self._direction}.")
        predictor.move_to(torch.device(task.planned_device))
        return predictor.translator(predictor.languages.directions[0])

    def translated(self, lines: Lines, tag: str = "") -> Lines:
        """Line for line. `check` tries the model on one, and plans with the text as it is."""
        reporter, how = self._task.reporter, (_FORMAT, self._began_with, str(self._direction), self._beam)
        if self._task.is_check:
            self._translate(lines.sample(1))
            reporter.note(
                f"Before training, {self._name} will translate the {len(lines):,} lines of {lines.path.name}."
            )
            return copy(lines)  # So that it can be told from the side that was given.

        def rows(_: Warn) -> Iterator[Row]:
            reporter.phase(f"translating {lines.path.name} with {Path(self._name).name}", len(lines))
            done = copies = 0
            for texts in groups_of((text for block in lines.blocks() for text in block), _LINES_A_SAVE):
                folder = cached_folder("translations", cache_key(how, texts), partial(self._save, texts))
                for text, output in zip(texts, read_json(folder / "lines.json"), strict=True):
                    done += 1
                    copies += output in ("", text) and any(map(str.isalpha, text))
                    yield done, [text and tag + (output or text)]
                reporter.advance(len(texts))
            if copies:
                cause = (
                    f"{self._name} did not translate {counted(copies, 'line')}, which are learnt as copies"
                )
                fix = f"If that is more than a few, give a better {self._key}."
                reporter.problem(warning("output-blank", lines.path, cause, fix))

        [found] = cached_columns(lines.path, 1, rows, cache_key(how, lines.digest, tag), Reporter())
        self.__dict__.pop("_translator", None)
        return found

    def _save(self, texts: list[str], folder: Path) -> None:
        write_json(folder / "lines.json", self._translate(texts), durable=False)

    @torch.no_grad()
    def _translate(self, texts: list[str]) -> list[str]:
        if paragraphs := self._translator.paragraphs(None):
            return [
                written(best.pieces)
                for best, *_ in paragraphs.translate([Segment([text], "") for text in texts])
            ]
        return [best["text"] for best, *_ in self._translator.outputs(texts)]
