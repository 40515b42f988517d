"""Choosing the cheapest way to train that fits in memory, or refusing with what would."""

from collections.abc import Iterator
from itertools import product
from typing import Any, TypeVar

import torch

from surefit.core.extras import has_extra, install_command, require_extra
from surefit.core.problems import SurefitError, refuse, warning
from surefit.core.units import parse_bytes, show_bytes
from surefit.engine.device import Hardware
from surefit.engine.setup.memory import MemoryModel, Parts, Shapes, Strategy
from surefit.task import TrainTask

T = TypeVar("T")
_USUAL_RANK = 16
_LARGE_MODEL = 80_000_000
"""With fewer weights, recomputing would cost a quarter of the speed to spare a few hundred megabytes."""


class MemoryPlanner:
    def __init__(self, task: TrainTask, hardware: Hardware, processes: int) -> None:
        self._task, self._hardware, self._processes = task, hardware, processes
        self._has_nccl = hardware.device.type == "cuda" and (
            hardware.absent or torch.distributed.is_nccl_available()
        )
        self._asked = task.settings
        given = self._asked.hardware.memory
        self.limit = parse_bytes(given) if given else hardware.memory
        self.averaged = bool(self._asked.train.ema)
        """Whether a running average of the weights is kept."""

    def choose(self, network: torch.nn.Module, longest: float, pretrained: bool = True) -> Strategy:
        """The cheapest way in which the `longest` example fits, alone in its pass."""
        self.model, self._one = self._model_of(network), [(1, longest)]
        self._check_settings()
        self._candidates = list(self._ways(self.model, pretrained))
        fitting = (each for each in self._candidates if self._need(self.model, each) <= self.limit)
        if (strategy := next(fitting, None)) is None:
            raise self._refusal()
        self.strategy = strategy
        return strategy

    def peak(self, training: Shapes, evaluation: Shapes) -> Parts:
        return self.model.peak(self.strategy, self._task.has_adapters, training, evaluation)

    def describe(self, parts: Parts) -> dict[str, Any]:
        """For the plan."""
        trainable = self.model.trainable(self.strategy)
        counts = {
            "parameters": self.model.weights,
            "trainable_parameters": trainable,
            "trainable_weights": trainable,
        }
        return {
            **counts,
            "peak_memory_bytes": sum(parts.values()),
            "memory": parts,
            "memory_limit_bytes": self.limit,
        }

    def record_choices(self) -> None:
        """Puts each choice in the plan, with its reason."""
        choices, chosen, footprint = self._task.choices, self.strategy, self.model.footprint
        limit, before = show_bytes(self.limit), self._candidates[: self._candidates.index(chosen)]

        def reason(field: str, without: str) -> str:
            needs = [
                self._need(self.model, each)
                for each in before
                if getattr(each, field) != getattr(chosen, field)
            ]
            is_plainest = getattr(chosen, field) == getattr(self._candidates[0], field)
            return (
                f"it fits in {limit}"
                if is_plainest
                else f"{without} needs {show_bytes(min(needs))}, and there is {limit}"
            )

        lora = (
            reason("lora", "training every weight") if footprint.adaptable else "this model does not take it"
        )
        choices.added("model.lora", chosen.lora, lora, before=0)
        choices.added(
            "model.quantize",
            chosen.quantize,
            reason("quantize", "LoRA alone") if footprint.adaptable else lora,
            before="none",
        )
        recompute = reason("recompute", "keeping all activations")
        if chosen.lora and chosen.recompute and self._spares_memory(self.model):
            recompute = "under LoRA on a CPU, activations would take as much as all the weights"
        choices.explain("model.gradient_checkpointing", chosen.recompute, recompute)
        choices.explain("hardware.memory", limit, "what the device has for one process")
        why = {
            "fsdp": reason("parallel", "a whole model in each process"),
            "ddp": "NCCL exchanges gradients during the backward pass",
            "allreduce": "ddp's buffers would not fit"
            if self._has_nccl
            else "without NCCL, overlap gains little",
        }
        choices.explain(
            "hardware.parallel",
            chosen.parallel,
            why[chosen.parallel] if self._processes > 1 else "one process",
        )
        unused = {
            "hardware.parallel": self._processes == 1
            and self._asked.hardware.parallel != "auto"
            and "there is one process",
            "model.gradient_checkpointing": self._asked.model.gradient_checkpointing
            and not footprint.can_recompute
            and "this model cannot recompute its activations",
            "model.quantize": self._asked.model.quantize == "none"
            and not chosen.lora
            and "model.quantize" in self._asked.given
            and "it is for LoRA",
        }
        for key, cause in unused.items():
            if cause:
                self._task.reporter.problem(
                    warning("setting-unused", key, f"this setting has no effect: {cause}", "Leave it out.")
                )

    def _model_of(self, network: torch.nn.Module) -> MemoryModel:
        return MemoryModel(
            network, self._task.footprint(network), self._hardware, self._processes, self.averaged
        )

    def _need(self, model: MemoryModel, strategy: Strategy) -> int:
        return sum(model.peak(strategy, self._task.has_adapters, self._one, self._one).values())

    def _check_settings(self) -> None:
        model = self._asked.model
        is_quantised = model.quantize not in (None, "none")
        if (model.lora or is_quantised) and (not self.model.footprint.adaptable or self._task.has_adapters):
            cause = "LoRA is for Whisper, CTC and text models, and for layers that are not frozen"
            raise refuse(
                "setting-conflict", "model.lora" if model.lora else "model.quantize", cause, "Leave it out."
            )
        if is_quantised and model.lora == 0:
            cause = "only the frozen weights under LoRA can be quantised"
            raise refuse("setting-conflict", "model.quantize", cause, "Leave it out, or give model.lora=16.")
        if is_quantised and not self._hardware.absent:
            require_extra("quantize", "model.quantize", "quantising")

    def _ways(self, model: MemoryModel, pretrained: bool) -> Iterator[Strategy]:
        """Cheapest first. A given setting is kept, and so is what a resumed run began with."""
        asked, record = self._asked.model, self._task.choices.record
        may_adapt = pretrained and model.footprint.adaptable and not self._task.has_adapters
        ranks = _given_or(
            asked.lora, [0, _USUAL_RANK] if may_adapt or asked.quantize not in (None, "none") else [0]
        )
        packings = _given_or(asked.quantize, ["none", "8bit", "4bit"] if has_extra("quantize") else ["none"])
        if record:
            ranks, packings = (
                [record.chosen.get("model.lora") or 0],
                [record.chosen.get("model.quantize") or "none"],
            )
        recomputing = (
            _given_or(asked.gradient_checkpointing, [False, True])
            if model.footprint.can_recompute
            else [False]
        )
        for quantize, lora, group, recompute in product(
            packings, ranks, self._parallel_groups(), recomputing
        ):
            is_lavish = lora and not recompute and len(recomputing) > 1 and self._spares_memory(model)
            if (lora or quantize == "none") and not is_lavish:
                yield from (Strategy(lora, quantize, parallel, recompute) for parallel in group)

    def _spares_memory(self, model: MemoryModel) -> bool:
        """A CPU's memory is shared with all else that runs there, and a large model gets LoRA to spare it."""
        return self._hardware.device.type == "cpu" and model.weights >= _LARGE_MODEL

    def _parallel_groups(self) -> list[list[str]]:
        """Those that hold the whole model, and then the one that shards it."""
        asked = self._asked.hardware.parallel
        if self._processes == 1:
            return [["allreduce"]]
        is_usable = self._has_nccl or self._hardware.device.type == "cpu"
        # Before the model is built, there are no objectives to count.
        can_shard = not hasattr(self._task, "model") or len(self._task.objectives()) == 1
        if asked in ("ddp", "fsdp") and not (is_usable and (can_shard or asked == "ddp")):
            lack = (
                "takes one objective, and this task has several" if is_usable else "needs NCCL between GPUs"
            )
            raise refuse("setting-conflict", "hardware.parallel", f"{asked} {lack}", "Leave it out.")
        if asked != "auto":
            return [[asked]]
        whole = ["ddp", "allreduce"] if self._has_nccl else ["allreduce"]
        return [whole, ["fsdp"]] if is_usable and can_shard else [whole]

    def _refusal(self) -> SurefitError:
        least = min(self._candidates, key=lambda each: self._need(self.model, each))
        savings = {
            "gradient checkpointing": least.recompute,
            "sharding": least.parallel == "fsdp",
            "LoRA": least.lora,
            f"{least.quantize} weights": least.quantize != "none",
        }
        used = ", ".join(["one example in a pass", *(name for name, is_used in savings.items() if is_used)])
        source = "hardware.memory allows" if self._asked.hardware.memory else "this device has"
        need, name = show_bytes(self._need(self.model, least)), self._smaller_model()
        cause = f"training needs {need} even with {used}, and {source} {show_bytes(self.limit)}"
        fixes = [
            f"Choose a smaller model: {name} would fit." if name else "Choose a smaller model or inputs."
        ]
        model = self._asked.model
        if given := [
            key
            for key, is_off in (
                ("lora", model.lora == 0),
                ("gradient_checkpointing", model.gradient_checkpointing is False),
            )
            if is_off
        ]:
            fixes.append(f"Or leave out {' and '.join(f'model.{key}' for key in given)}.")
        if least.lora and not has_extra("quantize"):
            fixes.append(f"Or let it quantise the frozen weights, after {install_command('quantize')}.")
        fixes.append("This is an estimate; a greater hardware.memory overrules it.")
        return refuse("model-too-large", self._asked.model.name, cause, " ".join(fixes))

    def _smaller_model(self) -> str | None:
        for name, network in self._task.smaller_models():
            model = self._model_of(network)
            if any(
                self._need(model, each) <= self.limit
                for each in self._ways(model, True)
                if each.quantize == "none"
            ):
                return name
        return None


def _given_or(given: T | None, options: list[T]) -> list[T]:
    return options if given is None else [given]
