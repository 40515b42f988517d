"""peft's adapted linear layer, with fewer passes over its output. It is imported only for LoRA."""

from typing import Any

from peft.tuners.lora import Linear
from torch import Tensor


class LoraLinear(Linear):
    def forward(self, inputs: Tensor, *_: Any, **__: Any) -> Tensor:
        """One product scales the adapter's part and adds it, where peft takes three steps."""
        [name], rows = self.active_adapters, inputs.flatten(0, -2)
        outputs = self.base_layer(rows)
        narrow, widen = self.lora_A[name](rows), self.lora_B[name].weight
        outputs.addmm_(narrow.to(outputs.dtype), widen.T.to(outputs.dtype), alpha=self.scaling[name])
        return outputs.unflatten(0, inputs.shape[:-1])
