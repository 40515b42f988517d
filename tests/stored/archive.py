"""A stored run: an archive of its folder, its data and its base model, and a JSON file of what it gave."""

import json
import os
import sys
import tarfile
from pathlib import Path

import numpy as np
import soundfile

import surefit

ROOT = "/example"
"""Stands for the folder that an archive is unpacked into."""
_FILES_WITH_PATHS = ("run.json", "config.yaml", "adapter_config.json")
_CHECKOUT = Path(__file__).resolve().parents[2]


def pack(folder, archive):
    for path in _files_with_paths(folder):
        _replace(path, str(folder), ROOT)
    for path in filter(Path.is_file, folder.rglob("*")):
        content = path.read_bytes()
        assert not any(os.fsencode(place) in content for place in (folder, _CHECKOUT, sys.prefix)), path

    def anonymous(member):
        return member.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)

    with tarfile.open(archive, "w:xz", preset=9) as file:
        for path in sorted(folder.iterdir()):
            file.add(path, path.name, filter=anonymous)


def unpack(archive, folder):
    """Returns the archive's JSON file, with paths into `folder`."""
    with tarfile.open(archive) as file:
        file.extractall(folder, filter="data")
    for path in _files_with_paths(folder):
        _replace(path, f"{ROOT}/", f"{folder.as_posix()}/")
    text = archive.with_name(archive.name.replace(".tar.xz", ".json")).read_text(encoding="utf-8")
    record = json.loads(text.replace(ROOT, folder.as_posix()))
    # These are compared as text, so they must be spelt as this system spells them.
    for name in filter(None, map(record["settings"].get, ("model.name", "data.text"))):
        _replace(folder / "run" / "run.json", json.dumps(name), json.dumps(str(Path(name))))
    return record


def scores(model, task, data):
    whole = {"decode.split": False} if task == "translate" else {}  # As the first release scored.
    return surefit.evaluate(model, data, device="cpu", settings=whole)


def predictions(model, request, out):
    """Without the paths, and with speech as its loudness in eight stretches."""
    settings = dict(request.get("settings") or {})
    if any(str(path).endswith(".wav") for path in request.get("inputs", ())):
        settings["decode.find_speech"] = False  # The stand-ins hear tones, which are not speech.
    results = surefit.load(model, device="cpu", settings=settings).predict(
        request.get("inputs", []), text=request.get("text", []), out=out
    )
    for result in results:
        if "audio" in result:
            parts = np.array_split(soundfile.read(result["audio"])[0], 8)
            result["audio"] = [float(np.sqrt(np.mean(part**2))) for part in parts]
    return json.loads(json.dumps(results), object_hook=_without_places)


def _without_places(fields):
    """Also without the fields that came after the first release."""
    left_out = ("input", "picture", "truncated", "confidence", "repeats")
    return {key: value for key, value in fields.items() if key not in left_out}


def _files_with_paths(folder):
    return [path for path in (folder / "run").rglob("*") if path.name in _FILES_WITH_PATHS]


def _replace(path: Path, old, new):
    path.write_text(path.read_text(encoding="utf-8").replace(old, new), encoding="utf-8")
