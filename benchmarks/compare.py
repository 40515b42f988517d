"""Train with surefit and with a peer in turn, on the same model, data, batch, precision and threads.

    python benchmarks/compare.py WORK... --data FOLDER

FOLDER holds the data sets that docs/benchmarks.md describes. Each peer is installed from PyPI into an
environment of its own under --keep, on first use.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

from measuring import Measured, measure, measure_peak
from works import WORKS, Work

import surefit

PEERS = Path(__file__).parent / "peers"
QUIET = {
    "TRAINER_TELEMETRY": "0",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "YOLO_OFFLINE": "1",
    "YOLO_AUTOINSTALL": "0",
}


def peer_python(peer: str, keep: Path) -> Path:
    requirements = PEERS / ("trainer.txt" if peer == "trainer" else "coqui-and-yolo.txt")
    home = keep / f"env-{requirements.stem}"
    python = home / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    if not (home / "ready").exists():
        subprocess.run([sys.executable, "-m", "venv", home], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", "-r", requirements], check=True)
        (home / "ready").touch()
    return python


def starting_model(work: Work, data: dict[str, Path], folder: Path) -> str:
    """A transformers folder with the vocabulary and first weights that both sides start from."""
    if work.peer != "trainer":
        return work.model
    if not (model := folder / "start" / "model").exists():
        surefit.train(
            work.task,
            model=work.model,
            train=data.get("all", data["train"]),
            valid=data["valid"],
            out=folder / "start",
            steps=1,
            batch_size=1,
            lr=1e-12,
            settings={**work.settings, "eval.limit": 1},
        )
        if work.vocabulary:
            import transformers

            network = transformers.AutoModelForSeq2SeqLM.from_pretrained(model)
            network.resize_token_embeddings(work.vocabulary, mean_resizing=False)
            network.save_pretrained(model)
    return str(model)


def command(name: str, work: Work, job: dict[str, object], keep: Path) -> list[object]:
    if name != "surefit":
        return [
            peer_python(work.peer, keep),
            PEERS / f"{work.peer}_job.py",
            json.dumps({**job, "variant": name}),
        ]
    flags = ["model", "train", "out", "epochs", "device", "precision"]
    # Pose is judged on the time to a score, so there each side keeps its own batch and rate.
    flags += [] if work.task == "pose" else ["valid", "batch-size", "lr"]
    return [
        *(sys.executable, "-m", "surefit", "train", work.task, "--procs=1"),
        *(f"--{flag}={job[flag]}" for flag in flags),
        # The peers evaluate only before and after.
        *([] if work.task == "pose" else ["eval.every=1000000"]),
        *(f"{key}={value}" for key, value in work.settings.items()),
    ]


def final_score(work: Work, out: Path, job: dict[str, object]) -> float:
    """By surefit's scorer wherever it can open the peer's model, so that both are judged alike."""
    if (own := out / "score.json").exists():
        return json.loads(own.read_bytes())[work.score]
    return surefit.evaluate(out / "model", job["valid"], settings=work.settings, device=job["device"])[
        work.score
    ]


def compare(name: str, options: argparse.Namespace, peak: float) -> None:
    work, folder = WORKS[name], options.keep / name
    (folder / "data").mkdir(parents=True, exist_ok=True)
    data = work.write_data(options.data.resolve(), folder / "data")
    job = {
        **{key: str(path) for key, path in data.items()},
        **{key: getattr(options, key) for key in ("device", "precision", "threads")},
        "model": starting_model(work, data, folder),
        "epochs": work.epochs,
        "batch-size": work.batch,
        "lr": work.lr,
    }
    sides = [side for side in ("surefit", *work.variants) if side in (options.only or [side])]
    for side in sides * options.rounds:
        out = folder / side
        shutil.rmtree(out, ignore_errors=True)
        print(f"{name}: running {side} at {time.strftime('%H:%M')}", file=sys.stderr)
        # A cache of its own, so that no run is helped by an earlier one.
        cold = {**QUIET, "SUREFIT_CACHE": str(out / "cache"), "YOLO_CONFIG_DIR": str(out)}
        found = measure(command(side, work, {**job, "out": str(out)}, options.keep), out, cold, options.clock)
        found.score = final_score(work, out, job)
        found.save(folder / f"{side}.json")
        show(name, side, found, peak)
    conclude(name, folder)


def show(name: str, side: str, found: Measured, peak: float) -> None:
    work = WORKS[name]
    ours = Measured.load(path) if (path := found.folder.parent / "surefit.json").exists() else found
    rate = found.examples_per_second(work.epochs) * ours.example_size
    share = f"{rate * work.flops / peak:.0%}" if work.flops else "-"
    print(
        f"{name:10} {side if side == 'surefit' else f'{work.peer}, {side}':18} {rate:9.2f} {ours.unit}/s  "
        f"{found.memory / 1e9:5.2f} GB  first step {found.steps[0][0]:5.1f} s  "
        f"in all {found.seconds:6.0f} s  {work.score} {found.score:.3f}  of the matmul peak {share}",
        flush=True,
    )


def conclude(name: str, folder: Path) -> None:
    work = WORKS[name]
    if not all((folder / f"{side}.json").exists() for side in ("surefit", work.variants[0])):
        return
    ours, theirs = (Measured.load(folder / f"{side}.json") for side in ("surefit", work.variants[0]))
    speed = ours.examples_per_second(work.epochs) / theirs.examples_per_second(work.epochs)
    print(
        f"{name:10} surefit: {speed:.2f}x the throughput, {theirs.seconds / ours.seconds:.2f}x as a whole "
        f"process, {ours.memory / theirs.memory:.0%} of the memory"
    )
    print(f"{name:10} surefit's supervisor: {ours.supervising:.1f} CPU seconds")
    if work.task == "pose":
        passed = [seconds for seconds, scores in ours.evaluations if scores[work.score] >= theirs.score]
        when = f"after {passed[0]:.0f} s, {passed[0] / theirs.seconds:.0%} of its time" if passed else "never"
        print(f"{name:10} surefit passes the peer's final {work.score} {when}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("works", nargs="+", choices=WORKS)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--keep", type=lambda text: Path(text).resolve(), default="runs/benchmarks")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--precision", choices=["fp32", "bf16", "fp16"], default="fp32")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--only", nargs="+", choices=["surefit", "best", "defaults"])
    parser.add_argument(
        "--clock", choices=["wall", "cpu"], default="wall", help="cpu suits one thread on a shared machine"
    )
    options = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = str(options.threads)
    peak = measure_peak(options.device, options.precision, options.clock)
    print(f"matmul peak: {peak / 1e9:.0f} GFLOP/s on {options.device}, threads: {options.threads}")
    for name in options.works:
        compare(name, options, peak)


if __name__ == "__main__":
    main()
