import copy

import pytest
from hypothesis import given
from hypothesis import strategies as st

from surefit.core.problems import SurefitError
from tests.data.pose.sets import POINTS, coco_content, read, reader, write_coco


def test_points_crowds_and_the_skeleton(tmp_path):
    corpus = read(write_coco(tmp_path, coco_content({"area": 500}, {"iscrowd": 1, "keypoints": [0] * 9})))
    objects, skeleton = corpus.objects[0], corpus.skeleton
    assert objects.points[0].tolist() == POINTS
    assert (objects.boxes[0].tolist(), objects.areas[0]) == ([20, 10, 60, 30], 500)
    assert objects.crowds.tolist() == [False, True]
    assert (skeleton.mirror, skeleton.links, skeleton.category_ids) == ((0, 2, 1), ((0, 1),), (3,))


def test_ids_with_a_point_and_nan_for_an_absent_keypoint(tmp_path):
    change = {"image_id": 7.0, "category_id": "3", "keypoints": [20, 20, 2, 40, 10, 1, float("nan"), None, 2]}
    assert read(write_coco(tmp_path, coco_content(change))).objects[0].points.tolist() == [POINTS]


def test_categories_with_different_keypoints_share_them_by_name(tmp_path):
    content = coco_content({}, {"category_id": 4, "keypoints": [5, 5, 2, 6, 6, 2]})
    content["categories"] += [
        {"id": 4, "name": "fish", "keypoints": ["fin", "beak"]},
        {"id": 0, "name": "all"},
    ]
    corpus = read(write_coco(tmp_path, content))
    assert corpus.skeleton.classes == ("bird", "fish")
    assert corpus.objects[0].points[1].tolist() == [[6, 6, 2], [0, 0, 0], [0, 0, 0], [5, 5, 2]]


@pytest.mark.parametrize(
    ("name", "images"),
    [
        ("annotations/person_keypoints_{}2017.json", "{}2017"),
        ("annotations/{}.json", "images/{}"),
        ("{}/_annotations.coco.json", "{}"),
    ],
)
def test_each_split_finds_its_own_images_and_its_validation(tmp_path, name, images):
    for split in ("train", "val"):
        write_coco(tmp_path, coco_content({}), name.format(split), images.format(split))
    for source in (tmp_path, tmp_path / name.format("train")):
        assert read(source).images == [tmp_path / images.format("train") / "a.png"]
        assert reader().own_validation(source).images == [tmp_path / images.format("val") / "a.png"]


@pytest.mark.parametrize("split", ["validation", "dev"])
@pytest.mark.parametrize(
    ("name", "images"), [("{}/_annotations.coco.json", "{}"), ("{}.coco.json", "images/{}")]
)
def test_a_split_by_another_name_is_scored_and_pointed_out_but_changes_no_run(tmp_path, split, name, images):
    for each in ("train", split):
        write_coco(tmp_path, coco_content({}), name.format(each), images.format(each))
    theirs = [tmp_path / images.format(split) / "a.png"]
    assert read(tmp_path, "test").images == theirs
    assert reader(heard := []).own_validation(tmp_path / name.format("train")) is None
    assert heard[-1]["text"].endswith(f"--valid {tmp_path / name.format(split)}")
    assert read(tmp_path / name.format(split), "valid").images == theirs


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"keypoints": [1, 2, 2]}, "3 numbers"),
        ({"keypoints": [0.2, 0.3, 2, 0.4, 0.5, 2, 0, 0, 0]}, "shares of the image"),
        ({"bbox": [1, 2, "wide", 4]}, "bbox"),
        ({"category_id": 9}, "no category 9"),
    ],
)
def test_a_bad_annotation_is_named(tmp_path, change, words):
    [fault] = read(write_coco(tmp_path, coco_content({}, change))).faults.values()
    assert "annotation 2 of image 7" in fault.where
    assert words in fault.cause


def test_an_image_of_another_size_is_not_used(tmp_path):
    content = coco_content({})
    content["images"][0] |= {"width": 40, "height": 80}
    assert "EXIF" in read(write_coco(tmp_path, content)).faults[0].fix


@pytest.mark.parametrize("text", ['{"images": [', "[]", "[" * 100_000, ""])
def test_what_is_not_coco_is_refused(tmp_path, text):
    (tmp_path / "a.json").write_text(text, encoding="utf-8")
    with pytest.raises(SurefitError, match="pose-data-invalid"):
        read(tmp_path / "a.json")


CONTENT = coco_content({"area": 5, "iscrowd": 0})
FIELDS = [(key, field) for key, records in CONTENT.items() for field in records[0]]


@given(st.sampled_from(FIELDS), st.sampled_from([None, "", "x", -1, 1e400, [], [[]], {}, [None] * 9, True]))
def test_any_value_gives_a_corpus_or_a_refusal(tmp_path_factory, place, value):
    content = copy.deepcopy(CONTENT)
    content[place[0]][0][place[1]] = value
    try:
        corpus = read(write_coco(tmp_path_factory.getbasetemp() / "any", content))
    except SurefitError as error:
        assert error.problems[0].fix
    else:
        assert corpus.objects[0].points.shape[1] == len(corpus.skeleton.keypoints)


def test_cocos_own_files(real_data):
    corpus = read(real_data / "coco_people")
    assert (len(corpus), corpus.faults) == (17, {})
    assert sum(map(len, corpus.objects)) == 100
    assert sum(objects.crowds.sum() for objects in corpus.objects) == 4
    assert sum(objects.points[..., 2].any(axis=1).sum() for objects in corpus.objects) == 42
