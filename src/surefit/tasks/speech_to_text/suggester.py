"""The utterances to transcribe next, with drafts in an ELAN file for each recording."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from surefit.core.cache import quick_digest
from surefit.core.outputs import OutputFolder
from surefit.core.problems import SurefitError
from surefit.data.speech import SpeechCorpus, recordings
from surefit.media.decoders import open_decoder
from surefit.predictor import Request
from surefit.suggester import MOST_CANDIDATES, Candidate, Suggester, even_sample, text_features
from surefit.tasks.speech_to_text.predictor import SpeechPredictor
from surefit.tasks.speech_to_text.transcript_files import write_transcript
from surefit.tasks.speech_to_text.utterance import Utterance, joined

_SHORTEST_RECORDING = 12.0
"""In seconds. A shorter file is a clip, and is picked whole."""


class SpeechSuggester(Suggester[SpeechPredictor, SpeechCorpus]):
    def candidates(self, request: Request) -> Iterator[Candidate]:
        yield from even_sample(self._utterances(request), max(MOST_CANDIDATES, 2 * self.count))

    def _utterances(self, request: Request) -> Iterator[Candidate]:
        digest, data = cache(quick_digest), self.predictor.settings.data
        self.reporter.phase("listing what is labelled")
        labelled = defaultdict(list)
        for clip in (clip for corpus in self.labelled for clip in corpus.clips()):
            with suppress(SurefitError):
                labelled[digest(clip.path)].append(
                    (clip.offset, clip.offset + (clip.duration or float("inf")))
                )
            self.reporter.advance(0)

        def is_labelled(path: Path, start: float, end: float) -> bool:
            shared = sum(
                max(min(end, stop) - max(start, begin), 0) for begin, stop in labelled.get(digest(path), ())
            )
            self.already_labelled += (found := shared > (end - start) / 2)
            return found

        wanted = []
        for recording in recordings(
            request.paths, data.encoding, self.reporter.problem, tuple(data.columns.items())
        ):
            try:
                with open_decoder(recording.path) as decoder:
                    end = recording.offset + (recording.duration or decoder.seconds or float("inf"))
                if end - recording.offset >= _SHORTEST_RECORDING or not is_labelled(
                    recording.path, recording.offset, end
                ):
                    wanted.append((recording, end))
            except SurefitError as error:
                self.reporter.problem(error.problems[0].as_warning())
        for (recording, end), said in zip(
            wanted, self.predictor.utterances_in([each for each, _ in wanted]), strict=True
        ):
            said = [each.later_by(recording.offset) for each in said if each.text]
            if said and end - recording.offset < _SHORTEST_RECORDING:
                said = [joined(said)._replace(start=recording.offset, end=end)]
            for each in (each for each in said if not is_labelled(recording.path, each.start, each.end)):
                span = {"start": round(each.start, 3), "end": round(each.end, 3)}
                yield Candidate(
                    str(recording.path), 1 - each.confidence, text_features(each.text), each, span
                )

    def write_drafts(self, picks: Sequence[Candidate], folder: OutputFolder) -> list[Path]:
        by_recording: dict[Path, list[Utterance]] = defaultdict(list)
        for pick in sorted(picks, key=lambda pick: pick.part["start"]):
            by_recording[Path(pick.input)].append(pick.draft._replace(words=[]))
        settings, files = self.predictor.settings, list[Path]()
        for path, said in by_recording.items():
            files += write_transcript(
                folder,
                folder.stem_for(path.stem),
                settings.decode.formats or ["eaf"],
                said,
                said[-1].end,
                path,
                settings.column,
            )
        return files
