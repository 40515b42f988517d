"""Feed damaged files to our parsers. Each must give a result or a Problem, never a traceback or a hang.

    python scripts/fuzz_parsers.py [--seconds 60] [--seed 0] [--out fuzz-findings] [FORMAT ...]

Each kind of failure is printed once, and its files are kept in --out. A hang ends the script with a
traceback, and leaves its files in --out/current. To add a format, add a line to `FORMATS`.
"""

import argparse
import faulthandler
import gzip
import io
import json
import os
import random
import re
import shutil
import sys
import tempfile
import time
import traceback
import zipfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np
import openpyxl
import soundfile
from PIL import ExifTags, Image

from surefit.core.problems import SurefitError
from surefit.core.reporter import Reporter
from surefit.core.settings import SpeechDataSettings
from surefit.core.settings_file import read_settings_file
from surefit.data.pose import PoseReader
from surefit.data.pose.inputs import picture_inputs
from surefit.data.speech import SpeechReader, check_pace, recordings
from surefit.data.text import read_parallel
from surefit.data.text.formats import DOCUMENTS
from surefit.data.text.languages import parse_directions
from surefit.data.text.segments import Job
from surefit.data.text_checks import check_texts
from surefit.diagnose.explain import explain_path
from surefit.importers import import_job
from surefit.media.audio import read_audio, stream_audio
from surefit.media.image import read_image
from surefit.media.transcript import normalise
from surefit.tasks.text.paragraphs import Paragraphs

Files = dict[str, str | bytes]
PATIENCE_SECONDS = 30
PIECES = [
    *"\0\r\n\t \"'\\,;|:{}[]#&*-?!%<>/.=\x1a\x85\ufeff\u2028é²٣İ😀",
    *(
        "\r\n",
        "&a ",
        "*a",
        "<<: ",
        "? ",
        "---",
        "!!binary ",
        "\\ud800",
        "\\U99999999",
        "sep=",
        "../",
        "{lang}",
    ),
    *(
        "null",
        "true",
        "[]",
        "{}",
        '""',
        "NaN",
        "inf",
        "-1",
        "0",
        "1e999",
        "1e30",
        "0.5",
        "9" * 30,
        "9" * 5000,
    ),
]
TOKEN = re.compile(rb'"[^"\n]*"|[\w.]+|\[[^\[\]]*\]')


def saved(save: Callable[[io.BytesIO], object]) -> bytes:
    save(buffer := io.BytesIO())
    return buffer.getvalue()


def workbook(*rows: list[object]) -> bytes:
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    return saved(book.save)


def sound(format: str, gains: tuple[float, ...] = (0.3,), subtype: str | None = None) -> bytes:
    samples = np.outer(np.sin(np.arange(4000)), gains)
    return saved(lambda file: soundfile.write(file, samples, 8000, subtype, format=format))


def picture(format: str, mode: str = "RGB") -> bytes:
    (exif := Image.Exif())[ExifTags.Base.Orientation] = 6
    return saved(lambda file: Image.new(mode, (40, 24), 99).save(file, format, exif=exif))


def text(path: Path) -> object:
    source = path if path.suffix != ".en" else path.with_suffix("")
    return read_parallel(source, "train", parse_directions(["en-de"]), None, Reporter())


def speech(path: Path) -> object:
    corpus = SpeechReader(SpeechDataSettings(), Reporter(), normalise=normalise).read(path, "train")
    check_pace(corpus, Reporter())
    return list(corpus.clips()), [corpus.audio(row, 8000) for row in corpus.usable()[:3]]


def to_predict(path: Path) -> object:
    return [read_audio(one.path, 8000, *one[1:4]) for one in recordings([str(path)])[:3]]


def audio(path: Path) -> object:
    return sum(map(len, stream_audio(path, 8000))), read_audio(path, 8000, 0.1, 0.2)


def speech_folder(path: Path) -> object:
    return speech(path.parent)


def pose(path: Path) -> object:
    return PoseReader(None, False, Reporter()).read(path, "train")


def document(path: Path) -> object:
    shouting = Paragraphs(
        lambda texts: [[{"text": each.upper(), "score": None}] for each in texts],
        lambda each: len(each) < 200,
        True,
    )

    def translate(segments):
        return [best.pieces for best, *_ in shouting.translate(segments)]

    return DOCUMENTS[path.suffix](path, Job(translate, parse_directions(["en-de"])[0], None, lambda _: None))


def transcripts(path: Path) -> object:
    lines = path.read_bytes().decode(errors="replace").split("\n")
    return check_texts(enumerate(lines), str, transcripts=True, normalise=normalise)


def old_job(path: Path) -> object:
    return import_job([str(path)], path.with_name("new.yaml"))


CLIP = {"a.wav": sound("WAV")}
IMAGE = {"images/a.png": saved(lambda file: Image.new("RGB", (32, 32)).save(file, "PNG"))}
PAIR = {"en": 'Yes, "sir".', "de": "Ja, schön."}
CLIPS = 'path,text,start,end,speaker\na.wav,"one, two",0,0.2,ana\na.wav,três,0:00:00.2,0.4,bo\n'
YAML = "task: asr\ndata: &d\n  train: 'a.csv'\n  langs: [en, de]\nmore:\n  <<: *d\n  lr: \"1e-3\"\n"
KALDI = {"wav.scp": "r a.wav\n", "text": "u hi\n", "segments": "u r 0 0.3\n", "utt2spk": "u ana\n"}
KALDI_SIDES = {"reco2file_and_channel": "r a 2\n", "utt2lang": "u en\n"}
CALL = {"a.wav": sound("WAV", (9000, -9000), "FLOAT")}
SIDES = (
    "path,text,normalized_text,start_ms,duration,channel,lang\n"
    "a.wav,2,two,0,0.2,1,en\na.wav,Dr.,doctor,100,0.3,2,en\n"
    "a.wav,[noise] ka:ri,,0,0.2,,en\na.wav,far too many words for so short a clip,,0,0.1,B,en\n"
)
CONFIDENCES = "0 .5 .5 .4 .4 .4 .4 .93 .6 .6 .2\n0 .3 .3 .2 .2 .25 .3 .9 .35 .25 1\n"
MUSTC = {"txt/t.yaml": "- {duration: 0.2, offset: 0.1, wav: 'a.wav'}\n", "txt/t.en": "hi\n"}
LIBRISPEECH = {"1-2.trans.txt": "1-2-0000 HI\n", "1-2-0000.flac": sound("FLAC")}
COMMON_VOICE = {"train.tsv": "client_id\tpath\tsentence\nx\ta.wav\thi\n", "clips/a.wav": CLIP["a.wav"]}
YOLO = {
    "data.yaml": "train: images\nkpt_shape: [2, 3]\nflip_idx: [1, 0]\nnames: {0: bee}\nkpt_names: [l, r]\n",
    "labels/a.txt": "0 0.5 0.5 0.4 0.4 0.4 0.4 2 0.6 0.6 1\n",
}
OBJECT = {"id": 1, "image_id": 1, "category_id": 1, "bbox": [2, 2, 20, 20], "area": 400, "iscrowd": 0}
COCO = {
    "images": [{"id": 1, "file_name": "images/a.png", "width": 32, "height": 32}],
    "annotations": [OBJECT | {"keypoints": [5, 5, 2, 9, 9, 1], "num_keypoints": 2}],
    "categories": [{"id": 1, "name": "bee", "keypoints": ["left", "right"], "skeleton": [[1, 2]]}],
}
CVAT = """<annotations><image name="a.png" width="32" height="32"><skeleton label="bee">
<points label="l" points="3,4" occluded="1"/><points label="r" points="9,9"/>
</skeleton></image></annotations>"""
SHAPE = {"label": "l", "points": [[3, 4]], "group_id": 1, "shape_type": "point"}
BOX = SHAPE | {"points": [[1, 1], [9, 9]], "shape_type": "rectangle"}
LABELME = {"shapes": [SHAPE, BOX], "imagePath": "images/a.png", "imageWidth": 32, "imageHeight": 32}
RESULT = {"type": "keypointlabels", "original_width": 32, "original_height": 32, "id": "a"}
RESULT |= {"value": {"x": 9, "y": 9, "keypointlabels": ["l"]}}
LABEL_STUDIO = [{"annotations": [{"result": [RESULT]}], "data": {"image": "/data/a.png"}}]
TMX = """<tmx><header srclang="en"/><body><tu><tuv xml:lang="en"><seg>A <hi>b</hi></seg></tuv>
<tuv xml:lang="de"><seg>Ä</seg></tuv></tu></body></tmx>"""
XLIFF = """<xliff version="1.2"><file source-language="en" target-language="de"><body>
<trans-unit><source>A</source><target>B</target></trans-unit>
<trans-unit><source>A <g id="1">b <x id="2"/></g> c.</source></trans-unit></body></file></xliff>"""
PO = """msgid ""\nmsgstr "Language: de\\nPlural-Forms: nplurals=2; plural=n != 1;"\n
msgid "A"\nmsgstr "B"\n\n#, c-format\nmsgid "%d a"\nmsgid_plural "%d as"\nmsgstr[0] ""\n"""
DOCUMENT_SAMPLES = {
    ".md": "# A *b*\n\n> - [c](d) `e`  \n>   f {g}. H\n\n| i |\n|---|\n| j |\n\n<p>k</p>\n",
    ".html": "<meta charset=latin1><p>A <b>b</b> &amp; <code>c</code>.<br>D<!-- e --></p><pre>f</pre>",
    ".srt": "1\n00:00:01,000 --> 00:00:02,000\n<i>A b\n\n2\n00:00:02,000 --> 00:00:03,000\nc.</i>\n- [D]\n",
    ".xlf": XLIFF,
    ".po": PO,
}
SCRIPT = "N=8\npython train.py --data data.yaml --cfg yolov7-w6-pose.yaml \\\n --kpt-label --batch-size $N\n"
COQUI = {"model": "glow_tts", "batch_size": 32, "lr": 0.001, "audio": {"sample_rate": 22050}}
LOG = (
    'loss 3.2\nTraceback (most recent call last):\n  File "a.py", line 3\nRuntimeError: CUDA out of memory\n'
)

FORMATS: dict[str, tuple[Callable[[Path], object], Files]] = {
    # The reader is given the first file. Any of the files may be damaged.
    "yaml": (read_settings_file, {"a.yaml": YAML}),
    "toml": (read_settings_file, {"a.toml": 'task = "asr"\n[data]\nlangs = ["en"]\nx = {y.z = 0x1}\n'}),
    "json": (read_settings_file, {"a.json": json.dumps({"task": "asr", "data": {"langs": ["en", 1]}})}),
    "line-files": (text, {"a.en": "One.\n\nTwo.\n", "a.de": "Eins.\n\nZwei, schön.\n"}),
    "text-csv": (text, {"a.csv": 'English,German\n"Yes,\n""sir""",Ja\nNo,Nö\n'}),
    "text-headerless": (text, {"a.tsv": "1\tYes, sir.\tJa, Herr.\tCC-BY #1\n2\tNo.\tNö.\tCC-BY #2\n"}),
    "text-jsonl": (text, {"a.jsonl": f"{json.dumps({'translation': PAIR})}\n" * 3}),
    "text-json": (text, {"a.json": json.dumps({"data": [PAIR, PAIR]}, indent=1)}),
    "text-xlsx": (text, {"a.xlsx": workbook(list(PAIR), list(PAIR.values()), [1.5, "=A1"])}),
    "text-checks": (
        transcripts,
        {"a.txt": "[noise] ka:ri load@@ ing &amp; schÃ¶n\nc\u0430t \\u00e9 (laughs)\n"},
    ),
    "speech-csv": (speech, {"a.csv": CLIPS, **CLIP}),
    "speech-headerless": (speech, {"a.txt": "a.wav|Dr. Lee, 2|Dr. Lee, two\na.wav|Hi.|Hi.\n", **CLIP}),
    "speech-jsonl": (
        speech,
        {"a.jsonl": '{"audio": "a.wav", "text": "hi", "offset": 0, "dur": 0.2}', **CLIP},
    ),
    "speech-list": (to_predict, {"a.txt": "a.wav\n# more\na.wav\n", **CLIP}),
    "speech-pairs": (speech_folder, {"a.lab": "hi\n", **CLIP}),
    "common-voice": (speech_folder, COMMON_VOICE),
    "librispeech": (speech_folder, LIBRISPEECH),
    "kaldi": (speech, KALDI | CLIP),
    "must-c": (speech, MUSTC | {"wav/a.wav": CLIP["a.wav"]}),
    "speech-channels": (speech, {"a.csv": SIDES, **CALL}),
    "speech-spans": (to_predict, {"a.csv": SIDES, **CALL}),
    "kaldi-channels": (speech, KALDI | KALDI_SIDES | CALL),
    "kaldi-list": (to_predict, {"wav.scp": KALDI["wav.scp"], **KALDI_SIDES, **CALL}),
    "wav": (audio, CLIP),
    "float-wav": (audio, CALL),
    "sphere": (audio, {"a.sph": sound("NIST")}),
    "mp3": (audio, {"a.mp3": sound("MP3")}),
    "ogg": (audio, {"a.ogg": sound("OGG", (0.3, 0.2))}),
    "png": (lambda path: read_image(path, 16), {"a.png": picture("PNG", "I;16")}),
    "jpeg": (lambda path: read_image(path, 16), {"a.jpg": picture("JPEG")}),
    "tiff": (lambda path: read_image(path, 16), {"a.tif": picture("TIFF", "F")}),
    "image-list": (
        lambda path: picture_inputs([str(path)], None, Reporter()),
        {"a.txt": "images/a.png\n", **IMAGE},
    ),
    "yolo-unnamed": (lambda path: pose(path.parent), IMAGE | {"labels/a.txt": CONFIDENCES}),
    "yolo": (pose, YOLO | IMAGE),
    "coco": (pose, {"a.json": json.dumps(COCO), **IMAGE}),
    "deeplabcut": (pose, {"a.csv": "scorer,a,a\nbodyparts,l,l\ncoords,x,y\nimages/a.png,3.5,4\n", **IMAGE}),
    "cvat": (pose, {"a.xml": CVAT, **IMAGE}),
    "labelme": (pose, {"a.json": json.dumps(LABELME), **IMAGE}),
    "label-studio": (pose, {"a.json": json.dumps(LABEL_STUDIO), **IMAGE}),
    "tmx": (text, {"a.tmx": TMX}),
    "tmx-gzip": (text, {"a.tmx.gz": gzip.compress(TMX.encode())}),
    "xliff": (text, {"a.xlf": XLIFF}),
    "po": (text, {"a.po": PO}),
    **{
        f"document{suffix}": (document, {f"a{suffix}": content})
        for suffix, content in DOCUMENT_SAMPLES.items()
    },
    "old-script": (old_job, {"a.sh": SCRIPT, **YOLO, **IMAGE}),
    "old-config": (old_job, {"config.json": json.dumps(COQUI)}),
    "log": (explain_path, {"a.log": LOG}),
}


def damaged(content: bytes, rng: random.Random) -> bytes:
    if content.startswith(b"PK") and rng.random() < 0.8:
        return damaged_inside(content, rng)
    for _ in range(rng.choice((1, 1, 2, 5))):
        # The headers of binary files are at their start.
        start = rng.randint(0, len(content) if rng.random() < 0.7 else min(len(content), 64))
        end, piece = start + rng.choice((0, 1, 4, 20)), rng.choice(PIECES).encode()
        match rng.randrange(12):
            case 0:
                end, piece = len(content), b""
            case 1:
                piece = rng.randbytes(end - start)
            case 2:
                piece = (content[start:end] or piece[:20]) * rng.choice((2, 50, 20_000))
            case 3:
                start, end = 0, len(content)
                piece = content.decode("latin-1").encode(
                    rng.choice(("utf-16", "utf-16-be", "utf-32", "utf-8"))
                )
            case 4 | 5 | 6 | 7 | 8 if tokens := list(TOKEN.finditer(content[:10_000])):
                start, end = rng.choice(tokens).span()
        content = content[:start] + piece + content[end:]
    return content


def damaged_inside(archive: bytes, rng: random.Random) -> bytes:
    with zipfile.ZipFile(io.BytesIO(archive)) as old, zipfile.ZipFile(buffer := io.BytesIO(), "w") as new:
        chosen = rng.choice(old.namelist())
        for name in old.namelist():
            new.writestr(name, damaged(old.read(name), rng) if name == chosen else old.read(name))
    return buffer.getvalue()


def write(folder: Path, files: Files, rng: random.Random | None = None) -> Path:
    """Write the files, with one damaged if there is an `rng`, and return the first."""
    shutil.rmtree(folder, ignore_errors=True)
    chosen = rng and rng.choice([*files, *(name for name in files if isinstance(files[name], str))])
    for name, content in files.items():
        raw = content.encode() if isinstance(content, str) else content
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(damaged(raw, rng) if rng and name == chosen else raw)
    return folder / next(iter(files))


def fuzz(names: list[str], seconds: float, seed: int, out: Path) -> Counter[str]:
    outcomes: Counter[str] = Counter()
    seen, current = set(), out / "current"
    for name in names:
        read, files = FORMATS[name]
        read(write(current, files))  # A sample that is refused undamaged would test little.
        rng, deadline = random.Random(f"{seed} {name}"), time.monotonic() + seconds / len(names)
        while time.monotonic() < deadline:
            path = write(current, files, rng)
            faulthandler.dump_traceback_later(PATIENCE_SECONDS, exit=True)
            try:
                read(path)
                outcomes["read"] += 1
            except SurefitError:
                outcomes["refused"] += 1
            except Exception as error:
                outcomes["failed"] += 1
                *_, frame = (
                    each for each in traceback.extract_tb(error.__traceback__) if "surefit" in each.filename
                )
                if (kind := f"{type(error).__name__} at {frame.filename}:{frame.lineno}") not in seen:
                    seen.add(kind)
                    kept = shutil.copytree(current, out / f"{name}-{seed}-{len(seen)}", dirs_exist_ok=True)
                    print(f"{kept}: {kind}: {str(error)[:100]!a}", flush=True)
            faulthandler.cancel_dump_traceback_later()
    shutil.rmtree(current)
    return outcomes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("formats", nargs="*", metavar="FORMAT", help=", ".join(FORMATS))
    parser.add_argument("--seconds", type=float, default=60, help="shared among the formats")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default=Path("fuzz-findings"))
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as cache:
        os.environ["SUREFIT_CACHE"] = cache
        outcomes = fuzz(options.formats or list(FORMATS), options.seconds, options.seed, options.out)
    print(", ".join(f"{outcomes[name]:,} {name}" for name in ("read", "refused", "failed")))
    sys.exit(bool(outcomes["failed"]))


if __name__ == "__main__":
    main()
