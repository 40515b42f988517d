"""Making, saving and opening pose models."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import nn

from surefit.core.files import write_json
from surefit.core.model_folder import locate_model, read_config
from surefit.core.problems import first_line, nearest, refuse, too_new
from surefit.core.reporter import Reporter
from surefit.data.pose.skeleton import Skeleton
from surefit.models.pose import MODEL_TYPE
from surefit.models.pose.backbones import empty_backbone, load_backbone
from surefit.models.pose.layers import Backbone
from surefit.models.pose.network import PoseNetwork
from surefit.models.pose.sizes import BUILT_IN, ON_A_BACKBONE, OVERVIEW_LENGTH, Sizes
from surefit.models.pose.springs import Body, Spring

_FORMAT = 2
CALIBRATION = "calibration.json"
_WEIGHTS = "model.safetensors"
_LAST_LAYERS = {"classes": ("head.scores.",), "keypoints": ("head.heat.", "head.points.", "head.shape.")}
_DAMAGE = (OSError, SafetensorError, RuntimeError, LookupError, TypeError, ValueError, AttributeError)


@dataclass(frozen=True)
class Crops:
    """How a model sees small animals in large frames."""

    zoom: float
    """Input pixels for each pixel of a frame."""
    length: float
    """Of a usual animal, in input pixels."""

    @property
    def overview(self) -> float:
        """The further zoom at which animals are first looked for."""
        return min(OVERVIEW_LENGTH / self.length, 1)

    @property
    def enlargement(self) -> float:
        """What is left of `zoom` for each crop to do, since a whole frame is only ever shrunk."""
        return max(self.zoom, 1)


@dataclass(frozen=True)
class PoseConfig:
    """All that config.json holds, and the calibration."""

    skeleton: Skeleton
    image_size: int
    sizes: Sizes = ON_A_BACKBONE
    backbone: dict[str, Any] | None = None
    """A pretrained backbone's description."""
    crops: Crops | None = None
    """None if it sees a frame whole."""
    lone: tuple[int, ...] = ()
    """The classes of which each frame has one."""
    calibration: tuple[float, float] | None = (1.0, 0.0)
    """The slope and offset of a keypoint score's logit. None scores presence alone, as format 1 did."""
    body: Body | None = None
    """How the keypoints of a lone animal hang together."""

    def network(self, dropout_scale: float, backbone: nn.Module | None = None) -> PoseNetwork:
        if self.backbone and not backbone:
            backbone = empty_backbone(self.backbone, dropout_scale)
        classes, keypoints = len(self.skeleton.classes), len(self.skeleton.keypoints)
        return PoseNetwork(backbone or Backbone(self.sizes), self.sizes, classes, keypoints, self.image_size)


def build_model(
    name: str, wanted: PoseConfig, dropout: float, sized: bool, reporter: Reporter
) -> tuple[PoseConfig, PoseNetwork]:
    """The model's own sizes and backbone take the place of those in `wanted`."""
    if name in BUILT_IN:
        config = replace(wanted, sizes=BUILT_IN[name])
        return config, config.network(dropout)
    if _is_yolo(name):
        fix = f"Did you mean {nearest(name, BUILT_IN) or 'yolo-pose-n'}? The sizes are {', '.join(BUILT_IN)}."
        cause = "there is no such size, and YOLO's own weights are not read"
        raise refuse("model-not-found", name, cause, fix)
    folder = locate_model(name, reporter)
    if read_config(folder).get("model_type") != MODEL_TYPE:
        backbone, described = load_backbone(folder, name, dropout, sized)
        config = replace(wanted, backbone=described)
        return config, config.network(dropout, backbone)
    earlier, trained = open_model(folder, wanted.image_size, dropout)
    config, skeleton = replace(wanted, sizes=earlier.sizes, backbone=earlier.backbone), wanted.skeleton
    network, weights = config.network(dropout), trained.state_dict()
    for what, parts in _LAST_LAYERS.items():
        if len(getattr(earlier.skeleton, what)) == len(getattr(skeleton, what)):
            continue
        weights = {key: value for key, value in weights.items() if not key.startswith(parts)}
        reporter.note(f"The data has other {what} than the model, so its last layers for them start anew.")
    network.load_state_dict(weights, strict=False)
    return config, network


def earlier_config(name: str, reporter: Reporter) -> PoseConfig | None:
    """If `name` is a pose model that surefit trained."""
    if name in BUILT_IN or _is_yolo(name):
        return None
    folder = locate_model(name, reporter)
    return read_pose_config(folder) if read_config(folder).get("model_type") == MODEL_TYPE else None


def read_pose_config(folder: Path) -> PoseConfig:
    stored = read_config(folder)
    if stored.get("model_type") != MODEL_TYPE:
        fix = "Train on it first, with `surefit train pose --model`."
        raise refuse("model-unsupported", folder, "this is not a pose model that surefit trained", fix)
    if stored.get("format") not in (1, _FORMAT):
        raise too_new(folder, "model")
    with _naming_damage(folder):
        return parse_pose_config(stored | read_config(folder, CALIBRATION))


def parse_pose_config(stored: dict[str, Any]) -> PoseConfig:
    usual, springs = _tuples(stored.get("body") or [[], []])
    return PoseConfig(
        Skeleton(**{key: _tuples(value) for key, value in stored["skeleton"].items()}),
        stored["image_size"],
        Sizes(**{key: _tuples(value) for key, value in stored["sizes"].items()}),
        stored["backbone"],
        Crops(**stored["crops"]) if stored.get("crops") else None,
        tuple(stored.get("lone", ())),
        _tuples(stored.get("calibration")),
        Body(usual, tuple(Spring(*each) for each in springs)) if springs else None,
    )


def open_model(folder: Path, side: int | None, dropout: float = 1.0) -> tuple[PoseConfig, PoseNetwork]:
    config = read_pose_config(folder)
    config = replace(config, image_size=side or config.image_size)
    with _naming_damage(folder):
        network = config.network(dropout)
        network.load_state_dict(load_file(folder / _WEIGHTS))
    return config, network


@contextmanager
def _naming_damage(folder: Path) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        cause = f"the model cannot be loaded: {first_line(error)}"
        raise refuse("model-unreadable", folder, cause, "Copy the whole folder again.") from error


def _is_yolo(name: str) -> bool:
    return "yolo" in name.lower() and "/" not in name and not Path(name).is_dir()


def save_model(folder: Path, config: PoseConfig, network: PoseNetwork) -> None:
    weights = {name: tensor.cpu().contiguous() for name, tensor in network.state_dict().items()}
    save_file(weights, folder / _WEIGHTS)
    write_json(folder / "config.json", {"model_type": MODEL_TYPE, "format": _FORMAT, **asdict(config)})


def _tuples(value: Any) -> Any:
    return tuple(map(_tuples, value)) if isinstance(value, list) else value
