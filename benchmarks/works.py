"""The jobs on which surefit and its peers are compared. Each is small enough for a CPU."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

LAYER_DROP = 0.1


@dataclass(frozen=True)
class Work:
    task: str
    model: str
    write_data: Callable[[Path, Path], dict[str, Path]]
    """From the folder of data sets to a new folder. Returns the `train` and `valid` that both sides read,
    and maybe a larger `test` for the final score, which is not timed."""
    epochs: int
    batch: int
    lr: float
    score: str | None
    """None where the runs are too short to learn anything."""
    peer: str
    """The script in peers/, which is also the name of its environment's requirements."""
    variants: tuple[str, ...] = ("best", "defaults")
    settings: dict[str, object] = field(default_factory=dict)
    flops: float | None = None
    """The products that training needs for one real unit, with nothing for padding or frozen parts."""
    vocabulary: int | None = None


def kichwa(train: int, valid: int) -> Callable[[Path, Path], dict[str, Path]]:
    def write(data: Path, folder: Path) -> dict[str, Path]:
        parts = {"train": ("train", train), "valid": ("valid", valid), "test": ("valid", None)}
        for split, (source, count) in parts.items():
            header, *rows = (data / "kichwa" / f"{source}.tsv").read_text(encoding="utf-8").splitlines()
            lines = [header, *(f"{data / 'kichwa'}/{row}" for row in rows[:count])]
            (folder / f"{split}.tsv").write_text("\n".join(lines) + "\n", encoding="utf-8")
        return {split: folder / f"{split}.tsv" for split in parts}

    return write


def multi30k(train: int) -> Callable[[Path, Path], dict[str, Path]]:
    def write(data: Path, folder: Path) -> dict[str, Path]:
        for split, count in (("train", train), ("valid", 100)):
            for name in (f"{split}.en", f"{split}.de"):
                lines = (data / "multi30k" / name).read_text(encoding="utf-8").split("\n")[:count]
                (folder / name).write_text("\n".join(lines) + "\n", encoding="utf-8")
        return {"train": folder / "train", "valid": folder / "valid", "all": data / "multi30k" / "train"}

    return write


def ljspeech(data: Path, folder: Path) -> dict[str, Path]:
    shutil.copytree(data / "ljspeech" / "wavs", folder / "wavs", dirs_exist_ok=True)
    rows = (data / "ljspeech" / "metadata.csv").read_text(encoding="utf-8").splitlines()
    for split, part in (("train", rows[:20]), ("valid", rows[20:23])):
        (folder / f"{split}.csv").write_text("\n".join(part) + "\n", encoding="utf-8")
    return {split: folder / f"{split}.csv" for split in ("train", "valid")}


def bees(data: Path, folder: Path) -> dict[str, Path]:
    """A copy, since Ultralytics writes its cache beside the labels."""
    shutil.copytree(data / "bees", folder, dirs_exist_ok=True, copy_function=shutil.copyfile)
    return dict.fromkeys(("train", "valid"), folder / "data.yaml")


def _mbart(pairs: int, vocabulary: int) -> Work:
    return Work(
        "translate",
        "mbart-small",
        multi30k(pairs),
        epochs=2,
        batch=64,
        lr=1.5e-3,
        score="loss",
        peer="trainer",
        settings={"data.langs": "en-de"},
        flops=6 * (5.5e6 + 256 * vocabulary),
        vocabulary=vocabulary,
    )


_MBART = _mbart(3200, 8000)
_WHISPER = Work(
    "asr",
    "openai/whisper-tiny",
    kichwa(48, 10),
    epochs=2,
    batch=4,
    lr=1e-4,
    score="cer",
    peer="trainer",
    variants=("best",),  # Every clip is padded to 30 s, so grouping by length changes nothing.
    settings={"model.language": "es", "data.timestamps": 0},  # The peer teaches none.
    flops=6 * (50 * 8.9e6 + 6 * 28e6),
)

WORKS = {
    "wav2vec2": Work(
        "asr",
        "facebook/wav2vec2-base-960h",
        kichwa(120, 10),
        epochs=3,
        batch=8,
        lr=1e-4,
        score="cer",
        peer="trainer",
        flops=6 * 50 * (85e6 * (1 - LAYER_DROP) + 5.1e6),
    ),
    "mbart": _MBART,
    "mbart-64k": _mbart(1280, 64_000),
    "whisper": _WHISPER,
    "whisper-30": replace(_WHISPER, settings={**_WHISPER.settings, "data.whisper_padding": 30}),
    "lora": replace(_WHISPER, lr=1e-3, settings={**_WHISPER.settings, "model.lora": 16}, flops=None),
    "lora-text": replace(
        _MBART, variants=("best",), settings={**_MBART.settings, "model.lora": 16}, flops=None
    ),
    "vits": Work(
        "tts",
        "vits-large",
        ljspeech,
        epochs=2,
        batch=4,
        lr=2e-4,
        score=None,
        peer="coqui",
        variants=("best",),
        settings={"model.discriminator_width": 1024},  # The paper's, as the peer has them.
    ),
    "glow-tts": Work(
        "tts",
        "glow-tts",
        ljspeech,
        epochs=4,
        batch=4,
        lr=1e-3,
        score="mcd",
        peer="coqui",
        variants=("best",),  # It sorts by length by default.
        flops=6 * (43 * 21.4e6 + 15 * 7.2e6),
    ),
    "pose": Work(
        "pose",
        "yolo-pose-n",
        bees,
        epochs=60,
        batch=16,
        lr=0,
        score="pck",
        peer="yolo",
        variants=("defaults",),
        settings={"data.image_size": 256, "data.rotate": 180},
    ),
}
