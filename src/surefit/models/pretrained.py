"""Loading transformers models safely and quietly, for every task that uses one."""

from collections.abc import Callable, Sequence
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import torch
import transformers
from transformers.modeling_layers import GradientCheckpointingLayer

from surefit.core.hub import WANTS_WEIGHTS, without_weights
from surefit.core.model_folder import locate_model, reading_model
from surefit.core.problems import refuse
from surefit.core.reporter import Reporter
from surefit.kernels.mode import RECOMPUTING

# Its notices and progress bars would break into ours; what matters in them is checked below.
transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()

LOCAL_ONLY: dict[str, Any] = {"local_files_only": True, "trust_remote_code": False}
"""Arguments for every `from_pretrained`: the folder is already here, and code inside it is never run."""


def load_config(folder: Path) -> Any:
    with reading_model(folder):
        config = transformers.AutoConfig.from_pretrained(folder, **LOCAL_ONLY)
    # Some published configs turn it on, and only model.gradient_checkpointing may.
    vars(config).pop("gradient_checkpointing", None)
    return config


def load_weights(
    model_class: Any, folder: Path, config: Any, may_lack: Sequence[str] = ()
) -> tuple[Any, set[str]]:
    """The model in fp32, and the names of the weights that its files lacked.

    Only names that match a pattern in `may_lack` may be lacking: anything else would train from noise unseen.
    """
    if not WANTS_WEIGHTS.get():
        with reading_model(folder):
            network = hollow_network(model_class, config)
            if (folder / "generation_config.json").is_file():
                network.generation_config = transformers.GenerationConfig.from_pretrained(folder)
            return network, set()
    # With `use_kernels`, training on a GPU would fetch compiled code from the hub, and fail without it.
    options = {"dtype": torch.float32, "weights_only": True, "use_kernels": False, **LOCAL_ONLY}
    with reading_model(folder):
        model, found = model_class.from_pretrained(folder, config=config, output_loading_info=True, **options)
    lacking = set(found["missing_keys"])
    needed = sorted(name for name in lacking if not any(fnmatch(name, pattern) for pattern in may_lack))
    if needed:
        cause = f"the files lack {len(needed)} of the weights that config.json calls for, such as {needed[0]}"
        fix = "Use the config.json that was saved with these weights, or a model trained for this task."
        raise refuse("model-incomplete", folder, cause, fix)
    # Loaded weights may be views of the file. Own them, so that training does not depend on it staying put.
    for tensor in (*model.parameters(), *model.buffers()):
        tensor.data = tensor.data.clone()
    return model, lacking


def hollow_network(model_class: Any, config: Any) -> Any:
    """Each of its tensors is one zero, repeated to its shape. It takes no memory, and is not to be run."""
    with torch.device("meta"):
        network = getattr(model_class, "from_config", model_class)(config)
    zeros: dict[int, Any] = {}
    originals = [*network.parameters(), *network.buffers()]  # Held, so that no id is used twice.
    for each in originals:
        zero = torch.zeros((), dtype=each.dtype if not each.is_floating_point() else torch.float32).expand(
            each.shape
        )
        zeros[id(each)] = (
            torch.nn.Parameter(zero, each.requires_grad) if isinstance(each, torch.nn.Parameter) else zero
        )
    for module in network.modules():
        for tensors in (module._parameters, module._buffers):
            tensors.update({name: zeros[id(each)] for name, each in tensors.items() if each is not None})
    return network


def outline_of(name: str, model_class: Any, reporter: Reporter, model_types: Sequence[str]) -> Any:
    """The hollow network of a published model, from its config.json alone. None if it is of another type."""
    with without_weights():
        config = load_config(folder := locate_model(name, reporter))
        if config.model_type not in model_types:
            return None
        config.vocab_size = config.vocab_size or 32  # Pre-trained CTC models may leave it out.
        return load_weights(model_class, folder, config)[0]


def blocks_of(network: Any) -> list[torch.nn.Module]:
    """The transformer's layers, without wav2vec2's convolutions, which are of the same class."""
    layers = (each for each in network.modules() if isinstance(each, GradientCheckpointingLayer))
    return [layer for layer in layers if any(isinstance(part, torch.nn.Linear) for part in layer.modules())]


def scale_dropout(config: Any, scale: float) -> dict[str, float]:
    """Multiply every dropout and layer-drop rate in a config, before a model is built from it.

    Returns the rates as they were, for the saved model: the scale belongs to one run.
    """
    rates = {
        name: rate
        for name, rate in config.to_dict().items()
        if ("dropout" in name or "layerdrop" in name) and isinstance(rate, float)
    }
    config.update({name: min(rate * scale, 0.95) for name, rate in rates.items()})
    return rates


def rescale_dropout(model: Any, scale: float) -> None:
    """The same for a model that has been built."""
    scale_dropout(model.config, scale)
    for module in model.modules():
        for name in ("p",) if isinstance(module, torch.nn.Dropout) else ("dropout", "layerdrop"):
            if isinstance(rate := getattr(module, name, None), float):
                setattr(module, name, rate * scale)


def with_dropout(make: Callable[[Any], Any], config: Any, scale: float) -> Any:
    """For layers that read their rates as they are made. The model's config gets its own rates back."""
    rates = scale_dropout(config, scale)
    model = make(config)
    model.config.update(rates)
    return model


def load_network(model_class: Any, folder: Path, config: Any, dropout_scale: float) -> Any:
    return with_dropout(lambda scaled: load_weights(model_class, folder, scaled)[0], config, dropout_scale)


def has_dropout(config: Any) -> bool:
    return any(scale_dropout(config, 1).values())


def recompute_activations(model: Any) -> None:
    """Turn on gradient checkpointing, whose method transformers renamed within version 5."""
    enable = getattr(model, "activation_checkpointing_enable", None) or model.gradient_checkpointing_enable
    enable(dict(RECOMPUTING))


def recomputes_activations(model: Any) -> bool:
    is_on = getattr(model, "is_activation_checkpointing", None)
    return model.is_gradient_checkpointing if is_on is None else is_on
