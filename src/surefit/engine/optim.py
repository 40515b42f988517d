"""AdamW with clipping and fp16 loss scaling, the learning rate, and a moving average of the weights."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch

from surefit.core.settings import OptimSettings, TrainSettings
from surefit.core.units import parse_duration
from surefit.engine.checkpoint.shards import copy_into, local, whole
from surefit.engine.checkpoint.state import Tensors, split_state
from surefit.engine.device import Hardware
from surefit.task import Objective

_FIRST_SCALE = 2.0**12
_DECAYS: dict[str, Callable[[float, float], float]] = {
    "linear": lambda position, warmup: (1 - position) / (1 - warmup),
    "cosine": lambda position, warmup: (1 + math.cos(math.pi * (position - warmup) / (1 - warmup))) / 2,
    "inverse_sqrt": lambda position, warmup: math.sqrt(warmup / position),
    "constant": lambda position, warmup: 1.0,
}
_EDGE = 1e-3
_SUFFIX = "/average"


class Optimizer:
    """An AdamW for each objective. They share the loss scale, and all step or none does."""

    def __init__(self, objectives: Sequence[Objective], settings: OptimSettings, hardware: Hardware) -> None:
        self._adamws = [(each, _adamw(each, settings)) for each in objectives]
        self.parameters = [weight for each in objectives for weight in each.parameters.values()]
        self._clip = settings.clip or math.inf
        self._scaler = torch.amp.GradScaler(
            hardware.device.type, init_scale=_FIRST_SCALE, enabled=hardware.precision == "fp16"
        )
        # The scaler starts at its first use, which a rank with no examples would never reach.
        self._scaler.scale(torch.zeros((), device=hardware.device))
        self._scale = _FIRST_SCALE if self._scaler.is_enabled() else 1.0
        self.overflowed = False
        """In fp16: whether the last step failed only as the scale was too high, and has lowered it."""

    def scaled(self, loss: torch.Tensor) -> torch.Tensor:
        return self._scaler.scale(loss)

    def zero_grad(self) -> None:
        for weight in self.parameters:
            weight.grad = None

    def step(self, rate: float) -> float:
        """Update the weights unless a gradient is not finite. Returns the norm of all, before clipping."""
        used, norms = [], []
        for objective, adamw in self._adamws:
            if any(weight.grad is not None for weight in objective.parameters.values()):
                for group in adamw.param_groups:
                    group["lr"] = rate * group["scale"]
                self._scaler.unscale_(adamw)
                norm = torch.nn.utils.clip_grad_norm_(objective.parameters.values(), self._clip)
                norms.append(float(whole(norm)))
                used.append(adamw)
        for adamw in used if all(map(math.isfinite, norms)) else ():
            adamw.step()
        if used:
            self._scaler.update()
        before, self._scale = self._scale, self._scaler.get_scale()
        self.overflowed = before > 1 and self._scale < before
        self.zero_grad()
        return math.hypot(*norms)

    def state(self) -> tuple[Tensors, dict[str, Any]]:
        optimizer_state = {
            f"{name}/{kind}": tensor
            for name, (adamw, weight) in self._by_name().items()
            for kind, tensor in adamw.state.get(weight, {}).items()
        }
        return optimizer_state, self._scaler.state_dict()

    def load_state(self, optimizer_state: Iterable[tuple[str, torch.Tensor]], scaler: dict[str, Any]) -> None:
        by_name = self._by_name()
        for key, tensor in optimizer_state:
            name, _, kind = key.rpartition("/")
            adamw, weight = by_name[name]
            # The fused kernel needs the moments laid out in memory exactly like their weight.
            like = tensor if kind == "step" else weight
            adamw.state[weight][kind] = copy_into(torch.empty_like(like, device=weight.device), tensor)
        if scaler:
            self._scaler.load_state_dict(scaler)
            self._scale = self._scaler.get_scale()

    def _by_name(self) -> dict[str, tuple[torch.optim.AdamW, torch.nn.Parameter]]:
        """As checkpoints name the weights: after their objective, unless that is the first."""
        return {
            f"{objective.name}/{name}" if number else name: (adamw, weight)
            for number, (objective, adamw) in enumerate(self._adamws)
            for name, weight in objective.parameters.items()
        }


def _adamw(objective: Objective, settings: OptimSettings) -> torch.optim.AdamW:
    alike = defaultdict(list)
    for name, weight in objective.parameters.items():
        scale = next((scale for part, scale in objective.part_scales.items() if name.startswith(part)), 1)
        alike[objective.lr_scale * scale, settings.weight_decay if weight.ndim > 1 else 0.0].append(weight)
    groups = [
        {"params": weights, "scale": scale, "weight_decay": decay}
        for (scale, decay), weights in alike.items()
    ]
    groups = groups or [{"params": []}]
    return torch.optim.AdamW(groups, betas=(settings.beta1, settings.beta2), eps=settings.eps, fused=True)


@dataclass(frozen=True)
class Length:
    """A number of steps, or else of seconds."""

    steps: int | None
    seconds: float = math.inf

    @classmethod
    def of(cls, settings: TrainSettings, steps_per_epoch: int) -> "Length":
        if settings.time:
            return cls(None, parse_duration(settings.time))
        return cls(settings.steps or max(round((settings.epochs or 1) * steps_per_epoch), 1))

    def share(self, step: int, seconds: float) -> float:
        return step / self.steps if self.steps else seconds / self.seconds

    def reached(self, step: int, seconds: float) -> bool:
        return step > 0 and seconds >= self.seconds if self.steps is None else step >= self.steps


@dataclass(frozen=True)
class LRScheduler:
    length: Length
    peak: float
    warmup: float
    decay: str

    @classmethod
    def of(cls, settings: OptimSettings, length: Length) -> "LRScheduler":
        assert settings.lr and settings.warmup is not None and settings.schedule, "the plan settles these"
        return cls(length, settings.lr, settings.warmup, settings.schedule)

    def rate(self, step: int, seconds: float) -> float:
        """The rate for update `step`, begun `seconds` into the run. It is never zero."""
        if steps := self.length.steps:
            position, warmup = step / (steps + 1), max(math.ceil(self.warmup * steps), 1) / (steps + 1)
        else:
            position = min(max(seconds / self.length.seconds, _EDGE), 1 - _EDGE)
            warmup = min(max(self.warmup, _EDGE), 1 - _EDGE)
        factor = position / warmup if position <= warmup else _DECAYS[self.decay](position, warmup)
        return self.peak * factor


class EMA:
    """An exponential moving average of the weights, which stands in for them when they are scored or kept."""

    def __init__(self, model: torch.nn.Module, decay: float) -> None:
        self._decay = decay
        weights = split_state(model)[0] if decay else {}
        self._live = {name: tensor for name, tensor in weights.items() if tensor.is_floating_point()}
        self._mean = {name: tensor.clone() for name, tensor in self._live.items()}

    @torch.no_grad()
    def update(self, step: int) -> None:
        if self._live:
            # The memory starts short, so that a short run does not score its first weights.
            decay = min(self._decay, (1 + step) / (10 + step)) if step > 1 else 0.0
            mean, live = (list(map(local, each.values())) for each in (self._mean, self._live))
            torch._foreach_lerp_(mean, live, 1 - decay)

    @contextmanager
    def in_place_of_the_weights(self) -> Iterator[None]:
        self._swap()
        try:
            yield
        finally:
            self._swap()

    def state(self) -> Tensors:
        return {name + _SUFFIX: tensor for name, tensor in self._mean.items()}

    def load_state(self, state: Iterable[tuple[str, torch.Tensor]]) -> Iterator[tuple[str, torch.Tensor]]:
        """Takes its own tensors from `state`, or else starts at the weights. Passes the rest on."""
        for name, tensor in self._mean.items():
            tensor.copy_(self._live[name])
        own = self.state()
        for name, tensor in state:
            if name in own:
                copy_into(own[name], tensor)
            elif not name.endswith(_SUFFIX):
                yield name, tensor

    @torch.no_grad()
    def _swap(self) -> None:
        for name, live in self._live.items():
            held = live.clone()
            live.copy_(self._mean[name])
            self._mean[name].copy_(held)
