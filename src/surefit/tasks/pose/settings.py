from typing import Annotated, Literal

from pydantic import Field

from surefit.core.settings import FREE, DataSettings, NonNegative, Positive, Section, Settings, Share
from surefit.models.pose import MODEL_TYPE
from surefit.task import TaskSpec


class PoseDataSettings(DataSettings):
    image_size: Annotated[int, Field(ge=64, le=4096, multiple_of=32)] | None = None
    """The side of the model's square input, in pixels. Default: the model's, else by the animals' size."""
    zoom: Annotated[float, Field(ge=0, le=4)] | None = None
    """Work on crops, with frames scaled by this; 0 fits each frame whole. Default: by the animals' size."""
    rotate: Annotated[float, Field(ge=0, le=180)] | None = None
    """The largest rotation, in degrees. Default: 180 if the animals seem to be seen from above, else 15."""
    scale: Annotated[float, Field(ge=0, le=0.9)] = 0.25
    """Images are zoomed by a factor between 1 - this and 1 + this."""
    translate: Share = 0.1
    """The largest shift, as a share of the input's side."""
    flip: Share | None = None
    """The chance of mirroring, if the left-right pairs are known. Default: 0.5, or 0 for a one-sided rig."""
    flip_vertical: Share = 0.0
    """The chance of mirroring top and bottom, which swaps the same pairs."""
    mosaic: Share | None = None
    """The chance that an example is made of four images. Default: 0 for crops or one animal, else 0.25."""
    hue: Annotated[float, Field(ge=0, le=0.5)] = 0.03
    """The largest change of hue, as a share of the colour circle."""
    saturation: Share = 0.6
    """Saturation is multiplied by a factor between 1 - this and 1 + this."""
    brightness: Share = 0.4
    """Brightness and contrast are each multiplied by a factor between 1 - this and 1 + this."""
    sigmas: list[Positive] = Field(default=[])
    """The tolerance of keypoint AP: one number, or one a keypoint. Default: the data's, COCO's, or 0.07."""
    unlabelled: Literal["skip", "background"] = "skip"
    """What an image with no YOLO label file, or a project's frame with no labels, is taken for."""
    unlabelled_points: Literal["unknown", "absent"] | None = None
    """`absent` teaches a low score where a keypoint has no label. Default: that for YOLO and COCO only."""
    cache_gb: Annotated[NonNegative | None, FREE] = None
    """Memory for decoded images in each process. Default: a twentieth of what is free."""


class DetectionSettings(Section):
    min_score: Annotated[Share | None, FREE] = None
    """The lowest score reported. Default: 0.25 in `predict`, and 0.001 when scoring."""
    max_overlap: Annotated[Share, FREE] = 0.7
    """Of two boxes whose intersection over union is above this, the weaker is dropped."""
    max_objects: Annotated[int, Field(ge=1, le=2000), FREE] = 100
    """The most objects found in one image."""
    animals: Annotated[Annotated[int, Field(ge=0, le=2000)] | None, FREE] = None
    """How many there are; 0 for any number. Default: 1 if every training frame had one, else 0."""
    track: Annotated[bool, FREE] = True
    """Follow each animal through a video."""
    max_gap: Annotated[int, Field(ge=0, le=10**6), FREE] = 30
    """For so many frames an animal may be missing and keep its track. With `animals`, for any number."""
    smooth: Annotated[int, Field(ge=0, le=15), FREE] = 0
    """Smooth each track's keypoints over so many frames before and after."""
    write: Annotated[list[Literal["pictures", "coco", "yolo", "dlc", "slp"]] | None, FREE] = None
    """What `predict --out` writes besides predictions.jsonl. Default: all, but `slp` only with its extra."""

    def unused_keys(self) -> dict[str, str]:
        return (
            {} if self.track else dict.fromkeys(("decode.smooth", "decode.max_gap"), "decode.track is false")
        )


class PoseSettings(Settings):
    data: PoseDataSettings = PoseDataSettings()
    decode: DetectionSettings = DetectionSettings()

    EVAL_KEYS = (
        "decode.min_score",
        "decode.max_o*",
        "decode.animals",
        "data.image_size",
        "data.zoom",
        "data.sigmas",
        "data.unlabelled",
    )
    PREDICT_KEYS = ("decode.*", "data.image_size", "data.zoom")
    EARLIER_DEFAULTS = {"model.name": "yolo-pose-n", "data.rotate": 15, "data.flip": 0.5, "data.mosaic": 0.25}  # noqa: RUF012


SPEC = TaskSpec(
    settings=PoseSettings,
    create="surefit.tasks.pose.task:PoseTask",
    predictor="surefit.tasks.pose.predictor:PosePredictor",
    default_model="timm/resnet18.tv_in1k",
    fallback_model="yolo-pose-n",
    model_types=(MODEL_TYPE,),
    hub_task="keypoint-detection",
    example_input="video.mp4 --out tracks",
    suggester="surefit.tasks.pose.suggester:PoseSuggester",
    demo="surefit.tasks.pose.demo:write_demo",
)
