import torch

from surefit.models.ctc.front_end_cache import FrontEndCache


def test_a_hit_gives_the_same_bits_within_the_budget_and_leaves_no_file(tmp_path, monkeypatch):
    monkeypatch.setenv("SUREFIT_CACHE", str(tmp_path))
    monkeypatch.setattr("surefit.core.cache.SPARE_DISK", 0)
    clips, computed = torch.randn(3, 100), []

    def compute(waveform):
        computed.append(waveform)
        return waveform.view(10, 10).exp().T

    remembered = FrontEndCache(most_bytes=2 * 400)
    first, second = ([remembered.get(clip, compute) for clip in clips] for _ in range(2))
    assert torch.stack(first).equal(torch.stack(second))
    assert len(computed) == 4 and computed[-1].equal(clips[2])
    remembered._file.close()
    assert not list(tmp_path.iterdir())
