import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from surefit.core.problems import SurefitError
from surefit.data.pose.labels import Shape, infer_shape, objects_of, read_rows
from surefit.data.pose.mirror import mirror_by_name
from surefit.data.pose.skeleton import COCO_SIGMAS
from tests.data.pose.sets import POINTS, ROW, read, reader, write_image, write_yolo


def refusal(source, split="train"):
    with pytest.raises(SurefitError) as caught:
        read(source, split)
    return caught.value.problems[-1]


def test_a_row_becomes_pixels_and_an_empty_file_is_background(tmp_path):
    corpus = read(write_yolo(tmp_path, [ROW, ""]))
    assert not corpus.faults
    assert corpus.objects[0].boxes.tolist() == [[20, 10, 60, 30]]
    assert corpus.objects[0].points.tolist() == [POINTS]
    assert len(corpus.objects[1]) == 0


@pytest.mark.parametrize(
    "text",
    [
        f"\ufeff{ROW}  \r\n\r\n",
        ROW.encode("utf-16"),
        ROW.replace(" ", "\t"),
        ROW.replace(".", ","),
        ROW.replace(" ", ", "),
        ROW.replace(" ", ","),
        ROW.replace(".", ",").replace(" ", ";"),
        f"# a remark\n{ROW}\n{ROW}",
        "0.0 5e-1 .5 0.5 0.5 0.25 0.5 2.0 0.5 0.25 1.000000 0.7 0.7 0",
        ROW.replace("0 0 0", "nan nan 0"),
        ROW.replace("0 0 0", "-1 -1 -1"),
    ],
)
def test_however_a_label_file_is_saved_it_says_the_same(tmp_path, text):
    corpus = read(write_yolo(tmp_path, [text]))
    assert not corpus.faults
    assert corpus.objects[0].points.tolist() == [POINTS]
    assert corpus.keys[0] == read(write_yolo(tmp_path, [ROW])).keys[0]


@pytest.mark.parametrize(
    ("row", "id", "words"),
    [
        (ROW + " 0.1 0.1 2", "pose-keypoint-count", ("17 numbers", "14 are expected", "[4, 3]")),
        ("0 0.5 0.5 0.5 0.5", "pose-keypoint-count", ("5 numbers", "3 keypoints")),
        ("0 40 20 40 20 20 20 2 40 10 1 0 0 0", "pose-coords-out-of-range", ("pixels", "Divide")),
        ("0 .5 .5 .5 .5 20 20 2 40 10 1 0 0 0", "pose-coords-out-of-range", ("keypoints", "pixels")),
        ("0 0.5 0.5 0 0.5 0.25 0.5 2 0.5 0.25 1 0 0 0", "pose-coords-out-of-range", ("none of the image",)),
        ("1" + ROW[1:], "pose-label-invalid", ("class is 1", "0 to 0")),
        ("bird" + ROW[1:], "pose-label-invalid", ("bird",)),
        (ROW.replace(" 2 ", " 3 "), "pose-label-invalid", ("keypoint 0", "visibility 3")),
    ],
)
def test_a_bad_row_is_named_by_file_and_line(tmp_path, row, id, words):
    corpus = read(write_yolo(tmp_path, [ROW, f"{ROW}\n{row}"]))
    [(example, fault)] = corpus.faults.items()
    assert (example, fault.id, fault.where) == (1, id, f"{tmp_path / 'labels' / 'train' / '1.txt'}:2")
    assert all(word in str(fault) for word in words), fault


def test_a_point_outside_costs_only_that_point(tmp_path):
    heard = []
    corpus = read(write_yolo(tmp_path, ["0 .5 .5 1.02 .5 1.03 .5 2 1.001 .25 2 .5 .5 2"]), heard=heard)
    assert not corpus.faults
    assert corpus.objects[0].points.tolist() == [[[0, 0, 0], [80, 10, 2], [40, 20, 2]]]
    assert [(event["severity"], event["where"][-7:]) for event in heard] == [("warning", "0.txt:1")]


def test_a_missing_label_file_is_named_unless_it_means_background(tmp_path):
    described = write_yolo(tmp_path, [ROW, None])
    fault = read(described).faults[1]
    assert fault.id == "labels-not-found"
    assert str(tmp_path / "labels" / "train" / "1.txt") in fault.cause
    assert not read(described, background=True).faults


def test_a_changed_label_or_image_is_noticed(tmp_path):
    before = read(write_yolo(tmp_path, [ROW, ROW, ROW]))
    write_yolo(tmp_path, [ROW.replace("0.25", "0.3")])
    image = tmp_path / "images" / "train" / "1.png"
    image.write_bytes(image.read_bytes()[:-200])
    after = read(tmp_path / "data.yaml")
    assert (after.keys == before.keys).tolist() == [False, True, True]
    assert {row: fault.id for row, fault in after.faults.items()} == {1: "image-unreadable"}


def test_yolov7s_spelling_with_lists_and_no_keypoint_count(tmp_path):
    write_yolo(tmp_path / "пчёлы", [ROW, "1" + ROW[1:]])
    listed = "./images/train/0.png\r\n\r\nD:\\sets\\bees\\images\\train\\1.png\r\n./images/train/9.png\r\n"
    (tmp_path / "пчёлы" / "train.txt").write_text(listed, encoding="utf-8")
    (tmp_path / "data").mkdir()
    text = "train: ./пчёлы/train.txt\nval: [../пчёлы/images/train]\nnc: 2\nnames: ['no', 'yes']\n"
    (tmp_path / "data" / "bees.yaml").write_text(text, encoding="utf-8")
    corpus = read(tmp_path / "data" / "bees.yaml")
    assert (corpus.skeleton.classes, len(corpus.skeleton.keypoints)) == (("no", "yes"), 3)
    assert [(fault.id, fault.where[-11:]) for fault in corpus.faults.values()] == [
        ("image-missing", "train.txt:4")
    ]
    assert len(reader().own_validation(tmp_path / "data" / "bees.yaml")) == 2


def test_ultralytics_spelling_without_visibility(tmp_path):
    write_yolo(tmp_path / "set", ["0 .5 .5 .5 .5 .25 .5 0 0"])
    lines = [
        "path: set",
        "train: images/train",
        "val: images/train",
        "test: images/test",
        "kpt_shape: [2, 2]",
    ]
    lines += ["names: {0: bird}", "flip_idx: [1, 0]", "kpt_oks_sigmas: [0.1, 0.2]", "download: rm -rf ."]
    (tmp_path / "data.yaml").write_text("\n".join(lines), encoding="utf-8")
    corpus = read(tmp_path, "test")
    assert corpus.objects[0].points.tolist() == [[[20, 20, 2], [0, 0, 0]]]
    assert (corpus.skeleton.mirror, corpus.skeleton.sigmas) == ((1, 0), (0.1, 0.2))


@pytest.mark.parametrize(
    "line",
    [
        "flip_idx: [1, 2, 0]",
        "flip_idx: [1, 0]",
        "kpt_shape: 3",
        "kpt_shape: [1000000000, 3]",
        "names: {1: bird}",
        "kpt_names: [a]",
        "skeleton: [[0, 9]]",
        "sigmas: [0, 1, nan]",
        "nc: many",
    ],
)
def test_a_wrong_key_is_named_by_line(tmp_path, line):
    problem = refusal(write_yolo(tmp_path, [ROW], line))
    assert problem.where.endswith("data.yaml:2")
    assert line.partition(":")[0] in problem.cause


def test_boxes_alone_and_missing_splits_are_refused(tmp_path):
    described = write_yolo(tmp_path, ["0 .5 .5 .5 .5"], "")
    assert "5 numbers" in refusal(described).cause
    assert "`val`" in refusal(described, "valid").cause
    assert reader().own_validation(described) is None


def test_seventeen_points_on_a_person_are_cocos(tmp_path):
    row = "0 .5 .5 .5 .5" + " .4 .4 2" * 17
    person = read(write_yolo(tmp_path, [row], "names: [person]")).skeleton
    assert (person.sigmas, person.mirror[:5]) == (COCO_SIGMAS, (0, 2, 1, 4, 3))
    fish = read(write_yolo(tmp_path, [row], "names: [fish]")).skeleton
    assert (fish.sigmas, fish.mirror) == ((), ())


@pytest.mark.parametrize(
    ("names", "mirror"),
    [
        ("nose left_eye right_eye", (0, 2, 1)),
        ("EarL tail EarR", (2, 1, 0)),
        ("LWrist RWrist l-hip r-hip", (1, 0, 3, 2)),
        ("leftear rightear forelegL1 forelegR1", (1, 0, 3, 2)),
        ("head tail", ()),
        ("left_eye right_eye left_wing", ()),
    ],
)
def test_pairs_follow_from_names(names, mirror):
    assert mirror_by_name(names.split()) == mirror


def test_labels_are_in_the_upright_image(tmp_path):
    described = write_yolo(tmp_path, [ROW])
    tags = Image.Exif()
    tags[0x0112] = 6
    write_image(tmp_path / "images" / "train" / "0.png", (40, 80), exif=tags)
    assert read(described).objects[0].points.tolist() == [POINTS]


@given(st.integers(1, 70), st.sampled_from([2, 3]), st.integers(0, 99))
def test_any_number_of_keypoints_is_inferred(count, values, seed):
    rng = np.random.default_rng(seed)
    points = np.dstack([rng.uniform(0.01, 0.99, (4, count, 2)), rng.integers(0, 3, (4, count))])[..., :values]
    rows = [("here", np.array([0, 0.5, 0.5, 0.2, 0.2, *each.ravel()])) for each in points]
    shape = infer_shape([*rows, ("short", rows[0][1][:-1])], None)
    assert (shape.keypoints, shape.values) == (count, values)


@given(
    st.lists(st.sampled_from(["0", "1", ".5", "2", "-1", "nan", "inf", "1e999", "x", ",", "\n"]), max_size=12)
)
def test_any_text_gives_sound_objects_or_a_refusal(tmp_path_factory, cells):
    path = tmp_path_factory.getbasetemp() / "any.txt"
    path.write_text(" ".join(["0", ".5", ".5", *cells, *[".5"] * (5 - len(cells))]), encoding="utf-8")
    try:
        objects, _ = objects_of(read_rows(path, None), Shape(1, 3, ""), 2)
    except SurefitError as error:
        assert error.problems[0].where.startswith(f"{path}:")
    else:
        assert all(((part >= 0) & (part <= 1)).all() for part in (objects.boxes, objects.points[..., :2]))


def test_an_image_that_is_gone_stays_a_row_unless_many_are(tmp_path):
    described = write_yolo(tmp_path, [ROW] * 4)
    before = read(described)
    (tmp_path / "images" / "train" / "1.png").unlink()
    after = read(described)
    assert after.keys.tolist() == before.keys.tolist()
    assert {row: fault.id for row, fault in after.faults.items()} == {1: "image-missing"}
    (tmp_path / "images" / "train" / "2.png").unlink()
    assert (len(read(described)), read(described).faults) == (2, {})


@pytest.mark.parametrize(
    ("train", "valid"), [("train", "dev"), ("training", "validation"), ("training", "val")]
)
def test_a_folder_that_looks_like_validation_data_is_pointed_out(tmp_path, train, valid):
    for split in (train, valid):
        write_image(tmp_path / "images" / split / "0.png").with_suffix(".txt").write_text(ROW, "utf-8")
    for source in [tmp_path / "images" / train, tmp_path][: 1 if valid == "val" else 2]:
        assert reader(heard := []).own_validation(source) is None
        assert heard[-1]["text"].endswith(f"--valid {tmp_path / 'images' / valid}")
