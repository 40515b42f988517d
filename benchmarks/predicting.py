"""`predict` beside its peers, as whole processes, each after a warming run on a little of the input.

python benchmarks/predicting.py text|text-64k|whisper|ctc|pose MODEL DATA OUT [SIDE...]

For text, MODEL is a model folder that translates English to German; for pose, one of the two flies.
OMP_NUM_THREADS sets the threads of every side. Needs Linux or macOS.
"""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import soundfile
from noisy_recordings import rows_of
from sacrebleu import corpus_bleu

import surefit
from surefit.media.transcript import normalise
from surefit.metrics.error_rates import error_rates

PREDICT = [sys.executable, "-m", "surefit", "predict"]
PEER = [sys.executable, Path(__file__).parent / "peers" / "predict_job.py"]
SENTENCES = 1000


class Work(NamedTuple):
    sides: dict[str, Callable[[], list[object]]]
    """Each makes what its command needs."""
    small: Path
    whole: Path
    score: Callable[[list[str]], str]


def exported(model, out, kind):
    path = out / (f"{kind}.onnx" if kind == "onnx" else kind)
    if not path.exists():
        surefit.export(model, format="onnx" if kind == "onnx" else "ct2", int8=kind == "int8", out=path)
    return path


def converted(model, out, peer):
    sides = {
        f"{peer}-{kind}": lambda kind=kind: [*PEER, peer, exported(model, out, kind)]
        for kind in ("fp32", "int8")
    }
    return sides | {"surefit-int8": lambda: [*PREDICT, exported(model, out, "int8")]}


def text(model, data, out, pieces=None):
    english, german = (
        (data / f"multi30k/valid.{code}").read_text("utf-8").splitlines() for code in ("en", "de")
    )
    small, whole = out / "small.txt", out / "whole.txt"
    for path, count in ((small, 4), (whole, SENTENCES)):
        path.write_text("\n".join(english[:count]) + "\n", "utf-8")
    model = widened(model, out / "wide", pieces) if pieces else model
    sides = {"surefit": lambda: [*PREDICT, model], "generate": lambda: [*PEER, "generate", model]}
    sides |= converted(model, out, "ctranslate2") | {"defaults": lambda: [*PEER, "defaults", model]}
    return Work(
        sides, small, whole, lambda lines: f"BLEU {corpus_bleu(lines, [german[:SENTENCES]]).score:.2f}"
    )


def widened(model, folder, pieces):
    """The same translations, at the cost of a larger vocabulary: the new pieces are all unlikely."""
    import transformers

    if not folder.exists():
        shutil.copytree(model, folder, ignore=shutil.ignore_patterns(".*"))
        network = transformers.AutoModelForSeq2SeqLM.from_pretrained(model)
        known = network.config.vocab_size
        network.resize_token_embeddings(pieces, mean_resizing=False)
        network.final_logits_bias[0, known:] = -20
        network.save_pretrained(folder)
    return folder


def speech(sides, data, out):
    small, whole = out / "small.wav", next((data / "kichwa_elan").glob("*.opus"))
    soundfile.write(small, *soundfile.read(whole, 200_000))
    truth = normalise(" ".join(row["text"] for row in rows_of(data / "kichwa_elan/sentences.tsv")))
    return Work(
        sides,
        small,
        whole,
        lambda lines: f"CER {error_rates([truth], [normalise(' '.join(lines))])['cer']:.3f}",
    )


def whisper(model, data, out):
    return speech({"surefit": lambda: [*PREDICT, model]} | converted(model, out, "faster_whisper"), data, out)


def ctc(model, data, out):
    sides = {"surefit": lambda: [*PREDICT, model], "pipeline": lambda: [*PEER, "pipeline", model]}
    return speech(sides | {"surefit-onnx": lambda: [*PREDICT, exported(model, out, "onnx")]}, data, out)


def pose(model, data, out):
    video, options = (
        data / "sleap_tracks/two_flies/two_flies.mp4",
        ["decode.animals=2", "--out", out / "tracks"],
    )
    sides = {
        "surefit": lambda: [*PREDICT, model, *options, "decode.write=dlc"],
        "forward": lambda: [*PEER, "forward", model],
        "surefit-all-files": lambda: [*PREDICT, model, *options],
        "surefit-onnx": lambda: [*PREDICT, exported(model, out, "onnx"), *options, "decode.write=dlc"],
    }
    return Work(sides, video, video, lambda lines: f"{len(lines)} frames")


def timed(command):
    began, before = time.perf_counter(), sum(os.times()[2:4])
    lines = subprocess.run(list(map(str, command)), check=True, capture_output=True, encoding="utf-8").stdout
    return lines.splitlines(), time.perf_counter() - began, sum(os.times()[2:4]) - before


def main():
    name, model, data, out, *only = sys.argv[1:]
    Path(out).mkdir(parents=True, exist_ok=True)
    works = {
        "text": text,
        "text-64k": partial(text, pieces=64_000),
        "whisper": whisper,
        "ctc": ctc,
        "pose": pose,
    }
    work = works[name](model, Path(data), Path(out))
    for side in only or work.sides:
        timed([*(command := work.sides[side]()), work.small])
        lines, seconds, cpu = timed([*command, work.whole])
        print(f"{side}: {seconds:.1f} s, {cpu:.1f} s of CPU, {work.score(lines)}", flush=True)


if __name__ == "__main__":
    main()
