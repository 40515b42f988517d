"""`predict` beside its peers, as whole processes, each after a warming run on a little of the input.

python benchmarks/predicting.py text|whisper|ctc MODEL DATA OUT

For text, MODEL is a model folder that translates English to German. Needs Linux or macOS.
"""

import os
import subprocess
import sys
import time
from pathlib import Path

import soundfile
from sacrebleu import corpus_bleu

import surefit

AUDIO = (".mp3", ".wav", ".flac", ".ogg", ".opus")
PEER = [sys.executable, Path(__file__).parent / "peers" / "predict_job.py"]


def timed(command):
    began, before = time.perf_counter(), sum(os.times()[2:4])
    lines = subprocess.run(list(map(str, command)), check=True, capture_output=True, encoding="utf-8").stdout
    return lines.splitlines(), time.perf_counter() - began, sum(os.times()[2:4]) - before


def main():
    work, model, data, out = *sys.argv[1:3], Path(sys.argv[3]), Path(sys.argv[4])
    out.mkdir(parents=True, exist_ok=True)
    sides = {"surefit": [sys.executable, "-m", "surefit", "predict", model]}
    if work == "text":
        english, german = (
            (data / f"multi30k/valid.{code}").read_text("utf-8").splitlines() for code in ("en", "de")
        )
        small, whole = out / "small.txt", out / "whole.txt"
        for path, count in ((small, 4), (whole, 1000)):
            path.write_text("\n".join(english[:count]) + "\n", "utf-8")
        sides["generate"] = [*PEER, "generate", model]
    else:
        small, whole = (
            out / "small.wav",
            next(p for p in (data / "kichwa_elan").iterdir() if p.suffix in AUDIO),
        )
        soundfile.write(small, *soundfile.read(whole, 200_000))
    if work == "ctc":
        sides["pipeline"] = [*PEER, "pipeline", model]
    for kind in () if work == "ctc" else ("fp32", "int8"):
        surefit.export(model, format="ct2", int8=kind == "int8", out=out / kind)
        peer = "ctranslate2" if work == "text" else "faster_whisper"
        sides[f"{peer} {kind}"] = [*PEER, peer, out / kind]
    for name, command in sides.items():
        timed([*command, small])
        lines, seconds, cpu = timed([*command, whole])
        words = len(" ".join(lines).split())
        score = (
            f"BLEU {corpus_bleu(lines, [german[:1000]]).score:.2f}" if work == "text" else f"{words} words"
        )
        print(f"{name}: {seconds:.1f} s, {cpu:.1f} s of CPU, {score}", flush=True)


if __name__ == "__main__":
    main()
