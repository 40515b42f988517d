"""Run folders written by hand, for histories that would take too long to bring about."""

import re
from html.parser import HTMLParser

import numpy as np
import soundfile
from PIL import Image

from surefit.core.files import to_json
from surefit.core.run_folder import RunFolder

PLAN = {
    "event": "plan",
    "task": "asr",
    "model": "tiny",
    "parameters": 1000,
    "trainable_parameters": 1000,
    "train_examples": 100,
    "train_size": 300.0,
    "unit": "seconds",
    "valid_examples": 10,
    "valid_source": "held out",
    "example": None,
    "device": "cpu",
    "device_name": "1 thread",
    "precision": "fp32",
    "precision_reason": "asked for",
    "backend": None,
    "world_size": 1,
    "steps": 100,
    "epochs": 4.0,
    "examples_per_step": 4.0,
    "lr": 0.001,
    "resume_step": 0,
    "estimated_seconds": 60.0,
    "out": "run",
}


def start(step=0):
    return {"event": "start", "step": step}


def step(number, loss=1.0, lr=0.001, **more):
    return {"event": "step", "step": number, "loss": loss, "lr": lr, "terms": {"ctc": loss}, **more}


def evaluation(step, best=False, metrics=None, **more):
    metrics = metrics or {"wer": 0.5, "loss": 1.0}
    return {"event": "eval", "step": step, "metrics": metrics, "best": best, "count": 10, **more}


def problem(id, cause, severity="warning", where="here", fix="Mend it."):
    return {"event": "problem", "id": id, "where": where, "cause": cause, "fix": fix, "severity": severity}


def end(status, refused=False):
    return {"event": "end", "status": status, "refused": refused}


def write_run(folder, events):
    """One event a second."""
    run = RunFolder(folder)
    run.samples.mkdir(parents=True, exist_ok=True)
    run.record.write_text('{"format": 1, "surefit": "0.1.0", "asked": {}}', encoding="utf-8")
    with run.events.open("w", encoding="utf-8", newline="\n") as file:
        for time, event in enumerate(events, 1):
            file.write(to_json({"event": event["event"], "time": time, **event}, ascii_only=True) + "\n")
    return run


def write_tones(path, pitches, rate=8000):
    """One second of each."""
    seconds = np.arange(rate) / rate
    soundfile.write(path, np.concatenate([0.4 * np.sin(2 * np.pi * hz * seconds) for hz in pitches]), rate)
    return path


def write_noise(path, size):
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (*size[::-1], 3), dtype=np.uint8)).save(path)
    return path


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self._texts = [], []
        self.feed(re.sub(r"<style>.*?</style>", "", path.read_text(encoding="utf-8"), count=1, flags=re.S))
        self.text = " ".join("".join(self._texts).split())

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self._texts.append(data)

    def all(self, name):
        return [attributes for tag, attributes in self.tags if tag == name]
