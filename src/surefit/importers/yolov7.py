"""The pose branch of YOLOv7: train.py's command line, with its data, hyp and model YAML."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from surefit.importers import common, old_files
from surefit.importers.command import Command, flag_names
from surefit.importers.job import Job
from surefit.importers.places import is_file
from surefit.reporting.wording import short_path

NAME = "YOLOv7 pose"
_BACKBONE = "microsoft/resnet-50"
_STRIDE = 32
_SAME = {
    "epochs": "train.epochs",
    "hyp.degrees": "data.rotate",
    "hyp.scale": "data.scale",
    "hyp.translate": "data.translate",
    "hyp.fliplr": "data.flip",
    "hyp.flipud": "data.flip_vertical",
    "hyp.mosaic": "data.mosaic",
    "hyp.hsv_h": "data.hue",
    "hyp.hsv_s": "data.saturation",
    "hyp.hsv_v": "data.brightness",
}
CHANGED = {
    "kpt_label": "Labels always have keypoints, as many as the data has.",
    "local_rank global_rank world_size": common.LAUNCHING,
    "workers cache_images": common.LOADING,
    "nosave save_period": common.SAVING,
    "notest": common.EVALUATING,
    "resume": common.RESUMING,
    "exist_ok save_dir": "The same command resumes its run, and --fresh starts over.",
    "adam hyp.momentum hyp.warmup_momentum hyp.warmup_bias_lr": "surefit trains with AdamW.",
    "hyp.lrf": "The rate falls to nearly zero.",
    "cfg.nc cfg.nkpt": "The numbers of classes and keypoints come from the data.",
    "noautoanchor cfg.anchors hyp.anchors hyp.anchor_t hyp.iou_t": "surefit's model has no anchors.",
    "sync_bn": "GPUs that are joined by NCCL share batch norm's statistics unasked.",
    "total_batch_size": "It follows from the batch size.",
}
UNSUPPORTED = {
    "cfg.backbone cfg.head cfg.dw_conv_kpt cfg.act": (
        "YOLOv7 evaluates these layers as code. surefit never does, and has its own architecture."
    ),
    "hyp.box hyp.kpt hyp.cls hyp.obj hyp.cls_pw hyp.obj_pw hyp.fl_gamma hyp.loss_ota hyp.label_smoothing "
    "label_smoothing": "It tunes YOLOv7's losses, and surefit's are others.",
    "hyp.shear hyp.perspective hyp.mixup hyp.copy_paste hyp.paste_in multi_scale rect quad image_weights": (
        "surefit has no such augmentation or batching."
    ),
    "single_cls": "The classes are those of the labels.",
    "freeze": "The layers are others. model.freeze takes their names.",
    "data.download": "It is a command, and surefit runs nothing from a file.",
    "data.test": "Training does not use it. Give it to `surefit eval --data`.",
    "evolve bucket entity upload_dataset bbox_interval artifact_alias v5_metric": "surefit has none.",
}
_READ = "data cfg hyp weights epochs batch_size img_size device project name linear_lr"
_FLAGS = flag_names(_READ, *CHANGED, *UNSUPPORTED)
_ALIASES = {"--imgsz": "img_size", "--batch": "batch_size", "--img": "img_size"}


def claims_config(values: Mapping[str, Any]) -> bool:
    """A data, hyp or model file, or the opt.yaml of a run."""
    return _kind(values) is not None


def _kind(values: Mapping[str, Any]) -> str | None:
    if {"weights", "data", "epochs"} <= values.keys():
        return ""
    if isinstance(values.get("train"), str | list) and {"val", "nc", "names"} & values.keys():
        return "data"
    return "hyp" if "lr0" in values else "cfg" if {"backbone", "head"} <= values.keys() else None


def claims_command(command: Command) -> bool:
    names_yaml = any(
        flag.name in ("--data", "--cfg", "--hyp") and re.search(r"\.ya?ml$", str(flag.value), re.IGNORECASE)
        for flag in command.flags
    )
    return names_yaml or command.has("kpt-label", "kpt")


def read_command(job: Job, command: Command) -> None:
    command.record(job, _FLAGS, _ALIASES)


def read_config(job: Job, values: Mapping[str, Any], source: str) -> None:
    kind = _kind(values)
    if kind == "data":
        job.values["data.train"] = Path(source).absolute()
    _add_file(job, kind, values, source)


def _add_file(job: Job, kind: str | None, values: Mapping[str, Any], source: str) -> None:
    for name, value in values.items():
        # Tables of names and layers stay whole.
        job.add(name, value, source, f"{kind}.{name}" if kind else name)


def convert(job: Job) -> None:
    job.task = "pose"
    _files(job)
    _model(job)
    common.run_folder(job, "project name", job.text("project", "runs/train"), job.text("name", "exp"))
    job.copy(_SAME)
    nodes, rank = "launcher.nnodes", "launcher.node_rank"
    common.use_machines(job, nodes, rank, "launcher.master_addr", "launcher.master_port", 29500)
    common.use_gpus(job, "device", "launcher.nproc_per_node")
    if images := job.count("batch_size"):
        why = "It counts the images of all GPUs, as before. surefit splits it to fit the memory."
        job.carry("batch_size", {"batch.examples": images}, why)
    _image_size(job)
    _optimiser(job)


def _find(job: Job, key: str) -> Path | None:
    path = Path(job.find(key).path)
    # YOLOv7 searches its folders for a bare name.
    folders = ("", "data", "cfg") if path.name == job.text(key) else ("",)
    return next(filter(is_file, (path.parent / folder / path.name for folder in folders)), None)


def _files(job: Job) -> None:
    for key in ("data", "cfg", "hyp"):
        if not job.has(key):
            continue
        path = _find(job, key)
        if key == "data":
            common.data_paths(job, key, "data.train", [str(path or job.text(key))])
        elif path:
            job.carry(key, {}, "Its settings are listed here.")
        else:
            job.drop(key, "The file was not found, so its settings are not listed.")
            fix = "Import again from the folder where the old job ran, or go on with surefit's defaults."
            job.warn("import-incomplete", key, f"there is no file {job.text(key)}", fix)
        if path:
            _add_file(job, key, old_files.read_config(path), short_path(path))
    read_as_is = "train val path nc nkpt names kpt_shape flip_idx kpt_names skeleton sigmas"
    why = "surefit reads the data file as it is. An image with no label file is background, as it was."
    job.values["data.unlabelled"] = "background"
    job.carry([f"data.{key}" for key in read_as_is.split()], {"data.unlabelled": "background"}, why)


def _model(job: Job) -> None:
    described = f"{job.text('cfg')} {job.text('weights')}".lower()
    width = job.number("cfg.width_multiple")
    if width is None:
        letter = re.search(r"yolov5([nsml])|(tiny)", described)
        width = {"n": 0.25, "s": 0.5, "m": 0.75, "l": 1, None: 0.5}[letter[1]] if letter else 1
    size = "n" if width <= 0.25 else "s" if width <= 0.5 or "tiny" in described else "m" if width < 1 else "l"
    if job.has("cfg cfg.width_multiple"):
        job.values["model.name"] = f"yolo-pose-{size}"
        why = "This is the built-in size that comes nearest."
        job.change("cfg.width_multiple cfg.depth_multiple", {"model.name": f"yolo-pose-{size}"}, why)
    start = "from scratch" if "model.name" in job.values else "from surefit's default model"
    if job.has("weights"):
        why = f"YOLOv7's weights fit only its own layers. Try a pretrained backbone: --model {_BACKBONE}."
        job.drop("weights", why)
        cause = f"YOLOv7's weights are not read, so training starts {start}"
        fix = f"For a head start, give train a pretrained backbone, such as --model {_BACKBONE}."
        job.warn("model-unsupported", "weights", cause, fix)
    else:
        job.carry("weights", {}, f"Training starts {start}.")


def _image_size(job: Job) -> None:
    if not (sizes := job.items("img_size")):
        return
    if not all(re.fullmatch(r"[0-9]{1,6}", size) for size in sizes):
        job.reject("img_size", "one or two numbers of pixels")
        return
    size = -(-int(sizes[0]) // _STRIDE) * _STRIDE
    why = f"One size, a multiple of {_STRIDE}, serves for training and validation."
    differs = set(map(int, sizes)) != {size}
    job.carry_or_change("img_size", {"data.image_size": size}, changed=differs, why=why)


def _optimiser(job: Job) -> None:
    if job.switch("adam"):
        job.copy({"hyp.lr0": "optim.lr"})
    else:
        job.change("hyp.lr0", {}, "It is a rate for SGD, and would be far too high for surefit's AdamW.")
    job.change("hyp.weight_decay", {}, "AdamW's decay has another scale, so surefit's default is used.")
    job.carry("linear_lr", {"optim.schedule": "linear" if job.switch("linear_lr") else "cosine"})
    if (warmup := job.number("hyp.warmup_epochs")) is not None:
        epochs = job.values.get("train.epochs", 300)
        if warmup > epochs / 2:
            job.change("hyp.warmup_epochs", {}, "It is most of the run, so surefit's default is used.")
        else:
            why = f"surefit warms up over a share of the run: {warmup:g} of {epochs:g} epochs."
            job.change("hyp.warmup_epochs", {"optim.warmup": float(f"{warmup / epochs:.4g}")}, why)
