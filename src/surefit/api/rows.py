"""Rows in memory. They go to the cache under a name that follows from them, so that a run resumes."""

import hashlib
import io
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from surefit.core.cache import cached_folder
from surefit.core.files import to_json
from surefit.core.problems import first_line, refuse

Row = Mapping[str, Any] | tuple[str, str]
Data = str | os.PathLike[str] | Iterable[Row]
"""A path; or dictionaries, pairs of sentences, a pandas DataFrame or a datasets Dataset."""
_SOUND_KEYS = ("audio", "path", "file", "audio_filepath")


def are_rows(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return bool(value) and not isinstance(value[0], str | os.PathLike)
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)


def as_path(data: Any) -> Any:
    if not are_rows(data):
        return data
    given = data.to_dict("records") if hasattr(data, "iterrows") else data
    files: dict[str, bytes] = {}
    try:
        rows = [
            dict(row) if isinstance(row, Mapping) else dict(zip(("source", "target"), row, strict=True))
            for row in given
        ]
        if rows and "image" in rows[0]:
            name, text = "rows.json", to_json(_as_coco(rows, files))
        elif rows and list(rows[0]) == ["text"]:
            name, text = "rows.txt", "".join(f"{' '.join(row['text'].split())}\n" for row in rows)
        else:
            name, text = "rows.jsonl", "".join(f"{to_json(_plain(row, files))}\n" for row in rows)
    except (TypeError, ValueError, LookupError, AttributeError) as error:
        cause = f"these rows cannot be read: {type(error).__name__}: {first_line(error)}"
        raise refuse("usage", "the rows", cause, "Give dictionaries as docs/python.md describes.") from error
    files[name] = text.encode("utf-8", "backslashreplace")

    def fill(folder: Path) -> None:
        for file, content in files.items():
            (folder / file).write_bytes(content)

    return cached_folder("rows", hashlib.sha256(files[name]).hexdigest()[:24], fill) / name


def _stored(content: bytes, suffix: str, files: dict[str, bytes]) -> str:
    files[name := hashlib.sha256(content).hexdigest()[:24] + suffix] = content
    return name


def _plain(row: dict[str, Any], files: dict[str, bytes]) -> dict[str, Any]:
    row = {key: value.item() if getattr(value, "shape", None) == () else value for key, value in row.items()}
    if not (key := next((key for key in _SOUND_KEYS if row.get(key) is not None), None)):
        return row
    sound, rate = row[key], row.pop("rate", row.pop("sampling_rate", None))
    if isinstance(sound, Mapping):
        rate = sound.get("sampling_rate", rate)
        sound = next(sound[part] for part in ("array", "bytes", "path") if sound.get(part) is not None)
    if isinstance(sound, str | os.PathLike):
        file = str(Path(sound).absolute())
    else:
        file = _stored(sound if isinstance(sound, bytes) else _as_wav(sound, rate), ".wav", files)
    return {name: value for name, value in row.items() if name not in _SOUND_KEYS} | {"path": file}


def _as_wav(samples: Any, rate: int | None) -> bytes:
    import numpy as np
    import soundfile

    from surefit.media.in_memory import stream_sound

    if not rate:
        raise ValueError("an array of samples needs its `rate`")
    mono = np.concatenate(list(stream_sound(samples, int(rate), "a row's audio", int(rate))))
    # Floats would do, but libsndfile stamps such a file with the time.
    soundfile.write(file := io.BytesIO(), mono.clip(-1, 1), int(rate), "PCM_24", format="WAV")
    return file.getvalue()


def _as_coco(rows: Sequence[dict[str, Any]], files: dict[str, bytes]) -> dict[str, Any]:
    import numpy as np
    from PIL import Image

    from surefit.media.in_memory import picture_of

    images, annotations = [], list[dict[str, Any]]()
    for number, row in enumerate(rows):
        if isinstance(row["image"], str | os.PathLike):
            images.append({"id": number, "file_name": str(Path(row["image"]).absolute())})
        else:
            Image.fromarray(picture_of(row["image"], f"row {number}")[0]).save(file := io.BytesIO(), "png")
            images.append({"id": number, "file_name": _stored(file.getvalue(), ".png", files)})
        points = np.array(row["keypoints"], float)
        for animal in points.reshape(-1, *points.shape[-2:]) if points.size else ():
            animal = animal if animal.shape[1] == 3 else np.column_stack([animal, np.full(len(animal), 2)])
            animal = np.where(np.isfinite(animal).all(axis=1, keepdims=True), animal, 0)
            annotations.append({"image_id": number, "category_id": 1, "keypoints": animal.ravel().tolist()})
    category = {"id": 1, "name": "animal", "keypoints": list(rows[0].get("names", ()))}
    return {"images": images, "annotations": annotations, "categories": [category]}
