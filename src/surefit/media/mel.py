"""Log-mel spectrograms, and the way back from them to sound."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

Samples = NDArray[np.float32]
Frames = NDArray[np.float32]
"""One row a frame, one column a band."""

# Slaney's scale is linear up to 1 kHz, which is 15 mels, and logarithmic above.
_KNEE_HZ, _KNEE_MEL, _LOG_STEP = 1000.0, 15.0, np.log(6.4) / 27


@dataclass(frozen=True)
class Mel:
    """How sound becomes features: `gain * ln(max(mel magnitude, floor)) + offset`, kept within `limits`."""

    rate: int
    fft_size: int
    window: int
    hop: int
    bands: int
    low: float
    high: float
    preemphasis: float = 0.0
    zero_padded: bool = False
    """Whether the first and last windows see zeros beyond the clip, or its reflection."""
    floor: float = 1e-5
    gain: float = 1.0
    offset: float = 0.0
    limits: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        if not 0 < self.hop <= self.window <= self.fft_size <= 2**16:
            raise ValueError(
                f"the hop ({self.hop}), window ({self.window}) and FFT size ({self.fft_size}) "
                "must be in rising order, and at most 65536"
            )
        if not 0 <= self.low < self.high <= self.rate / 2:
            raise ValueError(
                f"the bands from {self.low:g} to {self.high:g} Hz do not fit a rate of {self.rate} Hz"
            )
        if not 0 < self.bands <= self.fft_size // 2:
            raise ValueError(f"an FFT of size {self.fft_size} cannot fill {self.bands} bands")
        if self.gain <= 0 or self.floor <= 0 or not 0 <= self.preemphasis < 1:
            raise ValueError("the gain and floor must be above 0, and the pre-emphasis from 0 to under 1")

    @classmethod
    def for_rate(cls, rate: int) -> "Mel":
        """Windows of about 45 ms, which resolve a voice's harmonics, at most 16 ms apart."""
        hop = 256 * round(rate / 22050) if rate > 16000 else 16 * (rate // 1000)
        window = hop * (4 if rate > 16000 else 3)
        bands = 80 if rate >= 16000 else 40
        return cls(rate, 1 << (window - 1).bit_length(), window, hop, bands, 0.0, rate / 2)

    def frame_count(self, samples: int) -> int:
        return samples // self.hop + 1

    def spectrogram(self, samples: Samples) -> Frames:
        wave = samples.astype(np.float64)
        if self.preemphasis:
            wave[1:] -= self.preemphasis * wave[:-1]
        magnitudes = np.abs(self._stft(wave)).astype(np.float32)
        return self.from_log(np.log(np.maximum(magnitudes @ self._filters().T, self.floor)))

    def from_log(self, log_magnitudes: Frames) -> Frames:
        features = self.gain * np.maximum(log_magnitudes, np.log(self.floor)) + self.offset
        return (np.clip(features, *self.limits) if self.limits else features).astype(np.float32)

    def to_log(self, features: Frames) -> Frames:
        """The natural logarithms of the mel magnitudes, whatever scale the features are on."""
        within = np.clip(features, *self.limits) if self.limits else features
        return np.maximum((within - self.offset) / self.gain, np.log(self.floor)).astype(np.float32)

    def griffin_lim(self, features: Frames, iterations: int = 60, sharpen: float = 1.0) -> Samples:
        """Sound with these features, by the fast Griffin-Lim of Perraudin, Balazs and Søndergaard (2013).

        Magnitudes are raised to the power `sharpen`, at equal energy, which deepens blurred valleys.
        """
        # No sound within full scale comes near this ceiling; an untrained model's output can.
        magnitudes = self._spread(np.exp(np.minimum(self.to_log(np.nan_to_num(features)), 8.0)))
        sharp = magnitudes**sharpen
        magnitudes = sharp * (np.linalg.norm(magnitudes) / np.linalg.norm(sharp))
        padded = replace(self, zero_padded=True)
        turns = np.random.default_rng(0).random(magnitudes.shape, dtype=np.float32)
        spectrum = magnitudes * np.exp(2j * np.pi * turns).astype(np.complex64)
        coverage = self._overlap_add(np.tile(self._taper() ** 2, (len(features), 1))).clip(min=1e-3)
        previous = np.zeros_like(spectrum)
        for _ in range(iterations):
            consistent = padded._stft(self._unweighted_istft(spectrum) / coverage)[: len(features)]
            ahead = consistent + 0.99 * (consistent - previous)
            spectrum = ahead * (magnitudes / (np.abs(ahead) + 1e-12))
            previous = consistent
        return self.undo_preemphasis(self._unweighted_istft(spectrum) / coverage)

    def undo_preemphasis(self, samples: Samples) -> Samples:
        if not self.preemphasis:
            return samples.astype(np.float32)
        taps = int(np.log(1e-7) / np.log(self.preemphasis)) + 1
        response = self.preemphasis ** np.arange(min(taps, len(samples)))
        return np.convolve(samples, response)[: len(samples)].astype(np.float32)

    def _filters(self) -> NDArray[np.float32]:
        return mel_filters(self.rate, self.fft_size, self.bands, self.low, self.high)

    def _taper(self) -> NDArray[np.float32]:
        before = (self.fft_size - self.window) // 2
        hann = np.hanning(self.window + 1)[:-1]
        return np.pad(hann, (before, self.fft_size - self.window - before))

    def _stft(self, wave: NDArray[np.floating]) -> NDArray[np.complexfloating]:
        half = self.fft_size // 2
        padded = np.pad(wave, (half, self.fft_size - half), "constant" if self.zero_padded else "reflect")
        windows = sliding_window_view(padded, self.fft_size)[:: self.hop]
        return np.fft.rfft(windows * self._taper().astype(wave.dtype))

    def _unweighted_istft(self, spectrum: NDArray[np.complexfloating]) -> Samples:
        return self._overlap_add(np.fft.irfft(spectrum, self.fft_size) * self._taper().astype(np.float32))

    def _overlap_add(self, windows: NDArray[np.floating]) -> Samples:
        """One hop of sound for each window, starting from the middle of the first."""
        count, spans = len(windows), -(-self.fft_size // self.hop)
        total = np.zeros((count + spans, self.hop), dtype=np.float32)
        for span in range(spans):
            part = windows[:, span * self.hop : (span + 1) * self.hop]
            total[span : span + count, : part.shape[1]] += part
        return total.ravel()[self.fft_size // 2 :][: count * self.hop]

    def _spread(self, mel_magnitudes: Frames) -> NDArray[np.float32]:
        """Non-negative FFT magnitudes that give these mel magnitudes, by Richardson-Lucy iteration."""
        filters = self._filters()
        shares = filters / (filters.sum(axis=0) + 1e-12)
        magnitudes = np.ones((len(mel_magnitudes), filters.shape[1]), dtype=np.float32)
        for _ in range(20):
            magnitudes *= (mel_magnitudes / (magnitudes @ filters.T + 1e-12)) @ shares
        return magnitudes


@lru_cache(maxsize=8)
def mel_filters(rate: int, fft_size: int, bands: int, low: float, high: float) -> NDArray[np.float32]:
    """Triangles of equal area on Slaney's mel scale: one row a band, one column an FFT bin."""
    lowest, highest = (
        hz * _KNEE_MEL / _KNEE_HZ if hz < _KNEE_HZ else _KNEE_MEL + np.log(hz / _KNEE_HZ) / _LOG_STEP
        for hz in (low, high)
    )
    mels = np.linspace(lowest, highest, bands + 2)[:, None]
    corners = _KNEE_HZ * np.where(mels < _KNEE_MEL, mels / _KNEE_MEL, np.exp((mels - _KNEE_MEL) * _LOG_STEP))
    left, peak, right = corners[:-2], corners[1:-1], corners[2:]
    bins = np.fft.rfftfreq(fft_size, 1 / rate)
    triangles = np.minimum((bins - left) / (peak - left), (right - bins) / (right - peak)).clip(min=0)
    return (triangles * 2 / (right - left)).astype(np.float32)


def sounding_span(samples: Samples, mel: Mel, below_peak_db: float) -> tuple[int, int]:
    """Where a clip starts and ends without the silence at its edges. Windows are measured by their power."""
    half = mel.window // 2
    energy = np.cumsum(np.pad(samples.astype(np.float64) ** 2, (half + 1, mel.window - half)))
    power = (energy[mel.window :] - energy[: -mel.window])[:: mel.hop]
    loud = np.flatnonzero(power > power.max() * 10 ** (-below_peak_db / 10))
    if not len(loud):
        return 0, 0
    return int(loud[0]) * mel.hop, min(len(samples), (int(loud[-1]) + 1) * mel.hop)
