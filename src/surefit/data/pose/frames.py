"""Images that a project holds in a video or inside its own file. They are written to the cache once."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from itertools import islice
from pathlib import Path

from PIL import Image

from surefit.core.cache import cache_key, cached_folder, file_stamp, quick_digest
from surefit.core.problems import Problem, SurefitError
from surefit.core.reporter import Reporter
from surefit.core.textfile import reading
from surefit.data.corpus import row_hash
from surefit.data.pose.projects import Frame
from surefit.media.image import Pixels
from surefit.media.video import VideoReader

_FORMAT = 1


def unpack_frames(
    holder: Path,
    part: str,
    frames: dict[int, Frame],
    read: Callable[[list[int]], Iterable[tuple[int, bytes | Pixels]]],
) -> None:
    """Points each frame at its image. `read` gives, by number, those that `part` of the file `holder` has."""
    numbers = sorted(frames)

    def fill(folder: Path) -> None:
        for number, content in read(numbers):
            if isinstance(content, bytes):
                (folder / _name(holder, number)).write_bytes(content)
            else:
                is_grey = (content[..., :1] == content).all()
                picture = Image.fromarray(content[..., 0] if is_grey else content)
                picture.save(folder / _name(holder, number), compress_level=1)

    with reading(holder):
        key = cache_key(_FORMAT, file_stamp(holder), part, numbers)
    folder = cached_folder("frames", key, fill)
    for number, frame in frames.items():
        frame.image = folder / _name(holder, number)
        if not frame.image.exists():
            cause, fix = f"{holder.name} has no frame {number}", "Use the video that was labelled."
            frame.fault = Problem("image-missing", frame.where, cause, fix)


def cut_from_video(video: Path, frames: dict[int, Frame], reporter: Reporter) -> None:
    """Frames are counted from the start, since seeking can land on a neighbour."""

    def read(numbers: list[int]) -> Iterable[tuple[int, Pixels]]:
        def is_wanted(number: int) -> bool:
            reporter.advance()
            return number in frames

        reporter.phase(f"reading the labelled frames of {video.name}", numbers[-1] + 1)
        with ExitStack() as stack:
            found = islice(VideoReader(video, stack).frames(is_wanted), len(numbers))
            yield from zip(numbers, (pixels for _, pixels in found), strict=False)

    try:
        unpack_frames(video, "", frames, read)
    except SurefitError as error:
        if error.problems[0].id != "video-unreadable":
            raise
        mark_missing(list(frames.values()), error.problems[0])
        return
    digest = quick_digest(video)
    for number, frame in frames.items():
        frame.content = frame_content(digest, number)


def frame_content(video_digest: bytes, number: int) -> int:
    return row_hash(video_digest, str(number))


def mark_missing(frames: Sequence[Frame], problem: Problem) -> None:
    for frame in frames:
        frame.fault = problem.at(frame.where)


def _name(holder: Path, number: int) -> str:
    return f"{holder.stem[:60]}-{number:06d}.png"
