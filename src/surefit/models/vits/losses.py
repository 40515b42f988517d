"""VITS's losses: the paper's, and two stages that lead a published voice there without harming it.

All randomness comes with the batch, so an example's loss does not depend on where it is computed.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn import functional

from surefit.models import Batch, LossSums
from surefit.models.tts.alignment import align, along, durations_of
from surefit.models.tts.layers import gaussian_nll, length_mask
from surefit.models.vits.model import ONLY_FOR_TRAINING, Prior, Vits

SEGMENT = 32
"""The decoder learns from pieces of so many frames."""
PRIMING_FRAMES = 256
_SPECTRUM_WEIGHT, _FEATURE_WEIGHT = 45, 2


@dataclass(frozen=True)
class Fit:
    """How well the text explains a batch of recordings."""

    divergence: Tensor
    latents: Tensor
    path: Tensor
    durations: Tensor
    prior: Prior


def fit_text(
    model: Vits, batch: Batch, prior: Prior | None = None, from_scratch: bool = False, one_way: bool = False
) -> Fit:
    """With `one_way`, the text's side learns from the posterior encoder, and teaches it nothing."""
    prior, counts = prior or _prior(model, batch), batch["counts"]
    mask = length_mask(counts[1], batch["noise"].shape[1])[..., None]
    mean, log_spread = model.encode(batch["samples"], mask, prior.voices)
    latents = (mean + batch["noise"] * log_spread.exp()) * mask
    if one_way:
        log_spread = log_spread.detach()
    flowed = model.flow(latents.detach() if one_way else latents, mask, prior.voices)
    lengths = batch["symbol_counts"], batch["lengths"]
    path = align(flowed, prior.mean, prior.log_spread, *lengths, counts if from_scratch else None)
    divergence = (
        gaussian_nll(flowed, along(path, prior.mean), along(path, prior.log_spread)) - log_spread - 0.5
    )
    return Fit(
        (divergence * mask).sum(),
        latents,
        path,
        durations_of(path, mask[..., 0].float(), prior.mean.shape[1]),
        prior,
    )


def paper_losses(model: Vits, batch: Batch, from_scratch: bool = False, adversarial: bool = True) -> LossSums:
    fit, spectra = fit_text(model, batch, from_scratch=from_scratch), model.spectra
    latents, voices, real = _segments(model, batch, fit, len(batch["lengths"]))
    generated = _decode(model, batch, latents, voices)
    mels = (spectra.log_mel(spectra.magnitudes(samples)) for samples in (generated, real))
    losses = {
        "mel": _distance(*mels),
        "kl": fit.divergence,
        "duration": _duration_loss(model, batch, fit.prior, fit.durations),
    }
    if adversarial and model.discriminators is not None:
        generator_loss, features = model.discriminators.generator_losses(real, generated)
        losses |= {"adversarial": generator_loss, "features": _FEATURE_WEIGHT * features}
    return losses


def discriminator_losses(model: Vits, batch: Batch) -> LossSums:
    """On each clip's first segment, as the generator's pass has just made it."""
    assert model.discriminators is not None
    clips = len(batch["lengths"])
    real = _cut(batch["samples"].unflatten(1, (-1, model.spectra.mel.hop)), batch, clips).flatten(1)
    return {"discriminator": model.discriminators.loss(real, batch["generated"][:clips])}


def priming_losses(model: Vits, batch: Batch) -> LossSums:
    """The voice reads the texts, and the parts that it lacked learn to find its latents and durations."""
    frames = min(batch["noise"].shape[1], PRIMING_FRAMES)
    mask = length_mask(batch["counts"][1], frames)[..., None]
    with _inference(model):
        prior = _prior(model, batch)
        durations = model.draw_durations(prior, batch["duration_noise"].flip(2))
        ends = durations.cumsum(dim=1)
        skipped = (ends[:, -1] - mask.sum(dim=(1, 2))).clamp(min=0) * batch["uniform"][:, 0]
        latents = model.draw_latents(prior, ends - skipped[:, None].floor(), batch["noise"][:, :frames], mask)
        spoken = model.decoder(latents, prior.voices).unflatten(1, (frames, -1)) * mask
        # About as loud as the recordings will be.
        loudness = batch["samples"].square().sum(dim=1) / batch["counts"][1]
        gain = (loudness * mask.sum(dim=(1, 2)) / spoken.square().sum(dim=(1, 2)).clamp(min=1e-6)).sqrt()
        spoken = spoken.flatten(1) * (gain * (0.6 + 0.8 * batch["uniform"][:, 1]))[:, None]
    with _frozen(
        weight for name, weight in model.named_parameters() if not name.startswith(ONLY_FOR_TRAINING)
    ):
        nll = gaussian_nll(latents, *model.encode(spoken, mask, prior.voices))
        duration_loss = _duration_loss(model, batch, prior, durations)
    return {"posterior": (nll * mask).sum(), "duration": duration_loss}


def anchored_losses(model: Vits, batch: Batch, adapts_text: bool) -> LossSums:
    """The decoder learns the recordings' envelope, and keeps the harmonics that the published one makes.

    While the posterior encoder is rough, the mel loss would reward a buzz, which is never far from any pitch.
    The text's side follows the posterior encoder, or the reverse. If both moved, they would agree on a blur.
    """
    assert model.anchor is not None
    with nullcontext() if adapts_text else _inference(model):
        prior = _prior(model, batch)
    with _frozen(() if adapts_text else model.flow.parameters()):
        fit, spectra = fit_text(model, batch, prior, one_way=adapts_text), model.spectra
    fit = replace(fit, prior=replace(prior, voices=model.voices(batch["speakers"])))  # These always learn.
    latents, voices, real = _segments(model, batch, fit, None)
    with torch.no_grad():
        published = spectra.magnitudes(model.anchor(latents, voices))
    generated = spectra.magnitudes(_decode(model, batch, latents, voices))
    return {
        "kl": fit.divergence,
        **({"duration": _duration_loss(model, batch, prior, fit.durations)} if adapts_text else {}),
        "envelope": _distance(spectra.envelope(generated), spectra.envelope(spectra.magnitudes(real))),
        "harmonics": _distance(spectra.detail(generated), spectra.detail(published)),
    }


def _duration_loss(model: Vits, batch: Batch, prior: Prior, durations: Tensor) -> Tensor:
    return model.durations.loss(prior.duration_context, prior.mask, batch["duration_noise"], durations)


def _prior(model: Vits, batch: Batch) -> Prior:
    symbols = batch["symbols"]
    return model.prior(
        symbols, length_mask(batch["counts"][0], symbols.shape[1])[..., None], batch["speakers"]
    )


def _segments(model: Vits, batch: Batch, fit: Fit, count: int | None) -> tuple[Tensor, Tensor | None, Tensor]:
    """The latents, speakers and samples of the first `count`. The clips' first segments come first."""
    voices = fit.prior.voices
    voices = None if voices is None else functional.embedding(batch["segments"][:count, 0], voices)
    frames = batch["samples"].unflatten(1, (-1, model.spectra.mel.hop))
    return _cut(fit.latents, batch, count), voices, _cut(frames, batch, count).flatten(1)


def _cut(frames: Tensor, batch: Batch, count: int | None) -> Tensor:
    clips, starts = batch["segments"][:count].unbind(1)
    places = (clips * frames.shape[1] + starts)[:, None] + torch.arange(SEGMENT, device=frames.device)
    return functional.embedding(places, frames.flatten(0, 1))


def _decode(model: Vits, batch: Batch, latents: Tensor, voices: Tensor | None) -> Tensor:
    generated = model.decoder(latents, voices)
    batch["generated"] = generated.detach()  # The discriminators' pass comes next, at the same weights.
    return generated


def _distance(ours: Tensor, wanted: Tensor) -> Tensor:
    return _SPECTRUM_WEIGHT * (ours - wanted).abs().mean(dim=(1, 2)).sum()


@contextmanager
def _frozen(weights: Iterable[torch.nn.Parameter]) -> Iterator[None]:
    """What is computed within sends them no gradient."""
    learning = [weight.requires_grad_(False) for weight in weights if weight.requires_grad]
    try:
        yield
    finally:
        for weight in learning:
            weight.requires_grad_(True)


@contextmanager
def _inference(model: Vits) -> Iterator[None]:
    was_training = model.training
    model.eval()
    try:
        with torch.no_grad():
            yield
    finally:
        model.train(was_training)
