import numpy as np
import pytest
import torch

from surefit.decoding.repeats import before_the_loop, find_loop
from surefit.decoding.utterances import find_utterances
from surefit.decoding.voice_activity import Detector, _levelled
from surefit.media.audio import read_audio
from surefit.tasks.demo_speech import SPEECH
from tests.speech import RATE, chords, hiss, spoken, talk


def found(sound, usual=10, longest=10, block=7001):
    blocks = (sound[start : start + block] for start in range(0, len(sound), block))
    return list(find_utterances(blocks, RATE, usual, longest))


def test_speech_is_found_loud_or_quiet_and_nothing_else_is():
    quiet = spoken(3) / 15
    sound, spans = talk([chords(5), hiss(1), 1, hiss(1), hiss(4, 0.05), hiss(2), 2, hiss(3), quiet, hiss(2)])
    spans.append((len(sound) / RATE - 2 - len(quiet) / RATE, len(sound) / RATE - 2))
    segments = found(sound)
    np.testing.assert_allclose([each.speech for each in segments], spans, atol=0.7)
    for each in segments:
        np.testing.assert_array_equal(each.samples, sound[round(each.start * RATE) :][: len(each.samples)])
    assert [each.speech for each in found(sound, block=100_000)] == [each.speech for each in segments]


def test_speech_without_a_long_pause_is_cut_between_words_and_none_is_lost():
    sound, spans = talk([part for number in range(1, 11) for part in (number, hiss(0.15))])
    segments = found(sound, usual=5)
    assert len(segments) > 2 and all(len(each.samples) <= 5 * RATE for each in segments)
    assert sum((each.samples**2).sum() for each in segments) > 0.995 * (sound**2).sum()
    for each in segments[1:]:
        assert sound[round(each.start * RATE) :][:160].std() < sound.std() / 4
    assert segments[-1].speech[1] == pytest.approx(spans[-1][1], abs=0.5)


@pytest.mark.parametrize(
    "sound", [hiss(5, 0.01), hiss(2), chords(8), hiss(0)], ids=["hiss", "silence", "music", "empty"]
)
def test_a_short_clip_without_speech_gives_nothing(sound):
    assert found(sound) == []


def test_a_short_clip_of_speech_is_heard_whole_and_the_threads_are_left_alone():
    torch.set_num_threads(2)
    sound, _ = talk([hiss(3), 1, hiss(3)])
    [segment] = found(sound)
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    assert segment.start == 0 and len(segment.samples) == len(sound) and threads == 2


def test_loops_are_told_from_ordinary_repetition():
    assert find_loop("and then " + "it is so " * 6) == "it is so"
    assert find_loop("no no no no no, he said, very very slowly") is None
    assert before_the_loop([1, 2, 3, *[7, 8] * 6, 7]) == [1, 2, 3, 7, 8]
    assert before_the_loop([1, 2, 3, 3, 4]) == [1, 2, 3, 3, 4]


def test_the_detector_gives_what_silero_gives_a_frame_at_a_time():
    sound = np.concatenate([read_audio(path, 16_000) for path in sorted(SPEECH.glob("clips/valid-*"))[:12]])
    stretch = 125 * 512
    sound = np.resize(sound, 2 * stretch)
    found = np.concatenate([each for _, each in Detector().scan([sound], 16_000)])
    from silero_vad import load_silero_vad

    silero = load_silero_vad()
    frames = np.concatenate([_levelled(each) for each in sound.reshape(2, -1, 512)])
    expected = [silero(frame[None], 16_000).item() for frame in torch.from_numpy(frames)]
    assert found == pytest.approx(expected, abs=1e-4) and np.ptp(found) > 0.5
