"""Train with surefit and with a peer in turn, on the same model, data, batch, precision and threads.

    python benchmarks/compare.py WORK... --data FOLDER

FOLDER holds the data sets that docs/benchmarks.md describes. Each peer is installed from PyPI into an
environment of its own under --keep, on first use.
"""

import argparse
import json
import math
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

from measuring import Job, Machine, Measured, load_runs, run_in_turns, save_runs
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
            settings={**work.settings, "model.lora": 0, "eval.limit": 1},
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


def new_job(side: str, work: Work, job: dict[str, object], folder: Path) -> Job:
    out = folder / side
    shutil.rmtree(out, ignore_errors=True)
    # A cache of its own, so that no run is helped by an earlier one.
    cold = {**QUIET, "SUREFIT_CACHE": str(out / "cache"), "YOLO_CONFIG_DIR": str(out)}
    return Job(command(side, work, {**job, "out": str(out)}, folder.parent), out, cold)


def final_score(work: Work, out: Path, data: Path, device: str) -> float:
    """By surefit's scorer wherever it can open the peer's model, so that both are judged alike."""
    if not work.score:
        return math.nan
    if (own := out / "score.json").exists():
        return json.loads(own.read_bytes())[work.score]
    settings = {key: value for key, value in work.settings.items() if key != "model.lora"}
    return surefit.evaluate(out / "model", data, settings=settings, device=device)[work.score]


def compare(name: str, options: argparse.Namespace, machine: Machine) -> None:
    work, folder = WORKS[name], options.keep / name
    (folder / "data").mkdir(parents=True, exist_ok=True)
    data = work.write_data(options.data.resolve(), folder / "data")
    job = {
        **{key: str(path) for key, path in data.items()},
        **vars(machine),
        "model": starting_model(work, data, folder),
        "epochs": work.epochs,
        "batch-size": work.batch,
        "lr": work.lr,
        "lora": work.settings.get("model.lora"),
    }
    sides = ["surefit", *work.variants]
    runs: dict[str, list[Measured]] = {side: [] for side in sides if side in (options.only or sides)}
    groups = [[side] for side in runs] if options.apart else [[*runs]]
    for group in groups * options.rounds:
        print(f"{name}: running {', '.join(group)} at {time.strftime('%H:%M')}", file=sys.stderr)
        jobs = {side: new_job(side, work, job, folder) for side in group}
        run_in_turns([*jobs.values()], machine)
        for side in group:
            found = jobs[side].measured()
            found.score = final_score(work, folder / side, data.get("test", data["valid"]), machine.device)
            runs[side].append(found)
            save_runs(runs[side], folder / f"{side}.json")
    # A side that --only left out is shown as it last ran.
    show(name, {side: found for side in sides if (found := load_runs(folder / f"{side}.json"))})


def figures(work: Work, runs: list[Measured], example_size: float) -> dict[str, float]:
    """The median of each over the rounds."""

    def of(run: Measured) -> dict[str, float]:
        examples, peak = run.later_epochs(work.epochs)
        return {
            "rate": examples * example_size,
            "peak": peak,
            "memory": run.memory,
            "first step": run.steps[0][0],
            "seconds": run.seconds,
            "score": run.score,
        }

    each = list(map(of, runs))
    return {key: median(own[key] for own in each) for key in each[0]}


def show(name: str, runs: dict[str, list[Measured]]) -> None:
    work, sample = WORKS[name], next(iter(runs.values()))[0]
    sides = {side: figures(work, own, sample.example_size) for side, own in runs.items()}
    for side, own in sides.items():
        share = f"{own['rate'] * work.flops / own['peak']:.0%}" if work.flops else "-"
        print(
            f"{name:10} {side if side == 'surefit' else f'{work.peer}, {side}':18}"
            f"{own['rate']:9.2f} {sample.unit}/s  {share} of {own['peak'] / 1e9:.0f} GFLOP/s  "
            f"{own['memory'] / 1e9:5.2f} GB  first step {own['first step']:5.1f} s  "
            f"in all {own['seconds']:5.0f} s  {work.score or 'no score:'} {own['score']:.3f}"
        )
    ours = sides.pop("surefit", None)
    for side, theirs in sides.items() if ours else ():
        ratio = {key: ours[key] / theirs[key] for key in ours if key != "score"}
        print(
            f"{name:10} against {side}: {ratio['rate']:.2f}x the throughput, "
            f"{1 / ratio['seconds']:.2f}x as a whole process, {ratio['memory']:.0%} of the memory"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("works", nargs="+", choices=WORKS)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--keep", type=lambda text: Path(text).resolve(), default="runs/benchmarks")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--precision", choices=["fp32", "bf16", "fp16"], default="fp32")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--apart", action="store_true", help="one whole run after another: less memory")
    parser.add_argument("--only", nargs="+", choices=["surefit", "best", "defaults"])
    parser.add_argument(
        "--clock", choices=["wall", "cpu"], default="wall", help="cpu suits one thread on a shared machine"
    )
    options = parser.parse_args()
    machine = Machine(options.device, options.precision, options.threads, options.clock)
    machine.prepare()
    for name in options.works:
        compare(name, options, machine)


if __name__ == "__main__":
    main()
