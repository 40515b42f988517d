"""HiFi-GAN's discriminators as VITS has them: one on the samples as they come, and one for each period."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils import parametrize
from torch.nn.utils.parametrizations import weight_norm

from surefit.models.hifigan.generator import as_signal, convolve

PAPER_WIDTH = 1024
_PERIODS = (2, 3, 5, 7, 11)


class Discriminator(nn.Module):
    """Takes every `period`-th sample as a signal of its own."""

    def __init__(self, period: int, layers: list[nn.Conv1d]) -> None:
        super().__init__()
        self.period, self.layers = period, nn.ModuleList(map(weight_norm, layers))

    def forward(self, samples: Tensor) -> list[Tensor]:
        """Each layer's output, with a row for each clip. The last is the verdict."""
        folded = functional.pad(samples, (0, -samples.shape[1] % self.period)).unflatten(1, (-1, self.period))
        x, outputs = as_signal(folded.mT.flatten(0, 1)[..., None]), []
        for layer in self.layers:
            x = convolve(layer, x)
            x = x if layer is self.layers[-1] else functional.leaky_relu(x, 0.1)
            outputs.append(x.permute(0, 2, 3, 1).reshape(len(samples), -1))
        return outputs


class Discriminators(nn.ModuleList):
    def __init__(self, width: int) -> None:
        """`width` is that of the last layers, and a multiple of 64. The cost grows with its square."""
        super().__init__([Discriminator(1, _scale_layers(width))])
        self.extend(Discriminator(period, _period_layers(width)) for period in _PERIODS)

    def generator_losses(self, real: Tensor, generated: Tensor) -> tuple[Tensor, Tensor]:
        """The least-squares loss and the feature-matching loss, each summed over the clips."""
        adversarial, features = [], []
        for discriminator in self:
            with parametrize.cached():
                with torch.no_grad():  # First, so that the weights that are cached want no gradient.
                    wanted = discriminator(real)
                found = discriminator(generated)
            adversarial.append(_summed_means((1 - found[-1].float()) ** 2))
            features += [_summed_means((a - b).abs()) for a, b in zip(found, wanted, strict=True)]
        return torch.stack(adversarial).sum(), torch.stack(features).sum()

    def loss(self, real: Tensor, generated: Tensor) -> Tensor:
        both = torch.cat([real, generated])
        verdicts = (discriminator(both)[-1].float().chunk(2) for discriminator in self)
        return torch.stack(
            [_summed_means((1 - on_real) ** 2 + on_ours**2) for on_real, on_ours in verdicts]
        ).sum()


def _summed_means(values: Tensor) -> Tensor:
    return values.mean(dim=1, dtype=torch.float32).sum()


def _scale_layers(width: int) -> list[nn.Conv1d]:
    widths = (max(width // 64, 4), max(width // 16, 4), width // 4, width, width)
    grouped = [nn.Conv1d(a, b, 41, 4, 20, groups=a // 4) for a, b in pairwise(widths)]
    return [nn.Conv1d(1, widths[0], 15, padding=7), *grouped, *_last_layers(width)]


def _period_layers(width: int) -> list[nn.Conv1d]:
    widths = (1, width // 32, width // 8, width // 2, width)
    return [*(nn.Conv1d(a, b, 5, 3, 2) for a, b in pairwise(widths)), *_last_layers(width)]


def _last_layers(width: int) -> list[nn.Conv1d]:
    return [nn.Conv1d(width, width, 5, padding=2), nn.Conv1d(width, 1, 3, padding=1)]
