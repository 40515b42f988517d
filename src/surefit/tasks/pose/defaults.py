"""The defaults that depend on the model and the data."""

from torch import nn

from surefit.models.pose.loading import PoseConfig
from surefit.models.pose.network import PoseNetwork
from surefit.models.pose.resnet import resnet_layers
from surefit.models.pose.sizes import BUILT_IN
from surefit.task import TrainDefaults
from surefit.tasks.pose.settings import PoseSettings

_WANTED_IMAGES = 30_000
"""How many images a run of the default length shows, within bounds on its epochs."""
_PIXEL_WEIGHTS_PER_PASS = 2e13
"""Pixels times weights in one pass on a CPU: 16 images of 640 pixels for the smallest size."""


def pose_defaults(
    settings: PoseSettings, config: PoseConfig, network: PoseNetwork, examples: int
) -> TrainDefaults:
    from_scratch = settings.model.name in BUILT_IN
    weights = sum(weight.numel() for weight in network.parameters())
    fitting = _PIXEL_WEIGHTS_PER_PASS / weights / config.image_size**2
    return TrainDefaults(
        basis=f"a pose model {'from scratch' if from_scratch else 'with trained weights'}",
        pretrained=not from_scratch,
        lr=_rate(config, network, from_scratch, weights),
        epochs=min(max(round(_WANTED_IMAGES / examples), 30), 600 if config.crops else 200),
        # On little data, more updates gain more than smoother ones. Batch norm sets the lower bound.
        smallest_batch=4,
        largest_batch=64,
        wanted_updates=4000,
        fewest_updates=500 if from_scratch else 100,
        micro_batch=min(max(round(fitting), 4), 16),
        warmup=0.05,
        weight_decay=0.05,
        clip=10.0,
        ema=0.999,
        eval_cost=5.0 if config.crops else 1.0,
    )


def is_resnet(config: PoseConfig) -> bool:
    return bool(resnet_layers((config.backbone or {}).get("architecture", "")))


def _rate(config: PoseConfig, network: PoseNetwork, from_scratch: bool, weights: int) -> float:
    backbone = network.backbone
    if is_resnet(config):
        return 2e-3
    if config.backbone and any(weight.requires_grad for weight in backbone.parameters()):
        # Networks with batch norm bear a far higher rate before they forget what they knew.
        return 1e-3 if any(isinstance(module, nn.BatchNorm2d) for module in backbone.modules()) else 1e-4
    if config.backbone:
        return 3e-3
    return (3e-3 if weights < 15e6 else 1.5e-3) / (1 if from_scratch else 3)
