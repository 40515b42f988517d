"""What an evaluation left to read, hear and see."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from surefit.core.reporter import Event
from surefit.core.run_folder import RunFolder
from surefit.reporting.page.differences import Marked, compare
from surefit.reporting.page.embedding import Embedded, Embedder
from surefit.reporting.page.history import History

_MOST_EXAMPLES = 20
_MOST_FILES = 36
_SENTENCES, _RECORDING = "sentences.txt", "recording-"


@dataclass(frozen=True)
class Example:
    where: str
    rows: list[tuple[str, Marked]]
    sound: Embedded | None

    @property
    def place(self) -> str:
        return re.split(r"[/\\]", self.where)[-1]


@dataclass
class Figure:
    """A picture, or a spoken sentence with its pictures."""

    caption: str
    sound: Embedded | None = None
    pictures: list[tuple[str, Embedded]] = field(default_factory=list)
    others: list[tuple[str, Embedded]] = field(default_factory=list)
    """The same sentence from the speaker, and from the model earlier on."""


def examples_of(rows: Any, embedder: Embedder, before: Any = None) -> list[Example]:
    """`before` holds what the model made of the same examples before training."""
    earlier = {(str(row.get("where")), row["truth"]): row["output"] for row in _well_formed(before)}
    examples = []
    for row in _well_formed(rows):
        where = str(row.get("where", ""))
        truth, output = compare(row["truth"], row["output"])
        marked = [("truth", truth), ("output", output)]
        if (where, row["truth"]) in earlier:
            marked.append(("before", compare(row["truth"], earlier[where, row["truth"]])[1]))
        sound = None
        if isinstance(clip := row.get("audio"), dict):
            sound = embedder.sound(Path(str(clip.get("path"))), clip.get("offset") or 0, clip.get("seconds"))
        examples.append(Example(where, marked, sound))
    return examples


def sample_files(run: RunFolder, shown: Event, before: Event) -> tuple[list[Path], list[Path]]:
    """What is made only at the start, such as a picture of the labels, goes with the later files."""
    now, then = (_files(run, evaluation.get("files")) for evaluation in (shown, before))
    names = {path.name for path in now}
    once = [path for path in then if path.name not in names] if now else []
    return now + once, [path for path in then if path not in once]


def earlier_files(run: RunFolder, history: History, step: int) -> dict[str, list[Path]]:
    """From before training, and from about a third and two thirds of the way to `step`."""
    during = [each for each in history.sampled if each[0] < step]
    picked = dict(min(during, key=lambda each: abs(each[0] - step * part / 3)) for part in (1, 2) if during)
    found = {"Before training": history.before.get("files")} | {
        f"At step {at:,}": names for at, names in picked.items()
    }
    return {moment: _files(run, names) for moment, names in found.items()} if step else {}


def figures_of(
    paths: list[Path], embedder: Embedder, earlier: Mapping[str, list[Path]] | None = None
) -> list[Figure]:
    """Sounds first. A sound is shown with its line of sentences.txt, and the spectrogram of its number."""
    sentences = _sentences(paths)
    spoken, others = {}, []
    for path in paths:
        if path.suffix == ".wav" and not path.stem.startswith(_RECORDING):
            line = re.fullmatch(r"sentence-([1-9]\d{0,3})", path.stem)
            caption = sentences[int(line[1]) - 1] if line and int(line[1]) <= len(sentences) else path.name
            spoken[path.stem] = Figure(caption, embedder.sound(path))
    alike = {moment: files for moment, files in (earlier or {}).items() if _sentences(files) == sentences}
    for stem, figure in spoken.items():
        if stem.startswith("sentence-"):
            recording = f"{stem.replace('sentence-', _RECORDING)}.wav"
            takes = [("The recording", each) for each in paths if each.name == recording]
            for moment, files in alike.items():
                takes += [(moment, each) for each in files if each.name == f"{stem}.wav"]
            figure.others.extend((moment, embedder.sound(each)) for moment, each in takes)
    for path in paths:
        if path.suffix in (".png", ".jpg"):
            picture = path.name, embedder.picture(path)
            if owner := spoken.get(path.stem.replace("spectrogram-", "sentence-")):
                owner.pictures.append(picture)
            else:
                others.append(Figure(path.stem.replace("-", " "), pictures=[picture]))
    return [*spoken.values(), *others]


def _well_formed(rows: Any) -> list[Mapping[str, Any]]:
    first = rows[:_MOST_EXAMPLES] if isinstance(rows, list) else []
    tables = [row for row in first if isinstance(row, dict)]
    return [row for row in tables if isinstance(row.get("truth"), str) and isinstance(row.get("output"), str)]


def _files(run: RunFolder, names: Any) -> list[Path]:
    """Only those under samples/: a run folder from elsewhere must not pull in the reader's files."""
    paths = []
    for name in names[:_MOST_FILES] if isinstance(names, list) else []:
        with suppress(OSError, ValueError, RuntimeError):
            path = (run.path / str(name)).resolve()
            if path.is_relative_to(run.path.resolve() / run.samples.name):
                paths.append(path)
    return sorted(paths, key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(9), path.name))


def _sentences(paths: list[Path]) -> list[str]:
    return next((_lines(path) for path in paths if path.name == _SENTENCES), [])


def _lines(path: Path) -> list[str]:
    with suppress(OSError):
        if path.is_file():
            with path.open(encoding="utf-8", errors="replace") as file:
                return file.read(100_000).split("\n")
    return []
