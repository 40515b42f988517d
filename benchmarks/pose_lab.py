"""Train on part of a lab's project, and score on the frames that were kept back.

python benchmarks/pose_lab.py WORK DATA OUT [ARGUMENT...]

WORK is mouse, flies or fish. Further arguments, such as the length, go to `surefit train`.
"""

import csv
import json
import shutil
import subprocess
import sys
from pathlib import Path

import lap
import numpy as np

SUREFIT = [sys.executable, "-m", "surefit"]
MOUSE_FRAMES = 57
VIDEOS = {"flies": ("two_flies", 40, 8), "fish": ("ten_zfish", 16, 20)}
"""The folder, the first frames that are trained on, and the radius in pixels."""


def split_mouse(data, out):
    shutil.copytree(data / "mirror_mouse" / "labeled-data", out / "labeled-data", dirs_exist_ok=True)
    lines = (data / "mirror_mouse" / "CollectedData.csv").read_text(encoding="utf-8").splitlines(True)
    for name, rows in (("first", lines[3 : 3 + MOUSE_FRAMES]), ("last", lines[3 + MOUSE_FRAMES :])):
        (out / f"{name}.csv").write_text("".join(lines[:3] + rows), encoding="utf-8")
    return out / "first.csv", out / "last.csv"


def first_frames(folder, count, out):
    import sleap_io

    labels = sleap_io.load_slp(str(folder / f"{folder.name}.slp"))
    labels.replace_filenames([str(folder / f"{folder.name}.mp4")])
    labels.labeled_frames = [frame for frame in labels.labeled_frames if frame.frame_idx < count]
    sleap_io.save_slp(labels, str(out / "first.slp"), embed=False)
    return out / "first.slp", labels.skeleton.node_names


def score_tracks(frames, folder, names, trained, radius):
    """`frames` holds each frame's list of (track, points)."""
    truth = {}
    with (folder / "truth.csv").open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            pose = truth.setdefault(int(row["frame"]), {}).setdefault(
                row["track"], np.full((len(names), 2), np.nan)
            )
            pose[names.index(row["node"])] = float(row["x"]), float(row["y"])
    errors, followed, switches = {}, {}, 0
    for number, animals in truth.items():
        found = np.array([points for _, points in frames[number]]).reshape(-1, len(names), 2)
        gaps = np.linalg.norm(np.array(list(animals.values()))[:, None] - found, axis=3)
        own = np.where(np.isnan(list(animals.values()))[..., 0], np.nan, np.inf)
        costs = np.where(np.isnan(gaps), 0, gaps.clip(max=1000)).sum(axis=2) / np.isfinite(gaps).sum(
            axis=2
        ).clip(0.1)
        partners = (
            lap.lapjv(costs + 1e4 * np.isnan(gaps).all(axis=2), extend_cost=True)[1] if len(found) else []
        )
        for ours, theirs in (pair for pair in enumerate(partners) if pair[1] >= 0):
            own[ours] = np.where(np.isnan(gaps[ours, theirs]), own[ours], gaps[ours, theirs])
            name, track = list(animals)[ours], frames[number][theirs][0]
            switches += followed.get(name, track) != track
            followed[name] = track
        errors[number] = own[~np.isnan(own)]
    every, unseen = (np.concatenate([errors[n] for n in errors if n >= first]) for first in (0, trained))
    predicted = sum(len(frames[n]) for n in errors if n >= trained) * len(names)
    scores = {
        "within_radius": np.mean(every <= radius),
        "unseen_within_radius": np.mean(unseen <= radius),
        "unseen_median_error": np.median(unseen),
        "unseen_mean_error": np.mean(unseen[np.isfinite(unseen)]),
        "unseen_missed": np.mean(np.isinf(unseen)),
        "switches": switches,
    }
    return scores | ({} if names[1:] else {"unseen_precision": np.sum(unseen <= radius) / predicted})


def output_of(*arguments):
    return subprocess.run(
        [*SUREFIT, *map(str, arguments), "--json"], check=True, stdout=subprocess.PIPE
    ).stdout


def main():
    work, data, out, more = sys.argv[1], Path(sys.argv[2]).resolve(), Path(sys.argv[3]), sys.argv[4:]
    out.mkdir(parents=True, exist_ok=True)
    if work == "mouse":
        train, test = split_mouse(data, out)
        output_of("train", "pose", "--train", train, "--out", out / "run", *more)
        scores = json.loads(output_of("eval", out / "run", "--data", test))
    else:
        name, count, radius = VIDEOS[work]
        folder = data / "sleap_tracks" / name
        train, names = first_frames(folder, count, out)
        output_of("train", "pose", "--train", train, "--out", out / "run", *more)
        lines = output_of(
            "predict", out / "run", folder / f"{name}.mp4", "--out", out / "tracks", "decode.write=dlc"
        )
        frames = [
            [(each["track"], np.array(each["keypoints"])[:, :2]) for each in json.loads(line)["instances"]]
            for line in lines.splitlines()
        ]
        scores = score_tracks(frames, folder, names, count, radius)
    print(json.dumps(scores, default=float))


if __name__ == "__main__":
    main()
