"""sleap-nn on the split that `pose_lab.py mouse` wrote, from the backbone that surefit starts from.

PEER_PYTHON benchmarks/peers/sleap_job.py OUT MINUTES [RATE]

Its rate falls along a cosine by the clock, so that it too ends its schedule when the time is up.
"""

import csv
import json
import math
import sys
import time
from pathlib import Path

import lightning
import numpy as np
import sleap_io
from omegaconf import OmegaConf
from sleap_nn.inference.run import predict
from sleap_nn.train import run_training


def labels_of(table):
    with table.open(encoding="utf-8", newline="") as file:
        _, parts, _, *rows = csv.reader(file)
    skeleton = sleap_io.Skeleton(parts[1::2])
    video = sleap_io.Video.from_filename([str(table.parent / row[0]) for row in rows])
    points = np.array([[float(cell or "nan") for cell in row[1:]] for row in rows]).reshape(len(rows), -1, 2)
    frames = [
        sleap_io.LabeledFrame(video, number, [sleap_io.Instance.from_numpy(each, skeleton)])
        for number, each in enumerate(points)
    ]
    sleap_io.save_slp(sleap_io.Labels(frames), str(table.with_suffix(".slp")))
    return str(table.with_suffix(".slp")), points


class ByTheClock(lightning.Callback):
    def __init__(self, seconds, rate):
        self.seconds, self.rate, self.began = seconds, rate, None

    def on_train_batch_start(self, trainer, *_):
        self.began = self.began or time.monotonic()
        done = min((time.monotonic() - self.began) / self.seconds, 1)
        trainer.should_stop = done == 1
        for group in trainer.optimizers[0].param_groups:
            group["lr"] = self.rate * min(done / 0.05, 0.5 + 0.5 * math.cos(math.pi * done))


def main():
    out, minutes = Path(sys.argv[1]).resolve(), float(sys.argv[2])
    rate = float(sys.argv[3]) if sys.argv[3:] else 1e-3
    (train, _), (test, truth) = labels_of(out / "first.csv"), labels_of(out / "last.csv")
    plain = lightning.Trainer
    lightning.Trainer = lambda callbacks, **more: plain(
        callbacks=[*callbacks, ByTheClock(60 * minutes, rate)], **more
    )
    backbone = {"model_name": "timm/resnet18.tv_in1k", "output_stride": 4, "convs_per_block": 1}
    config = {
        "data_config": {
            "train_labels_path": [train],
            "data_pipeline_fw": "torch_dataset_cache_img_memory",
            "preprocessing": {"ensure_rgb": True, "scale": 0.78},
            "augmentation_config": {"geometric": {"affine_p": 1.0}},
        },
        "model_config": {
            "backbone_config": {"pretrained": backbone},
            "head_configs": {"single_instance": {"confmaps": {"sigma": 2.5, "output_stride": 4}}},
        },
        "trainer_config": {
            "max_epochs": 10_000,
            "min_train_steps_per_epoch": 40,
            "save_ckpt": True,
            "ckpt_dir": str(out),
            "run_name": f"sleap-{rate}",
            "enable_progress_bar": False,
            "early_stopping": {"stop_training_on_plateau": False},
        },
    }
    run_training(OmegaConf.create(config))
    found = predict(test, model_paths=[str(out / f"sleap-{rate}")], peak_threshold=0.0)
    points = np.full_like(truth, np.nan)
    for frame in found:
        points[frame.frame_idx] = frame.predicted_instances[0].numpy()
    errors = np.linalg.norm(points - truth, axis=2)[np.isfinite(truth[..., 0])]
    scores = {"error": np.nanmean(errors), "median": np.nanmedian(errors), "missed": np.isnan(errors).mean()}
    print(json.dumps(scores))


if __name__ == "__main__":
    main()
