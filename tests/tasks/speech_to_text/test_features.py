import os

import numpy as np
import pytest
from transformers import Speech2TextFeatureExtractor, WhisperFeatureExtractor

from surefit.core.cache import cache_root
from surefit.decoding.segments import split_at_pauses
from surefit.models import filterbank
from surefit.models.whisper import network as whisper_network
from surefit.tasks.speech_to_text.augment import spec_augment
from surefit.tasks.speech_to_text.feature_cache import FeatureCache
from tests.tasks.speech_to_text.corpora import RATE, say, silence


def noise(seconds):
    return np.random.default_rng(0).normal(0, 0.1, round(seconds * RATE)).astype(np.float32)


def test_filterbanks_are_those_of_transformers():
    expected = Speech2TextFeatureExtractor()(noise(0.7), sampling_rate=RATE).input_features[0]
    found = filterbank.standardise(filterbank.log_mel(noise(0.7), 80), True, True)
    np.testing.assert_allclose(found, expected, atol=1e-3)


@pytest.mark.parametrize("samples", [silence(0.5), noise(0.001)])
def test_silence_and_slivers_give_finite_features(samples):
    assert np.isfinite(filterbank.standardise(filterbank.log_mel(samples, 80), True, True)).all()


@pytest.mark.parametrize("seconds", [0.001, 0.503, 1.97, 2])
def test_whisper_features_are_those_of_transformers(seconds):
    extractor = WhisperFeatureExtractor(chunk_length=2)
    expected = extractor(noise(seconds), sampling_rate=RATE).input_features[0].T
    found = whisper_network.log_mel(noise(seconds), extractor)
    np.testing.assert_allclose(np.pad(found, ((0, 200 - len(found)), (0, 0)), "edge"), expected, atol=1e-3)


@pytest.mark.parametrize("frames", [1, 14, 100, 3000])
def test_masks_scale_to_the_clip(frames):
    features = np.random.default_rng(0).normal(size=(frames, 80)).astype(np.float32)
    masks = [spec_augment(features, np.random.default_rng(seed)) != features for seed in range(20)]
    spans, bands = (max(mask.all(axis).mean() for mask in masks) for axis in (1, 0))
    assert 0.1 < bands <= 0.4
    assert (0.05 if frames > 1 else 0) <= spans <= 0.15


def test_the_cache_gives_the_same_bits_and_mends_itself(tmp_path, monkeypatch):
    monkeypatch.setenv("SUREFIT_CACHE", os.fspath(tmp_path))
    monkeypatch.setattr("surefit.core.cache.SPARE_DISK", 0)
    calls = []

    def compute():
        calls.append(1)
        return filterbank.log_mel(noise(0.2), 80)

    miss, hit = (FeatureCache("test", 1e6).get(7, compute) for _ in range(2))
    [entry] = cache_root().glob("log-mel/*/*/*")
    entry.write_bytes(entry.read_bytes()[:200])
    mended = FeatureCache("test", 1e6).get(7, compute)
    FeatureCache("test", 100).get(8, lambda: miss)
    assert list(cache_root().glob("log-mel/*/*/*")) == [entry]
    assert len(calls) == 2
    assert miss.tobytes() == hit.tobytes() == mended.tobytes()


def test_a_long_recording_is_cut_in_its_pauses_and_loses_no_sound():
    word = noise(0.6)
    audio = np.concatenate([*[word, silence(0.3)] * 9, silence(20), word])
    found = list(split_at_pauses(np.array_split(audio, 17), RATE, usual=2, longest=3))
    assert all(len(piece.samples) <= 2 * RATE for piece in found)
    assert all(np.count_nonzero(piece.samples) in (len(word), 2 * len(word)) for piece in found)
    assert sum(np.count_nonzero(piece.samples) for piece in found) == 10 * len(word)
    assert found[-1].speech == pytest.approx((28.1, 28.7))


def test_a_short_recording_stays_whole_and_silence_gives_nothing():
    audio = np.concatenate([silence(1), say(["low"]), silence(1.5)])
    [piece] = split_at_pauses([audio], RATE, usual=2, longest=3)
    assert np.array_equal(piece.samples, audio)
    assert not list(split_at_pauses([silence(9)], RATE, usual=2, longest=3))
