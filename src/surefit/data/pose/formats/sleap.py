"""SLEAP's .slp, with its frames in videos, in image files or embedded."""

import io
import json
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from surefit.core.extras import require_extra
from surefit.core.problems import Problem, first_line, refuse
from surefit.core.textfile import file_size
from surefit.data.pose.files import Nearby, only_one
from surefit.data.pose.frames import cut_from_video, mark_missing, unpack_frames
from surefit.data.pose.listing import Listing, Query
from surefit.data.pose.projects import ANIMAL, Animal, Frame, coordinate, in_use, project_listing
from surefit.data.pose.skeleton import Skeleton
from surefit.data.pose.tracks import Tracks
from surefit.media.image import Pixels, decode_image

_LARGEST_TABLE = 2_000_000_000
_MOST_LABELLED_POINTS = 20_000_000
_SYMMETRY = 2
_ROWS_AT_ONCE = 50_000
_POINT = [("x", "f8"), ("y", "f8"), ("visible", "?"), ("complete", "?")]
_TABLES = {
    "frames": [
        ("frame_id", "u8"),
        ("video", "u4"),
        *((name, "u8") for name in ("frame_idx", "instance_id_start", "instance_id_end")),
    ],
    "instances": [
        *(
            ("instance_id", "i8"),
            ("instance_type", "u1"),
            ("frame_id", "u8"),
            ("skeleton", "u4"),
            ("track", "i4"),
        ),
        *(("from_predicted", "i8"), ("score", "f4"), ("point_id_start", "u8"), ("point_id_end", "u8")),
        ("tracking_score", "f4"),
    ],
    "points": _POINT,
    "pred_points": [*_POINT, ("score", "f8")],
}
_MALFORMED = (OSError, LookupError, TypeError, ValueError, AttributeError, RecursionError, OverflowError)


def read(source: Path, query: Query) -> Listing | None:
    if source.is_dir():
        files = sorted(source.glob("[!.]*.slp"))
        path = only_one(source, [file for file in files if "predict" not in file.name] or files)
    else:
        path = source if source.suffix.lower() == ".slp" else None
    if not path:
        return None
    require_extra("sleap", path, "reading a SLEAP project")
    import h5py

    file_size(path)
    query.reporter.phase(f"reading {path}")
    try:
        with h5py.File(path, "r", locking=False) as file:
            return _Project(path, file, query).listing()
    except _MALFORMED as error:
        cause = f"this is not a SLEAP file, or it is damaged: {first_line(error)}"
        raise refuse("pose-data-invalid", path, cause, "Save it again in SLEAP, or copy it again.") from error


class _Project:
    def __init__(self, path: Path, file: Any, query: Query) -> None:
        self._path, self._file, self._query, self._nearby = path, file, query, Nearby(path.parent)
        described = json.loads(self._member("metadata").attrs["json"])
        self._names = [str(node["name"]) for node in described["nodes"]]
        self._graphs = [each.get("nx_graph", each) for each in described["skeletons"]]

    def listing(self) -> Listing:
        orders = [[self._names[node["id"]] for node in graph["nodes"]] for graph in self._graphs]
        by_video, videos = self._frames(orders), [json.loads(row) for row in self._table("videos_json")]
        every = [frame for video in sorted(by_video) for _, frame in sorted(by_video[video].items())]
        used = in_use(every, self._query)
        wanted = set(map(id, used))
        for video, frames in by_video.items():
            if frames := {number: frame for number, frame in frames.items() if id(frame) in wanted}:
                self._find_images(videos[video]["backend"], frames)
        names = [name for order in orders for name in order]
        return project_listing(self._path, used, self._query, names, *self._pairs())

    def _member(self, name: str) -> Any:
        """HDF5 can point into other files, which a project never needs."""
        import h5py

        member = self._file
        for part in name.strip("/").split("/"):
            if not isinstance(member.get(part, getlink=True), h5py.HardLink):
                raise ValueError(f"it has no {name}")
            member = member[part]
        if isinstance(member, h5py.Dataset) and (member.external or member.is_virtual):
            raise ValueError(f"its {name} is in another file")
        return member

    def _table(self, name: str) -> Any:
        if (member := self._member(name)).nbytes > _LARGEST_TABLE:
            cause = f"its table of {name} is over {_LARGEST_TABLE // 10**9} GB"
            raise refuse("file-too-large", self._path, cause, "Delete the predictions from a copy of it.")
        rows = member[:]
        # SLEAP's web version writes a matrix, and names its columns beside it.
        if "field_names" in member.attrs and not rows.dtype.names:
            names = json.loads(member.attrs["field_names"])
            return np.rec.fromarrays(rows.reshape(-1, len(names)).T, names=names)
        return rows

    def _frames(self, orders: list[list[str]]) -> dict[int, dict[int, Frame]]:
        """A prediction that nobody corrected is no label, but the animal under it is no background either."""
        instances, points = self._table("instances"), (self._table("points"), self._table("pred_points"))
        empty = self._table("negative_frames").tolist() if "negative_frames" in self._file else []
        by_video: dict[int, dict[int, Frame]] = defaultdict(dict)
        room = _MOST_LABELLED_POINTS

        def frame_at(video: int, number: int) -> Frame:
            where = f"{self._path} (video {video + 1}, frame {number})"
            return by_video[video].setdefault(number, Frame(Path(), where, [], f"{self._path} {video}"))

        for row in self._table("frames"):
            self._query.reporter.advance(0)
            frame = frame_at(int(row["video"]), int(row["frame_idx"]))
            own = instances[int(row["instance_id_start"]) : int(row["instance_id_end"])]
            if not len(by_hand := own[own["instance_type"] == 0]):
                continue
            is_replaced = np.isin(own["instance_id"], by_hand["from_predicted"])
            is_replaced |= (own["track"] >= 0) & np.isin(own["track"], by_hand["track"])
            for instance in (*by_hand, *own[(own["instance_type"] != 0) & ~is_replaced]):
                kind, skeleton = int(instance["instance_type"]), int(instance["skeleton"])
                if (room := room - len(orders[skeleton])) < 0:
                    raise ValueError(f"it has over {_MOST_LABELLED_POINTS:,} labelled points")
                rows = points[kind][int(instance["point_id_start"]) : int(instance["point_id_end"])]
                name = str(self._graphs[skeleton]["graph"]["name"]) if orders[1:] else ANIMAL
                placed = {part: _point(each) for part, each in zip(orders[skeleton], rows, strict=True)}
                frame.animals.append(Animal(name, placed, is_crowd=bool(kind)))
        for video, number in empty:
            frame_at(int(video), int(number)).is_background = True
        return by_video

    def _pairs(self) -> tuple[list[list[str]], list[list[str]]]:
        """The edges and the symmetries. Each kind is spelt out once, and then called by its turn."""
        edges, symmetries, kinds = list[list[str]](), list[list[str]](), list[int]()
        for link in (link for graph in self._graphs for link in graph["links"]):
            if spelt := link["type"].get("py/reduce"):
                kinds.append(kind := spelt[1]["py/tuple"][0])
            else:
                kind = dict(enumerate(kinds, 1)).get(link["type"]["py/id"], link["type"]["py/id"])
            pair = [self._names[link["source"]], self._names[link["target"]]]
            (symmetries if kind == _SYMMETRY else edges).append(pair)
        return edges, symmetries

    def _find_images(self, backend: dict[str, Any], frames: dict[int, Frame]) -> None:
        written = backend.get("filenames") or backend["filename"]
        if isinstance(written, list):
            for number, frame in frames.items():
                frame.image = self._nearby.find(written[number]) or Path(written[number])
        elif backend.get("dataset") and backend["dataset"] in self._file:
            unpack_frames(self._path, backend["dataset"], frames, partial(self._embedded, backend["dataset"]))
        elif video := self._nearby.find(written):
            cut_from_video(video, frames, self._query.reporter)
        else:
            cause = f"its video, {written}, is neither there nor in {self._path.parent}"
            fix = "Put the video beside the project, or export a package with the labelled frames in it."
            mark_missing(list(frames.values()), Problem("image-missing", "", cause, fix))

    def _embedded(self, name: str, numbers: list[int]) -> Iterator[tuple[int, bytes | Pixels]]:
        images, listed = self._member(name), f"{name.rpartition('/')[0]}/frame_numbers"
        if images.nbytes / max(len(images), 1) > _LARGEST_TABLE / 10:
            raise ValueError("its frames are too large")
        held = (
            self._table(listed).tolist() if listed in self._file else range(min(len(images), numbers[-1] + 1))
        )
        places = {number: place for place, number in enumerate(held)}
        self._query.reporter.phase(f"reading the frames in {self._path.name}", len(numbers))
        for number in filter(places.__contains__, numbers):
            self._query.reporter.advance()
            if (image := images[places[number]]).ndim > 1:
                yield number, image.astype(np.uint8)
            elif images.attrs.get("channel_order", "BGR") in ("RGB", b"RGB"):
                yield number, image.tobytes()
            else:  # OpenCV encoded it, and took red for blue.
                yield number, decode_image(io.BytesIO(image.tobytes()), self._path, None)[0][..., ::-1]


def _point(row: Any) -> tuple[float, float, int]:
    is_placed = row["visible"] and np.isfinite(row["x"] + row["y"])
    return (coordinate(row["x"]), coordinate(row["y"]), 2) if is_placed else (0, 0, 0)


def write(path: Path, tracks: Tracks) -> None:
    """As predictions, in version 1.2 of the format, which every later SLEAP reads."""
    import h5py

    skeleton, sources = tracks.skeleton, [tracks.video] if tracks.video else tracks.images
    names = [str(source.absolute()) for source in sources]
    numbers = {who: number for number, who in enumerate(sorted(tracks.lengths))}
    backend: dict[str, Any] = {
        "filename": names[0],
        "grayscale": False,
        "bgr": True,
        "dataset": "",
        "input_format": "",
    }
    if tracks.images:
        backend = {"filename": names[0], "filenames": names, "height_": 0, "width_": 0, "channels_": 3}
    with h5py.File(path, "w", locking=False) as file:
        file.create_group("metadata").attrs.update(
            format_id=1.2, json=np.bytes_(json.dumps(_described(skeleton)))
        )
        file["videos_json"] = [np.bytes_(json.dumps({"backend": backend}))]
        file["tracks_json"] = [np.bytes_(json.dumps([0, tracks.name_of(*who)])) for who in numbers]
        file["suggestions_json"] = np.zeros(0)
        tables = {
            name: file.create_dataset(name, (0,), kind, maxshape=(None,)) for name, kind in _TABLES.items()
        }
        rows: dict[str, list[Any]] = {name: [] for name in _TABLES}
        count, parts = 0, len(skeleton.keypoints)
        for row, (number, instances) in enumerate(tracks):
            rows["frames"].append((row, 0, number, count, count + len(instances)))
            for who, each in instances.items():
                track = numbers[who] if "track" in each else -1
                rows["instances"].append(
                    (count, 1, row, 0, track, -1, each["score"], count * parts, (count + 1) * parts, 0)
                )
                own = skeleton.parts_of(each["class"])
                rows["pred_points"] += [
                    (x, y, n in own, False, score) for n, (x, y, score) in enumerate(each["keypoints"])
                ]
                count += 1
            if len(rows["pred_points"]) + len(rows["frames"]) > _ROWS_AT_ONCE or row + 1 == tracks.count:
                for name, table in tables.items():
                    table.resize(len(table) + len(rows[name]), axis=0)
                    table[len(table) - len(rows[name]) :] = np.array(rows[name], table.dtype)
                    rows[name].clear()


def _described(skeleton: Skeleton) -> dict[str, Any]:
    twins = [(place, twin) for place, twin in enumerate(skeleton.mirror) if place < twin]
    links, spelt = list[dict[str, Any]](), list[int]()
    for kind, (source, target) in [
        *((1, pair) for pair in skeleton.links),
        *((_SYMMETRY, pair) for pair in twins),
    ]:
        named: dict[str, Any] = {"py/reduce": [{"py/type": "sleap.skeleton.EdgeType"}, {"py/tuple": [kind]}]}
        if kind in spelt:
            named = {"py/id": spelt.index(kind) + 1}
        else:
            spelt.append(kind)
        links.append(
            {"edge_insert_idx": len(links), "key": 0, "source": source, "target": target, "type": named}
        )
    graph = {
        "directed": True,
        "multigraph": True,
        "graph": {"name": skeleton.classes[0], "num_edges_inserted": len(links)},
        "links": links,
        "nodes": [{"id": number} for number in range(len(skeleton.keypoints))],
    }
    nodes = [{"name": name, "weight": 1.0} for name in skeleton.keypoints]
    empty: dict[str, Any] = {"videos": [], "tracks": [], "suggestions": [], "negative_anchors": {}}
    return {
        "version": "2.0.0",
        "skeletons": [graph],
        "nodes": nodes,
        "provenance": {"predictor": "surefit"},
        **empty,
    }
