"""LoRA (Hu et al., 2021) through peft: adding adapters to a transformers model, and saving it merged."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.nn.utils import parametrize

from surefit.kernels.upload import upload
from surefit.models.frozen import QuantisedLinear
from surefit.models.pretrained import blocks_of

ADAPTER_FOLDER = "adapter"
"""Inside the model's folder. Beside config.json, transformers would load the base model and the adapter."""
_ALPHA = 32
"""With it fixed, the best learning rate hardly depends on the rank."""
_NAME = "default"
_TABLE = ".parametrizations.weight.original"


@dataclass(frozen=True)
class _Adapters:
    config: Any
    layers: dict[str, Any]
    also_trained: Sequence[str]


def adaptable(network: Any) -> dict[str, nn.Linear]:
    """The linear layers of the blocks, unless they are frozen, or are MMS's own adapters."""
    in_blocks = {
        layer for block in blocks_of(network) for layer in block.modules() if type(layer) is nn.Linear
    }
    # WavLM's attention reads its weights itself, and would pass an adapter by.
    passed_by = ("adapter_layer.", *([".attention."] if network.config.model_type == "wavlm" else []))
    return {
        name: layer
        for name, layer in network.named_modules()
        if layer in in_blocks and layer.weight.requires_grad and not any(part in name for part in passed_by)
    }


def add_lora(
    network: Any, rank: int, base: str, also_trained: Sequence[str] = (), new_rows: Sequence[int] = ()
) -> None:
    """Freeze all but the adapters, the modules `also_trained`, and the `new_rows` of the vocabulary."""
    import peft

    from surefit.models.lora_layer import LoraLinear

    names = list(adaptable(network))
    learning = [
        p for name in also_trained for p in network.get_submodule(name).parameters() if p.requires_grad
    ]
    config = peft.LoraConfig(r=rank, lora_alpha=_ALPHA, target_modules=names, base_model_name_or_path=base)
    config._register_custom_module({nn.Linear: LoraLinear})
    peft.inject_adapter_in_model(config, network, _NAME)
    config.base_model_name_or_path = base
    layers = {name: network.get_submodule(name) for name in names}
    for weight in learning:
        weight.requires_grad_(True)
    if new_rows:
        _train_rows(network, new_rows)
    network.surefit_adapters = _Adapters(config, layers, also_trained)


class _NewRows(nn.Module):
    """A frozen table with a few rows that learn. As a parametrisation, it serves all that read `.weight`."""

    def __init__(self, table: Tensor, rows: Sequence[int]) -> None:
        super().__init__()
        self._places = torch.tensor(rows)
        self.rows = nn.Parameter(table.detach()[self._places].clone())

    def forward(self, table: Tensor) -> Tensor:
        return table.index_copy(0, upload(self._places, table.device), self.rows.to(table))


def _train_rows(network: Any, rows: Sequence[int]) -> None:
    tables = network.get_input_embeddings().weight, network.get_output_embeddings().weight
    by_table = {id(table): _NewRows(table, rows) for table in tables}
    for module in list(network.modules()):
        if own := by_table.get(id(module._parameters.get("weight"))):
            parametrize.register_parametrization(module, "weight", own, unsafe=True)


@torch.no_grad()
def save_network(network: Any, folder: Path) -> None:
    """As transformers saves it. Any adapters are merged into that, and are also saved as peft saves them."""
    adapters: _Adapters | None = getattr(network, "surefit_adapters", None)
    state = _plain_state(network, adapters.layers if adapters else {})
    network.save_pretrained(folder, state_dict=dict(state))
    if adapters:
        _save_adapter(network, adapters, state, folder / ADAPTER_FOLDER)


def _save_adapter(network: Any, adapters: _Adapters, state: dict[str, Tensor], folder: Path) -> None:
    own = {
        f"{name}.{part}.weight": getattr(layer, part)[_NAME].weight
        for name, layer in adapters.layers.items()
        for part in ("lora_A", "lora_B")
    }
    # For a vocabulary that has grown, peft's layout has the whole table.
    tables = [_plain_name(name) for name, _ in network.named_parameters() if name.endswith(_TABLE)]
    own |= {
        name: t
        for name, t in state.items()
        if name in tables or name.startswith(tuple(adapters.also_trained))
    }
    config = replace(
        adapters.config, modules_to_save=list(adapters.also_trained) or None, inference_mode=True
    )
    config.save_pretrained(folder)
    tensors = {f"base_model.model.{name}": tensor.cpu().contiguous() for name, tensor in own.items()}
    save_file(tensors, folder / "adapter_model.safetensors", {"format": "pt"})


def _plain_state(network: Any, layers: dict[str, Any]) -> dict[str, Tensor]:
    """In fp32 on the host, under the names of a model without adapters. Tied weights stay one tensor."""
    state, on_host = {}, dict[int, Tensor]()
    tensors = network.state_dict(keep_vars=True)
    for name, tensor in tensors.items():
        if (
            ".lora_" in name
            or ".base_layer.weight" in name
            or name.endswith(".parametrizations.weight.0.rows")
        ):
            continue
        if id(tensor) not in on_host:
            value = (
                network.get_submodule(name.removesuffix(_TABLE)).weight if name.endswith(_TABLE) else tensor
            )
            on_host[id(tensor)] = value.detach().to(
                "cpu", torch.float32 if value.is_floating_point() else None
            )
        state[_plain_name(name)] = on_host[id(tensor)]
    for name, layer in layers.items():
        base = layer.base_layer
        weight = base.dequantised() if isinstance(base, QuantisedLinear) else base.weight
        state[f"{name}.weight"] = layer.get_delta_weight(_NAME).add_(weight).cpu()
    return state


def _plain_name(name: str) -> str:
    return (
        name.removesuffix(_TABLE) + ".weight" if name.endswith(_TABLE) else name.replace(".base_layer.", ".")
    )
