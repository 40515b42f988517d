"""`predict` for text: lines, with their outputs in the same order; documents, each into its own format."""

import re
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from surefit.core.exports import Export
from surefit.core.files import writing
from surefit.core.hub import without_weights
from surefit.core.outputs import OutputFolder
from surefit.core.problems import SurefitError, refuse, warning
from surefit.core.units import counted
from surefit.data.text.formats import DOCUMENTS
from surefit.data.text.inputs import Input, input_blocks
from surefit.data.text.languages import Direction
from surefit.data.text.lines import clean
from surefit.data.text.segments import Job, Piece, Segment, as_it_was_saved, written
from surefit.decoding import truncation
from surefit.media.scripts import script_share
from surefit.models.text import layouts
from surefit.predictor import Predictor, Request, Result, groups_of
from surefit.tasks.text.directions import settle_prefixes
from surefit.tasks.text.loading import Languages, open_text_model
from surefit.tasks.text.noise import restore_spans
from surefit.tasks.text.paragraphs import Paragraphs, Translation
from surefit.tasks.text.settings import DenoiseSettings, TextSettings, TranslateSettings
from surefit.tasks.text.translator import Translator

if TYPE_CHECKING:
    from surefit.runtimes.ct2_text import ExportedTranslator

SettingsT = TypeVar("SettingsT", bound=TextSettings)

_ANY_MASK = re.compile(r"\s*(?:<mask>|\[MASK\]|<extra_id_\d+>)")
_SEGMENTS_AT_ONCE = 512


class TextPredictor(Predictor[SettingsT]):
    reads_lines = True
    _exported: "ExportedTranslator | None" = None

    def load(self, folder: Path) -> None:
        self.languages = Languages(self.settings)
        self.text = open_text_model(folder, self.settings, self.languages, self.reporter)
        self.model = self.text.network
        self._prefixes = dict.fromkeys(self.languages.directions, "")

    def load_export(self, export: Export) -> None:
        from surefit.runtimes.ct2_text import ExportedTranslator

        with without_weights():
            self.load(export.original)
        self._exported = ExportedTranslator(export.path, self.text.processor.end, self.text.processor.pad)

    def unused_keys(self) -> dict[str, str]:
        return self.languages.unused_keys(self.settings)

    def translator(self, direction: Direction) -> Translator:
        decode = self.settings.decode.search()
        return Translator(
            self.text,
            direction,
            self._prefixes[direction],
            decode,
            self.batch_scale,
            self.reporter,
            self._exported,
        )

    @abstractmethod
    def outputs(self, lines: Sequence[Input], direction: Direction) -> list[list[Result]]:
        """Each line's outputs, best first."""

    def predict(self, request: Request) -> Iterator[Result]:
        return self._lines(request.paths, request.texts, request.direction)

    def directions(self, named: str | None) -> list[Direction]:
        return [each for each in self.languages.directions if named in (None, str(each))]

    def direction_of(self, text: str, named: str | None) -> Direction:
        directions = self.directions(named)
        scripts = {direction.source.script for direction in directions}
        if len(directions) == 1:
            return directions[0]
        if len(scripts) < len(directions) or None in scripts:
            choices = self.settings.data.langs
            cause = f"a line's script does not tell which of {', '.join(choices)} is meant"
            raise refuse("language-tag-wrong", "data.langs", cause, f"Pick one, as in --langs {choices[0]}.")
        return max(directions, key=lambda each: script_share(text, each.source.script or "Latn") or 0)

    def _lines(self, paths: Sequence[str], texts: Sequence[str], named: str | None) -> Iterator[Result]:
        self.direction_of("", named)
        for block in input_blocks(paths, texts, self.settings.data.encoding, self.reporter.problem):
            lines: dict[Direction, dict[int, Input]] = {}
            for at, item in enumerate(block):
                if not item.problem and clean(item.text):
                    lines.setdefault(self.direction_of(item.text, named), {})[at] = item
            outputs: dict[int, list[Result]] = {}
            for direction, own in lines.items():
                outputs.update(zip(own, self.outputs(list(own.values()), direction), strict=True))
            for at, item in enumerate(block):
                if item.problem:
                    yield self.failed(item.text, item.problem)
                    continue
                result: Result = {"input": item.text, "text": outputs[at][0]["text"] if at in outputs else ""}
                if at in outputs and outputs[at][0].get("truncated"):
                    result["truncated"] = True
                    self.reporter.problem(truncation(item.where))
                yield result | {"nbest": outputs.get(at, [])} if self.settings.decode.nbest > 1 else result

    def _warn_if_cut(self, lines: Sequence[Input], inputs: Sequence[list[int]], room: int) -> None:
        for item, tokens in zip(lines, inputs, strict=True):
            if len(tokens) > room:
                cause = f"only the first {room:,} of the line's {len(tokens):,} tokens fit the model"
                self.reporter.problem(warning("source-too-long", item.where, cause, "Split the line."))


class TranslatePredictor(TextPredictor[TranslateSettings]):
    def load(self, folder: Path) -> None:
        super().load(folder)
        given = self.settings.data.prefix
        self._prefixes = settle_prefixes(self.text, self.languages.directions, given, training=False)

    def outputs(self, lines: Sequence[Input], direction: Direction) -> list[list[Result]]:
        translator, texts = self.translator(direction), [item.text.strip() for item in lines]
        if not (paragraphs := translator.paragraphs(self.settings.decode.split)):
            self._warn_if_cut(lines, translator.tokens(texts), translator.room)
            return translator.outputs(texts)
        segments = [Segment([text], item.where) for text, item in zip(texts, lines, strict=True)]
        return [
            [
                {"text": written(each.pieces), "score": each.score}
                | ({"truncated": True} if each.truncated else {})
                for each in own
            ]
            for own in self._translated(paragraphs, segments, keep=False)
        ]

    def predict(self, request: Request) -> Iterator[Result]:
        folder = OutputFolder(request.out, self.reporter.problem) if request.out else None
        for given in request.paths:
            path, suffix = Path(given).expanduser(), Path(given).suffix.lower()
            if folder and (suffix in DOCUMENTS or suffix == ".txt"):
                name = folder.stem_for(path.stem, path.suffix) + path.suffix
                if (folder.path / name).resolve() == path.resolve():
                    raise refuse(
                        "out-unusable", path, "its translation would replace it", "Give another --out."
                    )
                yield from (
                    self._plain(given, folder, name, request.direction)
                    if suffix == ".txt"
                    else [self._document(given, folder, name, request.direction)]
                )
                continue
            if suffix in DOCUMENTS:
                self.reporter.note(f"{given} is read as plain lines. With --out DIR, its markup is kept.")
            yield from self._lines([given], [], request.direction)
        if request.texts:
            yield from self._lines([], request.texts, request.direction)

    def _plain(self, given: str, folder: OutputFolder, name: str, named: str | None) -> Iterator[Result]:
        """A line for each line, with its indentation. One that cannot be read stays empty."""
        source = Path(given).expanduser()
        with ExitStack() as stack:
            add, end = stack.enter_context(folder.stream(name)), ""
            for result in self._lines([given], [], named):
                if result["input"] != given or "error" not in result:
                    end = end or as_it_was_saved("\n", source).decode("utf-8-sig")
                    line = "" if "error" in result else result["input"]
                    add(line.replace(line.strip(), result.get("text", ""), 1) + end)
                yield result

    def _document(self, given: str, folder: OutputFolder, name: str, named: str | None) -> Result:
        path, result = Path(given).expanduser(), dict[str, object](input=given, segments=0)

        def translate(segments: Sequence[Segment]) -> list[list[Piece]]:
            self.reporter.phase(
                f"translating {counted(len(segments), 'segment')} of {path.name}", len(segments)
            )
            quiet = replace(self.translator(direction), reporter=self.reporter.ticking())
            paragraphs = quiet.for_documents(self.settings.decode.split)
            translations = []
            for group in groups_of(segments, _SEGMENTS_AT_ONCE):
                for segment, (best, *_) in zip(
                    group, self._translated(paragraphs, group, keep=True), strict=True
                ):
                    translations.append(best.pieces)
                    if best.truncated:
                        result["truncated"] = True
                        self.reporter.problem(truncation(segment.where))
                self.reporter.advance(len(group))
            result["segments"] = len(segments)
            return translations

        try:
            if len(self.directions(named)) > 1:
                fix = f"Pick one, as in --langs {self.languages.directions[0]}."
                raise refuse("language-tag-wrong", given, "a document is translated in one direction", fix)
            [direction] = self.directions(named)
            content = DOCUMENTS[path.suffix.lower()](
                path, Job(translate, direction, self.settings.data.encoding, self.reporter.problem)
            )
        except SurefitError as error:
            return self.failed(given, error.problems[0])
        with folder.draft(name) as draft, writing(folder.path / name, "the translation"):
            draft.write_bytes(content)
        return result | {"document": str(folder.path / name), "files": [str(folder.path / name)]}

    def _translated(
        self, paragraphs: Paragraphs, segments: Sequence[Segment], keep: bool
    ) -> list[list[Translation]]:
        found = paragraphs.translate(segments, keep)
        for segment, (best, *_) in zip(segments, found, strict=True):
            if best.has_gap:
                cause = "the model wrote nothing for a sentence here" + ", so it is left as it was" * keep
                self.reporter.problem(
                    warning("text-untranslated", segment.where, cause, "Translate it by hand.")
                )
        return found


class DenoisePredictor(TextPredictor[DenoiseSettings]):
    def outputs(self, lines: Sequence[Input], direction: Direction) -> list[list[Result]]:
        translator = self.translator(direction)
        inputs = [self._masked_tokens(clean(item.text), direction) for item in lines]
        self._warn_if_cut(lines, inputs, translator.room)

        return [
            [each.to_json(self._restored(source[: translator.room], each.tokens, direction)) for each in own]
            for source, own in zip(inputs, translator.search(inputs), strict=True)
        ]

    def _restored(self, source: list[int], output: list[int], direction: Direction) -> str:
        processor = self.text.processor
        whole = restore_spans(source, output, processor.masks) if processor.layout is layouts.T5 else output
        return processor.decode(whole, direction.target)

    def _masked_tokens(self, line: str, direction: Direction) -> list[int]:
        """A mask may be written in any model's way."""
        masks = self.text.processor.masks
        first, *rest = self.text.processor.encode(_ANY_MASK.split(line), direction.source)
        masked = (token for at, row in enumerate(rest) for token in (masks[min(at, len(masks) - 1)], *row))
        return [*first, *masked]
