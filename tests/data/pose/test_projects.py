"""The projects of labelling tools, as their users have them."""

import base64
import json
import shutil
from contextlib import ExitStack
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from surefit import SurefitError
from surefit.data.pose.objects import ABSENT
from surefit.data.splits import hold_out
from surefit.media.image import read_image
from surefit.media.video import VideoWriter
from tests.data.pose.sets import read, write_image, write_yolo

HEADER = "scorer,,,me,me,me,me\nbodyparts,,,earL,earL,earR,earR\ncoords,,,x,y,x,y\n"


def notes(heard):
    return " ".join(event["text"] for event in heard if event["event"] == "note")


def write_deeplabcut(folder, rows_by_video):
    for video, rows in rows_by_video.items():
        lines = [f"labeled-data,{video},img{n}.png,{row}\n" for n, row in enumerate(rows)]
        for number in range(len(rows)):
            write_image(folder / "labeled-data" / video / f"img{number}.png", (80 + len(video), 40))
        (folder / "labeled-data" / video / "CollectedData_me.csv").write_text(
            HEADER + "".join(lines), "utf-8"
        )
    config = "scorer: me\nproject_path: D:\\gone\nbodyparts: [earL, earR]\nskeleton:\n- [earL, earR]\n"
    (folder / "config.yaml").write_text(config, "utf-8")
    return folder


@pytest.mark.parametrize("part", ["", "config.yaml", "labeled-data/a", "labeled-data/a/CollectedData_me.csv"])
def test_deeplabcut_is_read_from_any_of_its_parts(tmp_path, part):
    heard = []
    corpus = read(write_deeplabcut(tmp_path, {"a": ["10,20,30.5,20", ",,,", "5,6,,"]}) / part, heard=heard)
    assert [each.points.tolist() for each in corpus.objects] == [
        [[[10, 20, 2], [30.5, 20, 2]]],
        [[[5, 6, 2], [0, 0, 0]]],
    ]
    assert (corpus.skeleton.links, corpus.skeleton.mirror, corpus.faults) == (((0, 1),), (1, 0), {})
    assert "1 frame without labels" in notes(heard)
    assert all((np.diff(each.boxes.reshape(2, 2), axis=0) > 4).all() for each in corpus.objects)


@given(
    st.lists(st.tuples(st.integers(0, 80), st.integers(0, 40)) | st.none(), min_size=2, max_size=2),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from([",", ";", "\t"]),
    st.sampled_from(["\n", "\r\n"]),
)
def test_a_table_is_the_same_however_it_was_saved(tmp_path_factory, points, encoding, separator, end):
    folder = tmp_path_factory.mktemp("table")
    write_image(folder / "labeled-data" / "v" / "é.png")
    cells = [f"{value}.0" if point else "" for point in points for value in point or (0, 0)]
    text = HEADER.replace(",,,", ",") + f"C:\\old\\labeled-data\\v\\é.png,{','.join(cells)}\n"
    text = text.replace(",", separator).replace(".0", ",0" if separator == ";" else ".0").replace("\n", end)
    (folder / "labels.csv").write_bytes(text.encode(encoding))
    if not any(points):
        with pytest.raises(SurefitError, match="labels-not-found"):
            read(folder)
    else:
        assert read(folder).objects[0].points[0].tolist() == [
            [*each, 2] if each else [0, 0, 0] for each in points
        ]


@pytest.mark.parametrize(
    "title", ["Mouse 3, day 1\n", "Labels,,,,,,\n,,,,,,\n", "sep=,\nLabels\n", "Scorer,me\nDay,1\nRig,2\n"]
)
@pytest.mark.parametrize("part", ["", "labeled-data/a/CollectedData_me.csv"])
def test_title_rows_above_a_deeplabcut_table_are_skipped(tmp_path, title, part):
    table = write_deeplabcut(tmp_path, {"a": ["10,20,30,20"]}) / "labeled-data/a/CollectedData_me.csv"
    table.write_text(title + table.read_text("utf-8"), "utf-8")
    corpus = read(tmp_path / part)
    assert [each.points.tolist() for each in corpus.objects] == [[[[10, 20, 2], [30, 20, 2]]]]
    assert corpus.where(0) == f"{table}:{len(title.splitlines()) + 4}"


@pytest.mark.parametrize("titles", [("notes", "", ""), ("me", "notes", "notes")])
def test_a_column_of_remarks_is_left_out_and_named(tmp_path, titles):
    table = write_deeplabcut(tmp_path, {"a": ["10,20,30,20,blurred"]}) / "labeled-data/a/CollectedData_me.csv"
    header = "".join(f"{row},{title}\n" for row, title in zip(HEADER.split(), titles, strict=True))
    table.write_text(table.read_text("utf-8").replace(HEADER, header), "utf-8")
    corpus = read(tmp_path, heard=(heard := []))
    assert [each.points.tolist() for each in corpus.objects] == [[[[10, 20, 2], [30, 20, 2]]]]
    assert not corpus.faults and "column 8." in notes(heard)


@pytest.mark.parametrize(
    ("right", "wrong", "cause"),
    [
        ("earR,earR", "earR,ear R", "column 6 is 'earR', which has only one of x and y"),
        ("x,y\n", "x,why\n", "column 6 is 'earR', which has only one of x and y"),
        ("earL,earL", ",", "column 4 has no body part"),
        ("x,y,x,y", "a,b,a,b", "no column is an x or a y"),
        ("coords", "axes", "begins with `coords`"),
    ],
)
def test_the_fault_in_a_deeplabcut_header_is_named(tmp_path, right, wrong, cause):
    table = write_deeplabcut(tmp_path, {"a": ["10,20,30,20"]}) / "labeled-data/a/CollectedData_me.csv"
    table.write_text(table.read_text("utf-8").replace(right, wrong), "utf-8")
    with pytest.raises(SurefitError, match=cause):
        read(tmp_path)


def test_bad_cells_are_named_and_pickles_are_not_opened(tmp_path):
    corpus = read(write_deeplabcut(tmp_path, {"a": ["1,2,3,4", "1,,3,4", "1,two,3,4", "1,2,3,4,5"]}))
    assert [fault.where[-2:] for fault in corpus.faults.values()] == [":5", ":6", ":7"]
    (tmp_path / "labeled-data/a/CollectedData_me.csv").rename(tmp_path / "labeled-data/a/CollectedData_me.h5")
    with pytest.raises(SurefitError, match="pickles"):
        read(tmp_path)


def test_a_mix_with_a_project_never_takes_an_unlabelled_point_for_absent(tmp_path):
    project = write_deeplabcut(tmp_path / "project", {"a": ["10,20,,"]})
    yolo = write_yolo(tmp_path / "yolo", ["0 0.5 0.5 0.5 0.5 0.4 0.5 2 0.6 0.5 2"], "kpt_shape: [2, 3]")
    for first, second, expected in [(yolo, project, False), (project, yolo, False), (yolo, yolo, True)]:
        assert read(first).joined([read(second)]).unlabelled_is_absent is expected


def test_neighbouring_frames_stay_together_and_a_long_video_is_not_lost(tmp_path):
    rows = [f"{n},2,3,4" for n in range(30)]
    corpus = read(write_deeplabcut(tmp_path / "long", {"a": rows, "bb": rows[:20], "ccc": rows[:20]}))
    assert hold_out(corpus)[1].ids.tolist() == list(range(23, 30))
    corpus = read(write_deeplabcut(tmp_path / "short", {"v" * n: rows[:5] for n in range(1, 11)}))
    assert len({corpus.videos[id] for id in hold_out(corpus)[1].ids}) == 1 and len(hold_out(corpus)[1]) == 5
    valid = hold_out(corpus, (notes := []).append)[1]
    assert f"1 whole video ({corpus.images[valid.ids[0]].parent.name})" in notes[0]


@pytest.mark.parametrize("embed", [False, True])
def test_sleap_gives_the_users_labels_on_the_right_frames(tmp_path, embed):
    sio = pytest.importorskip("sleap_io")
    with ExitStack() as stack:
        writer = VideoWriter(tmp_path / "clip.mp4", Fraction(5), stack)
        for number in range(6):
            writer.add(np.full((48, 64, 3), (40 * number, 0, 90), np.uint8))
    skeleton = sio.Skeleton(["z", "one", "other"], edges=[("z", "one")], symmetries=[("one", "other")])
    video, points = sio.load_video(str(tmp_path / "clip.mp4")), np.array([[5, 6], [20, 30], [np.nan, np.nan]])
    by_hand = sio.Instance.from_numpy(points, skeleton)
    guessed = sio.PredictedInstance.from_numpy(points + 15, skeleton, score=0.5)
    frames = [
        sio.LabeledFrame(video, n, each)
        for n, each in (
            (4, [by_hand, guessed]),
            (1, [sio.Instance.from_numpy(points, skeleton)]),
            (2, [guessed]),
        )
    ]
    labels = sio.Labels(frames)
    if not embed:
        labels.replace_filenames(["D:/gone/clip.mp4"], open_videos=False)
    sio.save_slp(labels, str(tmp_path / "labels.slp"), embed="user" if embed else False, verbose=False)
    if embed:
        (tmp_path / "clip.mp4").unlink()
    corpus = read(tmp_path)
    assert corpus.skeleton.keypoints == ("z", "one", "other")
    assert (corpus.skeleton.links, corpus.skeleton.mirror) == (((0, 1),), (0, 2, 1))
    assert [each.crowds.tolist() for each in corpus.objects] == [[False], [False, True]]
    assert corpus.objects[0].points[0].tolist() == [[5, 6, 2], [20, 30, 2], [0, 0, 0]]
    colours = [read_image(path)[0][0, 0].tolist() for path in corpus.images]
    assert colours == [pytest.approx([40, 0, 90], abs=6), pytest.approx([160, 0, 90], abs=6)]
    if not embed:
        (tmp_path / "clip.mp4").unlink()
        assert "clip.mp4, is neither there" in read(tmp_path).faults[0].cause


def test_an_hdf5_file_cannot_point_at_another(tmp_path):
    h5py = pytest.importorskip("h5py")
    with h5py.File(tmp_path / "other.h5", "w") as file:
        file.create_group("metadata")
    with h5py.File(tmp_path / "a.slp", "w") as file:
        file["metadata"] = h5py.ExternalLink(str(tmp_path / "other.h5"), "metadata")
    with pytest.raises(SurefitError, match="it has no metadata"):
        read(tmp_path / "a.slp")


def test_cvat_tells_absent_from_hidden_and_takes_keyframes(tmp_path):
    def skeleton(frame, key):
        points = (
            f'<points label="a" points="10,10" occluded="1" keyframe="{key}"/><points label="b" '
            'points="5,5" outside="1"/>'
        )
        return f'<skeleton frame="{frame}" keyframe="{key}">{points}</skeleton>'

    write_image(tmp_path / "images" / "frame_000003.PNG", format="PNG")
    track = f'<track label="rat">{skeleton(3, 1)}{skeleton(4, 0)}</track>'
    (tmp_path / "annotations.xml").write_text(f"<annotations>{track}</annotations>", "utf-8")
    corpus = read(tmp_path)
    assert [each.points.tolist() for each in corpus.objects] == [[[[10, 10, 1], [0, 0, ABSENT]]]]
    assert (corpus.skeleton.classes, corpus.faults) == (("rat",), {})
    entity = '<!DOCTYPE a [<!ENTITY e SYSTEM "annotations.xml">]><annotations>&e;</annotations>'
    (tmp_path / "bad.xml").write_text(entity, "utf-8")
    with pytest.raises(SurefitError, match="entities"):
        read(tmp_path / "bad.xml")


def test_labelme_points_go_to_their_boxes_or_are_refused(tmp_path):
    def point(name, x):
        return {"label": name, "points": [[x, 20]], "shape_type": "point", "group_id": None}

    picture = base64.b64encode(write_image(tmp_path / "gone" / "a.png").read_bytes()).decode()
    shutil.rmtree(tmp_path / "gone")
    boxes = [{"label": "rat", "points": [[x + 30, 35], [x, 5]], "shape_type": "rectangle"} for x in (0, 45)]
    points = [point("tail", 70), point("nose", 5), point("tail", 25), point("nose", 50)]
    for name, shapes in (("test1", boxes + points), ("test2", points)):
        content = {"shapes": shapes, "imagePath": "..\\gone\\a.png", "imageData": picture}
        (tmp_path / f"{name}.json").write_text(json.dumps(content), "utf-8")
    heard = []
    corpus = read(tmp_path, "test", heard=heard)
    assert corpus.objects[0].points[..., 0].tolist() == [[5, 25], [50, 70]]
    assert list(corpus.faults) == [1] and "nothing says whose" in corpus.faults[1].cause
    assert "4 points without a group" in notes(heard)


def test_label_studio_equals_the_table_that_it_was_made_from(real_data, tmp_path):
    for name in ("label_studio", "dlc_pups"):
        shutil.copytree(real_data / "annotations" / name, tmp_path / name)
    write_image(tmp_path / "dlc_pups/labeled-data/PrL-3_09072020/img12600.png", (1280, 720))
    write_image(tmp_path / "label_studio/img12600.png", (1280, 720))

    def animals(corpus):
        [row] = corpus.usable()
        objects, skeleton = corpus.objects[row], corpus.skeleton
        return sorted(
            (
                skeleton.classes[kind] == "single",
                sorted(
                    (name, round(x, 3), round(y, 3))
                    for name, (x, y, v) in zip(skeleton.keypoints, points, strict=True)
                    if v > 0
                ),
            )
            for kind, points in zip(objects.classes, objects.points, strict=True)
        )

    ours, theirs = (animals(read(tmp_path / name)) for name in ("label_studio", "dlc_pups"))
    assert ours == theirs and [is_single for is_single, _ in ours] == [False, False, True]


@pytest.mark.parametrize(
    ("name", "frames", "keypoints", "objects"),
    [
        ("mirror_mouse", 72, 17, 72),
        ("annotations/dlc_multi", 3, 5, 6),
        *(
            (f"annotations/dlc_variants/{kind}_{age}.csv", 3, 3, count)
            for kind, count in (("single", 3), ("multi", 5))
            for age in ("old", "new")
        ),
        ("annotations/cvat_images", 2, 4, 2),
        ("sleap_tracks/two_flies", 128, 13, 256),
    ],
)
def test_real_projects(real_data, name, frames, keypoints, objects):
    corpus = read(real_data / name)
    assert (len(corpus.usable()), len(corpus.skeleton.keypoints)) == (frames, keypoints)
    assert sum(map(len, corpus.objects)) == objects
    assert bool(corpus.skeleton.mirror) == ("flies" in name)
