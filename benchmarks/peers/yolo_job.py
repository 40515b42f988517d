"""Ultralytics' YOLO11n-pose from scratch, and its PCK on the validation images."""

import json
from pathlib import Path

import numpy as np
import torch
from record import JOB, OUT, note_step
from ultralytics import YOLO, settings

settings.update({"sync": False})
model = YOLO("yolo11n-pose.yaml")
model.add_callback("on_train_start", lambda _: torch.set_num_threads(JOB["threads"]))
sizes = []


def count_batches(trainer):
    whole, rest = divmod(len(trainer.train_loader.dataset), JOB["batch-size"])
    sizes[:] = [JOB["batch-size"]] * whole + [rest]


model.add_callback("on_train_epoch_start", count_batches)
model.add_callback("on_train_batch_end", lambda _: note_step(sizes.pop(0)))
model.train(
    data=JOB["train"],
    epochs=JOB["epochs"],
    batch=JOB["batch-size"],
    imgsz=256,
    degrees=180,
    pretrained=False,
    device="cpu" if JOB["device"] == "cpu" else 0,
    amp=JOB["precision"] != "fp32",
    project=OUT,
    plots=False,  # Plotting downloads a font.
)

hits = []
for image in sorted(Path(model.trainer.data["val"]).iterdir()):
    label = image.parents[2] / "labels" / image.parent.name / f"{image.stem}.txt"
    if not (rows := label.read_text(encoding="utf-8").strip().splitlines()):
        continue
    row = np.array(rows[0].split(), float)  # No image of bees has more than one.
    [found] = model.predict(image, imgsz=256, conf=1e-4, verbose=False)
    scale, points = np.array(found.orig_shape[::-1]), row[5:].reshape(model.trainer.data["kpt_shape"])
    guess = found.keypoints.xy[0].cpu().numpy() if len(found) else np.inf
    near = np.linalg.norm(guess - points[:, :2] * scale, axis=1) <= 0.1 * (row[3:5] * scale).max()
    hits += near[points[:, -1] > 0].tolist()
(OUT / "score.json").write_text(json.dumps({"pck": float(np.mean(hits))}), encoding="utf-8")
