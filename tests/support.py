"""Ways to run surefit from a test: as a real command, or in this process where that is enough."""

import csv
import json
import os
import subprocess
import sys
import threading
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil
import soundfile

from surefit.api.settings import training_settings
from surefit.core.reporter import Reporter
from surefit.core.resolve import Layer

PATIENCE = 240
"""Seconds before a test gives up. It bounds a hang; it does not measure speed."""
SUREFIT = (sys.executable, "-m", "surefit")


def as_arguments(settings):
    def written(value):
        return ",".join(map(str, value)) if isinstance(value, list) else value

    return [f"{key}={written(value)}" for key, value in settings.items()]


class Command:
    """A running surefit process, with its output gathered as it comes."""

    running = []  # noqa: RUF012

    def __init__(self, *arguments, prefix=SUREFIT, env=None, **options):
        self.process = subprocess.Popen(
            [*map(str, prefix), *map(str, arguments)],
            **{"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options},
            env={**os.environ, **(env or {})},
            encoding="utf-8",
        )
        self.out = self.err = ""
        self._readers = [
            threading.Thread(target=self._gather, args=pair, daemon=True)
            for pair in (("out", self.process.stdout), ("err", self.process.stderr))
            if pair[1]
        ]
        for reader in self._readers:
            reader.start()
        Command.running.append(self)

    def _gather(self, name, stream):
        with stream:
            for line in stream:
                setattr(self, name, getattr(self, name) + line)

    def finish(self, expected=0):
        code = self.process.wait(PATIENCE)
        for reader in self._readers:
            reader.join(10)
        assert code == expected, self.err
        assert "Traceback" not in self.err, self.err
        return self

    def until(self, condition):
        """Wait for something that must happen while this command runs."""

        def met():
            ended = self.process.poll() is not None
            result = condition()
            assert result or not ended, self.err
            return result

        return wait_for(met)

    @property
    def json(self):
        return json.loads(self.out)

    @classmethod
    def end_all(cls):
        while cls.running:
            process = cls.running.pop().process
            if process.poll() is None:
                for child in psutil.Process(process.pid).children(recursive=True):
                    if not is_gone(child.pid):
                        child.kill()
                process.kill()
                process.wait()


def wait_for(condition, interval=0.01):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited too long"
        time.sleep(interval)
    return result


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def events(run, kind=None):
    path = Path(run) / "events.jsonl"
    lines = path.read_text(encoding="utf-8").split("\n")[:-1] if path.exists() else []
    return [event for event in map(json.loads, lines) if kind in (None, event["event"])]


def losses(step_events):
    """By step, the last event for each winning."""
    return {event["step"]: event["loss"] for event in step_events}


def summary(run):
    return json.loads((Path(run) / "summary.json").read_text(encoding="utf-8"))


def read_table(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def final_bits(run):
    """The best model and the last checkpoint, byte for byte."""
    last = max((Path(run) / "checkpoints").glob("step-*"))
    files = (Path(run) / "model" / "model.safetensors", *sorted(last.glob("*.safetensors")))
    return last.name, [file.read_bytes() for file in files]


class Here:
    """The engine in this process, which saves importing torch again. It keeps no events.jsonl."""

    def __init__(self, task, settings, listener=None, **together):
        from surefit.core.run_folder import RunFolder
        from surefit.engine.setup import build_context

        self.settings = training_settings([task], Layer({"hardware.device": "cpu", **settings}))
        self.run = RunFolder(self.settings.run.out)
        self.run.path.mkdir(parents=True, exist_ok=True)
        self._events = []
        reporter = Reporter(self._events.append, *([listener] if listener else []))
        self.context = build_context(self.settings, reporter, **together)

    def train(self, stop_after=None):
        from surefit.engine.trainer import Trainer

        def should_stop():
            return stop_after is not None and any(
                event["step"] >= stop_after for event in self.events("step")
            )

        self.status = Trainer(self.context, should_stop, lambda: None).run()
        return self

    def events(self, kind=None):
        return [event for event in self._events if kind in (None, event["event"])]

    def problems(self, id):
        return [event for event in self.events("problem") if event["id"] == id]


def tones(text, rng, rate=16000):
    """Each letter, and the space, is a plucked note of about a tenth of a second. Silence is at both ends."""
    notes = []
    for letter in f"_{text}_":
        seconds = np.arange(int(rate * rng.uniform(0.08, 0.14))) / rate
        notes.append(0.3 * np.exp(-40 * seconds) * np.sin(2 * np.pi * 450 * "_abcd ".index(letter) * seconds))
    sound = np.concatenate(notes)
    return sound + rng.normal(0, 0.003, len(sound))


def write_speech(folder, name, count, seed=0, rate=16000):
    """A manifest of clips in which each letter is a tone, so that a tiny model can learn them."""
    rng = np.random.default_rng(seed)
    (folder / "clips").mkdir(parents=True, exist_ok=True)
    rows = ["path,transcript"]
    for number in range(count):
        words = [
            "".join(rng.choice(list("abcd"), rng.integers(1, 4), replace=False))
            for _ in range(rng.integers(1, 4))
        ]
        text = " ".join(words)
        soundfile.write(folder / "clips" / f"{name}{number}.wav", tones(text, rng, rate), rate)
        rows.append(f"clips/{name}{number}.wav,{text}")
    (folder / f"{name}.csv").write_text("\n".join(rows) + "\n", encoding="utf-8")
    return folder / f"{name}.csv"


def predictor_of(task):
    """For the model as it is now, with the task's settings and reporter."""
    from surefit.registry import load_predictor

    with TemporaryDirectory() as folder:
        task.save(Path(folder))
        predictor = load_predictor(Path(folder), task.settings, task.reporter)
    predictor.model.eval()
    return predictor
