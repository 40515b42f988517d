import json
from contextlib import ExitStack
from fractions import Fraction

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file

import surefit
from surefit.data.pose import Skeleton
from surefit.media.image import read_image, shrink
from surefit.media.video import VideoReader, VideoWriter
from surefit.models.pose.folding import fold_batch_norms
from surefit.models.pose.loading import PoseConfig
from surefit.models.pose.sizes import BUILT_IN, ON_A_BACKBONE
from surefit.tasks.pose.demo import write_scenes
from tests.data.pose.sets import ROW, coco_content, read, write_coco, write_yolo
from tests.support import Here

pytestmark = pytest.mark.xdist_group("pose")
SMALL = {"model.name": "tiny", "data.image_size": 64}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scenes")
    described = write_scenes(folder, train=40, valid=6, side=64, most_degrees=15)
    length = {"train.steps": 120, "batch.examples": 4, "eval.every": 120, "data.mosaic": 0}
    return folder, Here(
        "pose", {**SMALL, **length, "data.train": described, "run.out": folder / "run"}
    ).train()


@pytest.fixture(scope="module")
def model(trained):
    return surefit.load(trained[0] / "run", device="cpu")


def test_it_learns_and_shows_its_work(trained):
    before, after = trained[1].events("eval")
    assert before["metrics"]["pck"] < 0.2 and after["metrics"]["pck"] > 0.5
    pictures = {name.rpartition("/")[2] for name in before["files"]}
    assert pictures == {"training-batch.png", "validation-labels.png", "validation-predictions.png"}


def test_predictions_are_in_the_pixels_of_the_upright_image(trained, model, tmp_path):
    image = Image.open(trained[0] / "images" / "val" / "0.jpg").crop((0, 8, 64, 56)).resize((640, 480))
    # Shrunk as surefit does it: with other pixels, a keypoint might move to another peak.
    Image.fromarray(shrink(np.asarray(image), 64)).save(tmp_path / "small.png")
    tags = Image.Exif()
    tags[0x0112] = 6
    image.transpose(Image.Transpose.ROTATE_90).save(tmp_path / "large.png", exif=tags)
    large, small = (result["instances"][0] for result in model.predict(tmp_path))
    assert np.array(large["box"]) / 10 == pytest.approx(small["box"], abs=1)
    assert np.array(large["keypoints"])[:, :2] / 10 == pytest.approx(
        np.array(small["keypoints"])[:, :2], abs=1
    )

    truth = read(trained[0] / "data.yaml", "valid").objects[0].points[..., :2] - (0, 8)
    assert np.abs(truth - np.array(small["keypoints"])[:, :2]).mean(axis=(1, 2)).min() < 3


def test_predict_writes_every_form_and_goes_on_past_a_bad_file(trained, model, tmp_path):
    first, namesake = (trained[0] / "images" / split / "1.jpg" for split in ("val", "train"))
    (tmp_path / "bad.jpg").write_bytes(b"not an image")
    good, bad, other = model.predict(first, tmp_path / "bad.jpg", namesake, out=tmp_path / "out")
    assert "error" in bad
    assert [path.name for path in sorted((tmp_path / "out").glob("*/*.jpg"))] == ["1-2.jpg", "1.jpg"]
    assert not np.array_equal(Image.open(good["picture"]), Image.open(first))
    results = json.loads((tmp_path / "out" / "predicted-coco.json").read_bytes())
    assert [r["score"] for r in results] == [i["score"] for r in (good, other) for i in r["instances"]]
    assert (results[0]["image_id"], len(results[0]["keypoints"])) == (1, 63)

    labels = (tmp_path / "out" / "predicted-labels" / "1.txt").read_text(encoding="utf-8")
    again = read(write_yolo(tmp_path / "again", [labels], "")).objects[0].stretched(64 / 80, 64 / 40)
    assert again.boxes == pytest.approx(np.array([each["box"] for each in good["instances"]]), abs=0.01)


def test_a_video_gives_a_result_for_each_frame(trained, model, tmp_path):
    pytest.importorskip("av")
    with ExitStack() as stack:
        writer = VideoWriter(tmp_path / "видео.mp4", Fraction(5), stack)
        for number in range(3):
            writer.add(read_image(trained[0] / "images" / "val" / f"{number}.jpg")[0])
    (tmp_path / "список.mp4").write_text("ffconcat version 1.0\nfile other.mp4\n", encoding="utf-8")
    *frames, playlist = model.predict(tmp_path, out=tmp_path / "out")
    assert [(frame["frame"], frame["seconds"]) for frame in frames] == [(0, 0), (1, 0.2), (2, 0.4)]
    assert all(frame["instances"] for frame in frames)
    assert "error" in playlist
    with ExitStack() as stack:
        assert len(list(VideoReader(tmp_path / "out/predicted-pictures/видео.mp4", stack).frames())) == 3


def test_another_skeleton_is_refused_by_eval_but_can_be_trained_on(trained, tmp_path):
    described = write_yolo(tmp_path, [ROW] * 3, "val: images/train\nnames: [bird]")
    with pytest.raises(surefit.SurefitError, match="3 keypoints, but the model has 21"):
        surefit.evaluate(trained[0] / "run", described, device="cpu")
    run = Here(
        "pose", {"model.name": trained[0] / "run", "data.train": described, "run.out": tmp_path / "run"}
    )
    ours, earlier = run.context.task.model, load_file(trained[0] / "run" / "model" / "model.safetensors")
    assert ours.head.scores.out_channels == 1
    assert torch.equal(ours.head.box.weight, earlier["head.box.weight"])


def test_validation_labels_are_matched_by_name(tmp_path):
    content = coco_content({})
    content["categories"].append({**content["categories"][0], "id": 4, "name": "bat"})
    train = write_coco(tmp_path / "a", content)
    content["categories"] = [{**c, "keypoints": c["keypoints"][::-1]} for c in content["categories"][::-1]]
    settings = {
        "data.train": train,
        "data.valid": write_coco(tmp_path / "b", content),
        "run.out": tmp_path / "run",
    }
    [objects] = Here("pose", {**SMALL, **settings}).context.valid.corpus.objects
    assert (objects.classes.tolist(), objects.points[0, :, 2].tolist()) == ([0], [0, 1, 2])


def test_keypoints_that_are_matched_by_their_order_are_named(tmp_path):
    content = coco_content({})
    train, names = write_coco(tmp_path / "a", content), content["categories"][0]["keypoints"]
    first, names[0] = names[0], "snout"
    other = write_coco(tmp_path / "b", content)
    for data in (
        {"data.train": train, "data.valid": other},
        {"data.train": [train, other], "data.valid": train},
    ):
        [guess] = Here("pose", {**SMALL, **data, "run.out": tmp_path / "run"}).problems("pose-keypoint-names")
        assert guess["cause"].endswith(f"snout for {first}")


def test_held_out_images_stay_out_of_mosaics(tmp_path):
    settings = {"data.train": write_yolo(tmp_path, [ROW] * 3), "data.mosaic": 1, "run.out": tmp_path / "run"}
    job = Here("pose", {**SMALL, **settings}).context
    corpus, rng = job.train.corpus, np.random.default_rng(0)
    corpus.objects[job.valid.ids[0]].classes[:] = 5
    examples = [job.task.load_example(corpus, int(job.train.ids[0]), rng, True) for _ in range(10)]
    assert set(np.concatenate([example.scene.objects.classes for example in examples])) == {0}


def test_the_image_cache_changes_nothing_and_backgrounds_train(tmp_path):
    settings = {
        **SMALL,
        "data.train": write_yolo(tmp_path, [ROW, "", ""]),
        "data.valid": tmp_path / "images/train",
    }
    settings |= {"train.steps": 6, "batch.examples": 1}
    runs = [
        Here("pose", {**settings, "data.cache_gb": gb, "run.out": tmp_path / str(gb)}).train()
        for gb in (0, 1)
    ]
    without, cached = ([step["loss"] for step in run.events("step")] for run in runs)
    assert without == cached and len(cached) == 6


def test_half_precision_gives_nearly_the_same_keypoints(trained):
    job = trained[1].context
    batch = job.task.collate([job.task.load_example(job.valid.corpus, 0, np.random.default_rng(0), False)])
    job.task.model.eval()
    with torch.no_grad():
        sums, [[full, *_]] = job.task.evaluate(batch)
        with torch.autocast("cpu", torch.bfloat16):
            half_sums, [halves] = job.task.evaluate(batch)
    assert min(np.abs(np.array(half["keypoints"]) - full["keypoints"]).max() for half in halves) < 1
    assert float(sum(half_sums.values())) == pytest.approx(float(sum(sums.values())), rel=0.05)


@pytest.mark.parametrize(
    ("kind", "sizes"),
    [
        ("resnet", {"embedding_size": 8, "hidden_sizes": [8, 8, 16, 16], "depths": [1] * 4}),
        ("convnext", {"hidden_sizes": [8, 8, 16, 16], "depths": [1] * 4}),
        ("dinov2", {"hidden_size": 16, "num_hidden_layers": 4, "num_attention_heads": 2, "patch_size": 14}),
    ],
)
def test_a_pretrained_backbone_is_used_and_saved_whole(trained, tmp_path, kind, sizes):
    import transformers

    config = transformers.AutoConfig.for_model(kind, **sizes)
    published = transformers.AutoModelForImageClassification.from_config(config)
    published.save_pretrained(tmp_path / "published")
    settings = {**SMALL, "model.name": tmp_path / "published", "data.train": trained[0] / "data.yaml"}
    run = Here("pose", {**settings, "train.steps": 1, "eval.limit": 2, "run.out": tmp_path / "run"})
    assert torch.equal(next(run.context.task.model.backbone.parameters()), next(published.parameters()))
    loss = run.train().events("eval")[-1]["metrics"]["loss"]
    (tmp_path / "published").rename(tmp_path / "gone")
    again = surefit.evaluate(tmp_path / "run", trained[0], settings={"eval.limit": 2}, device="cpu")
    assert again["loss"] == pytest.approx(loss, rel=1e-4)


def test_objects_too_small_for_the_input_are_warned_of(tmp_path):
    described = write_yolo(tmp_path, [ROW.replace("0.5 0.5 0.5 0.5", "0.5 0.5 0.1 0.1")] * 3)
    [problem] = Here("pose", {**SMALL, "data.train": described, "run.out": tmp_path}).problems(
        "objects-too-small"
    )
    assert "6 pixels" in problem["cause"]


def test_a_model_also_runs_at_another_size(trained, model, tmp_path):
    image = Image.open(trained[0] / "images" / "val" / "0.jpg")
    tiled = Image.fromarray(np.tile(image, (2, 2, 1)))
    tiled.save(tmp_path / "four.png")
    [one] = model.predict(image.filename)
    [four] = surefit.load(trained[0] / "run", settings={"data.image_size": 128}).predict(
        tmp_path / "four.png"
    )
    misses = [
        np.abs(np.subtract(each["box"], one["instances"][0]["box"])).max() for each in four["instances"]
    ]
    assert min(misses) < 5


def test_an_unknown_size_is_refused_without_a_download(trained, tmp_path):
    with pytest.raises(surefit.SurefitError, match="Did you mean yolo-pose-"):
        Here("pose", {"model.name": "yolo-pose-x", "data.train": trained[0], "run.out": tmp_path})


@pytest.mark.parametrize(
    "backbone", [None, {"architecture": "resnet18", "image_mean": [0.5], "image_std": [0.2]}]
)
@torch.no_grad()
def test_folding_the_batch_norms_changes_no_result(backbone):
    network = PoseConfig(
        Skeleton(("bird",), ("beak", "tail")),
        64,
        backbone=backbone,
        sizes=ON_A_BACKBONE if backbone else BUILT_IN["yolo-pose-n"],
    ).network(1.0)
    for _ in range(20):
        network(images := torch.rand(2, 3, 64, 64))
    before = network.eval()(images)
    fold_batch_norms(network)
    assert not any(isinstance(each, torch.nn.BatchNorm2d) for each in network.modules())
    torch.testing.assert_close(network(images).heat, before.heat, atol=1e-4, rtol=1e-4)
