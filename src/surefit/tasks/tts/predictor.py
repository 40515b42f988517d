"""`predict` for a voice: a WAV file for each line."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, count
from pathlib import Path

from surefit.core.exports import Export
from surefit.core.files import writing
from surefit.core.outputs import OutputFolder
from surefit.core.problems import SurefitError
from surefit.data.text.inputs import input_blocks
from surefit.media.audio import write_wav
from surefit.models.tts.voice import Voice
from surefit.predictor import Graph, Predictor, Request, Result
from surefit.tasks.tts.graphs import graph_of
from surefit.tasks.tts.loading import as_asked, chosen_vocoder, load_voice, unused_by
from surefit.tasks.tts.settings import TtsSettings
from surefit.tasks.tts.synthesis import ExportSynthesiser, Synthesiser, synthesiser_for


class VoicePredictor(Predictor[TtsSettings]):
    reads_lines = True
    fixed_by_export = ("decode.contrast", "decode.vocoder")

    def load(self, folder: Path) -> None:
        self.voice, weights = load_voice(str(folder), self.settings, self.reporter)
        self.model, self._vocoder = self.voice.new_model(), chosen_vocoder(self.settings, self.reporter)
        self.model.load_state_dict(
            weights, strict=False
        )  # They are checked, and may lack what training needs.
        if self._vocoder:
            self._vocoder.check(self.voice.mel, self.reporter)
        self.synthesiser.chosen_speaker()

    def load_export(self, export: Export) -> None:
        from surefit.runtimes.onnx_voice import ExportedVoice

        self._exported = ExportedVoice(export, self.settings.run.seed)
        voice = as_asked(self._exported.voice, self.settings)
        # The export has this setting in its voice's pace too.
        speed = voice.delivery.speed / export.card["settings"]["decode.speed"]
        self.voice = replace(voice, delivery=replace(voice.delivery, speed=speed))
        self.synthesiser.chosen_speaker()

    @property
    def synthesiser(self) -> Synthesiser:
        if self.export:
            return ExportSynthesiser(self.voice, self._exported, self.settings, self.reporter)
        return synthesiser_for(self.voice, self.model, self._vocoder, self.settings, self.reporter)

    def unused_keys(self) -> dict[str, str]:
        return unused_by(self.voice)

    def graph(self) -> Graph:
        return graph_of(self.spoken_voice, self.model, self._vocoder)

    @property
    def spoken_voice(self) -> Voice:
        """With the delivery that the settings ask for."""
        synthesiser = self.synthesiser
        return replace(
            self.voice, delivery=replace(synthesiser.delivery, speaker=synthesiser.chosen_speaker())
        )

    def predict(self, request: Request) -> Iterator[Result]:
        """Numbering goes on after what is there, so no earlier take is lost."""
        synthesiser, speakers, rate = self.synthesiser, self.voice.speakers, self.voice.mel.rate
        speaker, folder = synthesiser.chosen_speaker(), (request.out or Path()).absolute()
        if len(speakers) > 1 and self.settings.decode.speaker is None:
            which = f"{speakers[speaker]}, {'one' if speaker else 'the first'} of {len(speakers)}"
            self.reporter.note(f"Speaking as {which}; --speaker picks another.")
        self.reporter.phase("speaking")
        encoding = self.settings.data.encoding
        blocks = input_blocks(request.paths, request.texts, encoding, self.reporter.problem)
        outputs = OutputFolder(folder, self.reporter.problem, shared=not request.out)
        paths = (path for number in count(1) if not (path := folder / f"speech-{number:04d}.wav").exists())
        for line in chain.from_iterable(blocks):
            if not line.text.strip() and line.where != "--text" and not line.problem:
                continue  # A blank line in a file only separates paragraphs.
            try:
                if line.problem:
                    raise SurefitError(line.problem)
                samples = synthesiser.speak(synthesiser.script(line.text, line.where), speaker)
            except SurefitError as error:
                yield self.failed(line.text, error.problems[0])
                continue
            with outputs.draft((path := next(paths)).name) as draft, writing(path, "this file"):
                write_wav(draft, samples, rate)
            yield {"input": line.text, "audio": str(path), "seconds": round(len(samples) / rate, 3)}
