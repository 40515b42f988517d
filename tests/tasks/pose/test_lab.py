"""From a lab's project to a table of tracks."""

import csv
import json
import os
import signal
import sys
from contextlib import ExitStack
from fractions import Fraction
from itertools import islice
from unittest import mock

import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw
from safetensors.torch import save_file

import surefit
from surefit.api.predict import OpenModel
from surefit.core.reporter import Reporter
from surefit.core.resolve import Layer
from surefit.data.pose import PoseReader
from surefit.media.video import VideoReader, VideoWriter
from surefit.models.pose.resnet import ResNet
from surefit.models.pose.springs import PeakChooser
from surefit.tasks.pose import scenes
from surefit.tasks.pose.label_stats import learn_body
from tests.support import Command, Here, losses

pytestmark = pytest.mark.xdist_group("lab")
SIZE = 480, 352


def arena(poses, size=SIZE):
    picture = Image.new("RGB", size, (170, 170, 170))
    pen = ImageDraw.Draw(picture)
    for head, tail in poses:
        pen.line([*head, *tail], (20, 20, 20), 9)
        pen.ellipse([*(head - 6), *(head + 6)], (255, 40, 40))
    return picture


def pose(x, y, angle):
    return np.array([x, y]) + 14 * np.outer([1, -1], [np.cos(angle), np.sin(angle)])


def write_project(folder, frames, names=("head", "tail"), size=SIZE):
    columns = [(f"a{n}", name, axis) for n in range(len(frames[0])) for name in names for axis in "xy"]
    rows = [["scorer", *["me"] * len(columns)]]
    rows += [
        [title, *cells]
        for title, cells in zip(
            ("individuals", "bodyparts", "coords"), zip(*columns, strict=True), strict=True
        )
    ]
    (folder / "labeled-data").mkdir(parents=True)
    for number, poses in enumerate(frames):
        arena([each[:2] for each in poses], size).save(folder / f"labeled-data/{number}.png")
        rows.append([f"labeled-data/{number}.png", *np.ravel(poses)])
    with (folder / "CollectedData.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)
    return folder


def swimming(frame):
    """Two that pass each other, across the tiles' seams."""
    return [pose(60 + 22 * frame, 150, 0), pose(420 - 22 * frame, 195, np.pi)]


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("lab"), np.random.default_rng(0)
    frames = [
        [pose(x + rng.uniform(30, 200), rng.uniform(30, 320), rng.uniform(0, 7)) for x in (0, 240)]
        for _ in range(20)
    ]
    settings = {
        "model.name": "tiny",
        "data.zoom": 1.5,
        "data.image_size": 96,
        "train.steps": 220,
        "eval.every": 999,
    }
    run = Here(
        "pose",
        {**settings, "data.train": write_project(folder / "project", frames), "run.out": folder / "run"},
    )
    with ExitStack() as stack:
        writer = VideoWriter(folder / "swim.mp4", Fraction(10), stack)
        for frame in range(16):
            writer.add(np.asarray(arena(swimming(frame))))
    return folder, run.train()


def test_small_animals_are_found_once_each_and_followed(lab, tmp_path):
    sio = pytest.importorskip("sleap_io")
    folder, run = lab
    assert run.events("plan")[0]["choices"]["data.rotate"]["value"] == 180
    results = surefit.load(folder / "run").predict(folder / "swim.mp4", out=tmp_path)
    assert [len(each["instances"]) for each in results] == [2] * 16
    found = np.array(
        [[each["keypoints"] for each in sorted(r["instances"], key=lambda i: i["track"])] for r in results]
    )
    truth = np.array([swimming(frame) for frame in range(16)])
    truth = truth if found[0, 0, 0, 0] < 240 else truth[:, ::-1]
    assert np.abs(found[..., :2] - truth).max() < 6 and np.abs(found[..., :2] - truth).mean() < 1.5

    labels = sio.load_slp(str(tmp_path / "predicted-swim.slp"))
    assert labels.numpy(return_confidence=True) == pytest.approx(found, abs=1e-3)
    assert (labels.skeleton.node_names, labels.video.shape[0]) == (["head", "tail"], 16)
    pandas = pytest.importorskip("pandas")
    table = pandas.read_csv(tmp_path / "predicted-swim-dlc.csv", header=[0, 1, 2, 3], index_col=0)
    assert table.columns.names == ["scorer", "individuals", "bodyparts", "coords"]
    assert table.index.tolist() == list(range(16)) and table.to_numpy() == pytest.approx(
        found.reshape(16, -1)
    )


def test_scores_are_calibrated_and_errors_are_given_by_keypoint(lab):
    folder, run = lab
    slope, offset = json.loads((folder / "run/model/calibration.json").read_bytes())["calibration"]
    assert slope > 0 and (slope, offset) != (1, 0)
    scores = surefit.evaluate(folder / "run", folder / "project", settings={"eval.limit": 4})
    assert list(scores["keypoint_errors"]) == ["head", "tail"] and scores["error"] < 2
    assert any(name.endswith("worst-frames.png") for name in run.events("eval")[-1]["files"])


def test_the_number_of_animals_may_be_given_and_tracks_smoothed_or_left_out(lab):
    model, video = surefit.load(lab[0] / "run"), lab[0] / "swim.mp4"
    plain, smooth = (model.predict(video, settings={"decode.animals": 1, "decode.smooth": n}) for n in (0, 2))
    assert [[each["track"] for each in result["instances"]] for result in smooth] == [[0]] * 16
    assert plain != smooth
    opened = OpenModel(lab[0] / "run", Layer({"decode.track": False}), Reporter())
    assert "track" not in next(opened.predict([video], [], None))["instances"][0]


def test_a_known_number_of_animals_is_followed_without_the_tiles_until_one_jumps(lab):
    frames = [(0.0, np.asarray(arena(swimming(step)))) for step in (0, 0.2, 0.4, 0.6, 0.8, 5, 5.2, 5.4)]
    places, views = {}, {0: [], 2: []}
    for animals, seen in views.items():
        predictor = OpenModel(lab[0] / "run", Layer({"decode.animals": animals}), Reporter()).predictor
        predictor.model.register_forward_pre_hook(lambda _, given, seen=seen: seen.append(len(given[0])))
        with torch.no_grad():
            found = [instances for _, instances in predictor.in_video(frames)]
        places[animals] = np.array([sorted(each["keypoints"] for each in own) for own in found])[..., :2]
    assert np.abs(places[0] - places[2]).max() < 3 and sum(views[2]) < sum(views[0]) / 2


def test_a_prediction_that_is_given_up_keeps_its_frames(lab, tmp_path):
    results = OpenModel(lab[0] / "run", Layer({}), Reporter()).predict([lab[0] / "swim.mp4"], [], tmp_path)
    first, second, _ = islice(results, 3)
    assert first["files"][0] == str(tmp_path / "predicted-swim-dlc.csv") and "files" not in second
    results.close()
    assert len((tmp_path / "predicted-swim-dlc.csv").read_text(encoding="utf-8").splitlines()) == 4 + 3
    with ExitStack() as stack:
        assert len(list(VideoReader(tmp_path / "predicted-pictures/swim.mp4", stack).frames())) == 3


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="it has no SIGTERM")
def test_a_terminated_prediction_keeps_its_table(lab, tmp_path):
    command = Command("predict", lab[0] / "run", *[lab[0] / "swim.mp4"] * 20, "--out", tmp_path)
    command.until(lambda: command.out.count("\n") >= 2)
    os.kill(command.process.pid, signal.SIGTERM)
    command.finish(143)
    rows = sum(len(path.read_text(encoding="utf-8").splitlines()) - 4 for path in tmp_path.glob("*-dlc.csv"))
    assert rows >= command.out.count("\n") >= 2


def one_animal(folder, facing):
    rng = np.random.default_rng(0)
    shape = np.array([[20, 0], [-20, 0], [10, -8], [10, 8]])
    frames = [[32 + shape * facing(n) + rng.normal(0, 1, (4, 2))] for n in range(8)]
    return write_project(folder, frames, ("nose", "tail", "left_ear", "right_ear"), (64, 64))


@pytest.mark.parametrize(("facing", "flip"), [(lambda n: 1, 0), (lambda n: (-1) ** n, 0.5)])
def test_one_animal_is_returned_alone_and_mirrored_only_if_it_faces_both_ways(tmp_path, facing, flip):
    settings = {
        "model.name": "tiny",
        "data.train": one_animal(tmp_path / "project", facing),
        "train.steps": 1,
    }
    run = Here("pose", {**settings, "run.out": tmp_path / "run"}).train()
    assert (run.context.settings.data.flip, run.context.settings.eval.metric) == (flip, "error")
    [result] = surefit.load(tmp_path / "run").predict(np.zeros((64, 64, 3), np.uint8), out=tmp_path / "out")
    assert len(result["instances"]) == 1
    assert "individuals" not in (tmp_path / "out/predicted-dlc.csv").read_text(encoding="utf-8")


def test_an_unlabelled_point_teaches_nothing(tmp_path):
    project = one_animal(tmp_path / "project", lambda n: 1)
    counts = []
    for rule in ("auto", "absent"):
        settings = {
            "model.name": "tiny",
            "data.train": project,
            "data.unlabelled_points": rule,
            "data.augment": False,
        }
        job = Here("pose", {**settings, "run.out": tmp_path / rule}).context
        job.train.corpus.objects[0].points[0, 2] = 0
        counts.append(
            job.task.counts(job.task.load_example(job.train.corpus, 0, np.random.default_rng(0), True))
        )
    assert [(each["keypoint"], each["presence"]) for each in counts] == [(3, 3), (3, 4)]


def test_eval_leaves_a_projects_unlabelled_points_out_of_the_loss_as_training_does(tmp_path):
    frames = [[np.array([[52, 32 + n], [12, 32], [np.nan, np.nan] if n else [40, 20]])] for n in range(4)]
    project = write_project(tmp_path / "project", frames, ("nose", "tail", "ear"), (64, 64))
    settings = {"model.name": "tiny", "data.train": project, "data.valid": project, "train.steps": 1}
    run = Here("pose", {**settings, "run.out": tmp_path / "run"}).train()
    best = [event for event in run.events("eval") if event["best"]][-1]
    scores = surefit.evaluate(tmp_path / "run", project, device="cpu")
    assert scores["loss"] == pytest.approx(best["metrics"]["loss"], rel=1e-4)


def test_blobs_are_found_once_and_only_for_augmentation(tmp_path):
    project = write_project(tmp_path / "project", [swimming(frame) for frame in range(3)])
    settings = {"model.name": "tiny", "data.train": project, "data.zoom": 1, "data.image_size": 64}
    with mock.patch.object(scenes, "_blobs", wraps=scenes._blobs) as search:
        job = Here("pose", {**settings, "run.out": tmp_path / "run"}).context
        row, rng, searches = int(job.valid.ids[0]), np.random.default_rng(0), []
        search.reset_mock()
        for training in (False, True, True):
            job.task.load_example(job.valid.corpus, row, rng, training)
            searches.append(search.call_count)
    assert searches == [0, 1, 1]


def test_a_zoom_that_leaves_nothing_to_see_is_warned_of(tmp_path):
    settings = {"model.name": "tiny", "data.train": one_animal(tmp_path / "project", lambda n: 1)}
    assert Here("pose", {**settings, "data.zoom": 1e-4, "run.out": tmp_path / "run"}).problems(
        "objects-too-small"
    )


def test_the_scale_follows_the_animals(tmp_path):
    frames = [[pose(100 + n, 100, 0) * 3, pose(300, 200, n) * 3] for n in range(3)]
    settings = {
        "model.name": "tiny",
        "data.train": write_project(tmp_path / "project", frames, size=(1400, 1000)),
    }
    data = Here("pose", {**settings, "run.out": tmp_path / "run"}).context.settings.data
    assert (data.zoom, data.image_size, data.mosaic) == (1, 160, 0)


def test_a_run_begun_under_the_old_defaults_resumes_with_the_same_command(tmp_path):
    command = {
        "data.train": one_animal(tmp_path / "project", lambda n: 1),
        "train.steps": 3,
        "data.image_size": 64,
    }
    old = {"model.name": "yolo-pose-n", "data.rotate": 15, "data.flip": 0.5, "data.mosaic": 0.25}
    old |= {"data.unlabelled_points": "absent", **command}
    whole = Here("pose", {**old, "run.out": tmp_path / "whole"}).train()
    Here("pose", {**old, "run.out": tmp_path / "run"}).train(stop_after=1)
    record = json.loads((tmp_path / "run/run.json").read_bytes())
    for values in (record["asked"], record["chosen"]):
        del values["data.zoom"], values["data.unlabelled_points"]
    (tmp_path / "run/run.json").write_text(json.dumps(record), encoding="utf-8")
    resumed = Here("pose", {**command, "run.out": tmp_path / "run"}).train()
    assert losses(resumed.events("step")) == {step: losses(whole.events("step"))[step] for step in (2, 3)}


@pytest.mark.slow
def test_without_a_network_it_trains_from_scratch_and_says_so(tmp_path):
    offline = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "hub")}
    project = one_animal(tmp_path / "project", lambda n: 1)
    found = (
        Command("check", "pose", "--train", project, "--out", tmp_path / "run", "--json", env=offline)
        .finish()
        .json
    )
    assert found["plan"]["model"] == "yolo-pose-n"
    assert any("from scratch" in problem["cause"] for problem in found["problems"])


def test_a_resnet_of_timm_is_read_without_it_and_computes_as_transformers_does(tmp_path):
    import transformers

    config = transformers.ResNetConfig(layer_type="basic", hidden_sizes=[64, 128, 256, 512], depths=[2] * 4)
    theirs = transformers.ResNetModel(config).eval()
    by_part = {"shortcut": [], "rest": []}
    for name, tensor in theirs.state_dict().items():
        by_part["shortcut" if "shortcut" in name else "rest"].append(tensor)
    weights = {
        name: by_part["shortcut" if "downsample" in name else "rest"].pop(0)
        for name in ResNet(18).state_dict()
    }
    (tmp_path / "timm").mkdir()
    save_file(weights | {"fc.bias": torch.zeros(1)}, tmp_path / "timm/model.safetensors")
    (tmp_path / "timm/config.json").write_text('{"architecture": "resnet18"}', encoding="utf-8")
    settings = {"model.name": tmp_path / "timm", "data.train": one_animal(tmp_path / "project", lambda n: 1)}
    ours = Here("pose", {**settings, "run.out": tmp_path / "run"}).context.task.model.backbone.model.eval()
    images = torch.randn(1, 3, 64, 64)
    assert torch.allclose(ours(images)[-1], theirs(images).last_hidden_state, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("angle", [0, 2])
def test_a_paw_goes_to_the_weaker_peak_that_fits_the_body(tmp_path, angle):
    rng = np.random.default_rng(0)
    shape = np.array([40, -40, 20 + 20j, 20 - 20j, -20 + 20j, -20 - 20j])
    poses = [64 + 64j + shape * np.exp(1j * turn) + rng.normal(0, 1, 6) for turn in rng.uniform(0, 6, 20)]
    project = write_project(
        tmp_path, [[each.view(float).reshape(6, 2)] for each in poses], "abcdef", (128, 128)
    )
    corpus = PoseReader(None, False, Reporter()).read(project, "train")
    truth = torch.tensor((64 + 64j + shape * np.exp(1j * angle)).view(float).reshape(6, 2)).float()
    likelihood = torch.full((1, 6, 32, 32), 1e-4)
    for part, place, height in [*((n, truth[n], 1) for n in range(6)), (2, truth[5], 20)]:
        x, y = (place // 4).int().tolist()
        likelihood[0, part, y - 1 : y + 2, x - 1 : x + 2] = height
    chooser = PeakChooser(learn_body(corpus, corpus.usable(), ()))
    found = chooser(likelihood, truth[None, None], torch.full((1, 1, 6), 1e3), torch.ones(1, 1, 6))
    assert (found[0, 0] - truth).abs().max() <= 2
