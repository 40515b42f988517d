"""Moving a published VITS voice to the speakers' pace and pitch, before any update."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from surefit.core.reporter import Reporter
from surefit.media.pitch import voiced_pitches
from surefit.models.vits.model import Vits
from surefit.models.vits.pace import match_pace
from surefit.models.vits.pitch_shift import PitchShifter
from surefit.models.vits.voice import VitsVoice
from surefit.tasks.tts.task import Recording


def match_pace_and_pitch(
    model: Vits, voice: VitsVoice, by_speaker: Mapping[int, Sequence[Recording]], reporter: Reporter
) -> None:
    recordings = [each for some in by_speaker.values() for each in some]
    clips = [(each.ids, each.speaker, voice.frames_in(len(each.samples))) for each in recordings]
    match_pace(model, voice.delivery, clips)

    heard = {
        speaker: np.concatenate([voiced_pitches(each.samples, voice.mel.rate) for each in some])
        for speaker, some in by_speaker.items()
    }
    wanted = {speaker: float(np.median(pitches)) for speaker, pitches in heard.items() if len(pitches)}
    texts = [each.ids for each in recordings]
    shifter = PitchShifter(model, voice.delivery, texts, partial(reporter.advance, 0))
    for speaker, (before, after) in shifter.shift_to(wanted).items():
        whose = f"{voice.speakers[speaker]}'s" if len(wanted) > 1 else "The voice's"
        reporter.note(
            f"{whose} pitch is moved from {before:.0f} Hz to {after:.0f} Hz; the recordings have "
            f"{wanted[speaker]:.0f} Hz."
        )
