"""Pretrained backbones, from timm and from transformers. Both libraries are slow to import, so that waits."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from surefit.core.model_folder import read_config
from surefit.core.problems import first_line, refuse
from surefit.models.pose.resnet import ResNet, resnet_layers
from surefit.models.pose.sizes import BUILT_IN

_IMAGENET = {"image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]}
_LEVELS = 3
# A classifier has no norms on its intermediate outputs, so these start new.
_NEW_PARTS = ("*hidden_states_norms*",)
Described = dict[str, Any]
"""The colours that it expects, and timm's `architecture` or the `config` of transformers."""


class Pretrained(nn.Module):
    def __init__(self, model: Any, channels: Sequence[int], described: Described) -> None:
        super().__init__()
        self.model, self.channels, self._patch = model, tuple(channels), described.get("patch", 1)
        for name in _IMAGENET:
            colours = torch.tensor(described[name]).reshape(1, -1, 1, 1)
            self.register_buffer(name, colours, persistent=False)

    def forward(self, images: Tensor) -> list[Tensor]:
        if (side := images.shape[3]) % self._patch:  # Else the pixels past the last whole patch are lost.
            images = functional.interpolate(images, round(side / self._patch) * self._patch, mode="bilinear")
        levels = self.model((images - self.get_buffer("image_mean")) / self.get_buffer("image_std"))
        return list(getattr(levels, "feature_maps", levels))


def load_backbone(folder: Path, name: str, dropout_scale: float, sized: bool) -> tuple[Pretrained, Described]:
    """The backbone, and the description from which `empty_backbone` makes it again.

    `sized` fits the input to a transformer's patches.
    """
    config = read_config(folder)
    if "architecture" in config:
        return _load_from_timm(folder, name, config)
    import transformers
    from transformers.models.auto.modeling_auto import MODEL_FOR_BACKBONE_MAPPING_NAMES

    from surefit.models.pretrained import load_config, load_weights, scale_dropout

    if (kind := config.get("model_type")) not in MODEL_FOR_BACKBONE_MAPPING_NAMES or kind == "timm_backbone":
        fix = (
            f"Choose one of {', '.join(BUILT_IN)}, an earlier pose run, one of timm's models, or one that "
            "transformers offers as a backbone, such as facebook/dinov2-small."
        )
        raise refuse("model-unsupported", name, f"pose cannot build on a model of the type {kind}", fix)
    own = load_config(folder)
    last = len(own.stage_names) - 1
    # A transformer has many stages of one size; spread the levels over them.
    step = max(last // 4, 1)
    own.out_indices = [last - step * level for level in reversed(range(_LEVELS))]
    processor = read_config(folder, "preprocessor_config.json")
    described: Described = {key: processor.get(key) or value for key, value in _IMAGENET.items()}
    described["config"] = {key: value for key, value in own.to_dict().items() if "label" not in key}
    described["config"].pop("_name_or_path", None)
    if sized and isinstance(patch := config.get("patch_size"), int):
        described["patch"] = patch
    scale_dropout(own, dropout_scale)
    model, _ = load_weights(
        getattr(transformers, MODEL_FOR_BACKBONE_MAPPING_NAMES[kind]), folder, own, _NEW_PARTS
    )
    return Pretrained(model, model.channels, described), described


def empty_backbone(described: Described, dropout_scale: float) -> Pretrained:
    if "architecture" in described:
        return _timm_backbone(described, described["architecture"])
    import transformers
    from transformers.models.auto.modeling_auto import MODEL_FOR_BACKBONE_MAPPING_NAMES

    from surefit.models.pretrained import scale_dropout

    kind = described["config"]["model_type"]
    config = transformers.CONFIG_MAPPING[kind].from_dict(described["config"])
    scale_dropout(config, dropout_scale)
    model = getattr(transformers, MODEL_FOR_BACKBONE_MAPPING_NAMES[kind])(config)
    return Pretrained(model, model.channels, described)


def _load_from_timm(folder: Path, name: str, config: dict[str, Any]) -> tuple[Pretrained, Described]:
    trained = config.get("pretrained_cfg", config)
    described = {key: trained.get(key.removeprefix("image_")) or value for key, value in _IMAGENET.items()}
    described["architecture"] = str(config["architecture"])
    backbone = _timm_backbone(described, name)
    try:
        weights = load_file(folder / "model.safetensors")
        lacking = getattr(backbone.model, "model", backbone.model).load_state_dict(weights, strict=False)[0]
    except (OSError, SafetensorError, RuntimeError) as error:
        cause = f"the model cannot be loaded: {first_line(error)}"
        raise refuse(
            "model-unreadable", folder, cause, "Copy or download it again, as safetensors."
        ) from error
    if lacking := [name for name in lacking if not name.endswith("num_batches_tracked")]:
        cause = (
            f"the files lack {len(lacking)} of the weights that config.json calls for, such as {lacking[0]}"
        )
        raise refuse(
            "model-incomplete", folder, cause, "Use the config.json that was saved with these weights."
        )
    return backbone, described


def _timm_backbone(described: Described, name: str) -> Pretrained:
    if layers := resnet_layers(architecture := described["architecture"]):
        resnet = ResNet(layers)
        return Pretrained(resnet, resnet.channels, described)
    try:
        import timm
    except (ImportError, RuntimeError) as error:  # The second is a torchvision made for another torch.
        cause = f"{architecture} needs timm, which cannot be imported: {first_line(error)}"
        fix = (
            "Run `pip install timm`, with the torchvision that suits your torch. Plain ResNets need neither."
        )
        raise refuse("extra-missing", name, cause, fix) from error
    try:
        if not timm.is_model(architecture):  # It would also take the address of a model, and fetch it.
            raise RuntimeError("timm has no such model")
        model = timm.create_model(architecture, features_only=True, out_indices=(-3, -2, -1))
    except (RuntimeError, TypeError, AssertionError, AttributeError) as error:
        cause = f"{architecture} cannot serve as a backbone: {first_line(error)}"
        raise refuse("model-unsupported", name, cause, "Choose another, or upgrade timm.") from error
    return Pretrained(model, model.feature_info.channels(), described)
