"""`predict`, and `load`, which gives it to Python."""

import os
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from surefit.api.loading import begin_loading, keys_read, report_unused
from surefit.api.settings import Keys, Source, overrides
from surefit.core.files import to_json
from surefit.core.outputs import OutputFolder, check_writable
from surefit.core.problems import refuse
from surefit.core.reporter import Reporter
from surefit.core.resolve import Layer, flatten, model_keys
from surefit.media.in_memory import is_in_memory
from surefit.predictor import InMemory, Request, Result
from surefit.registry import find_model, load_predictor
from surefit.reporting.console import Console

PREDICTIONS = "predictions.jsonl"


def load(model: Source, *, settings: Keys = None, **flags: Any) -> "Model":
    """Open a run folder, a model folder or a hub model, to predict with."""
    return Model(model, flags, settings)


def predict(
    model: Source,
    *inputs: Any,
    text: str | Sequence[str] = (),
    out: Source | None = None,
    rate: int | None = None,
    settings: Keys = None,
    **flags: Any,
) -> list[dict[str, Any]]:
    """As `load(model).predict(...)`, for a single use."""
    return load(model, settings=settings, **flags).predict(*inputs, text=text, out=out, rate=rate)


class Model:
    """What `load` returns."""

    def __init__(self, name: Source, flags: Mapping[str, Any], settings: Keys) -> None:
        self._given = overrides(flags, settings)
        self._reporter = Reporter()
        self._opened_with: Mapping[str, Any] = {}
        with Console() as console, console.following(self._reporter):
            self._open = OpenModel(name, self._given, self._reporter)

    def predict(
        self,
        *inputs: Any,
        text: str | Sequence[str] = (),
        out: Source | None = None,
        rate: int | None = None,
        settings: Keys = None,
        **flags: Any,
    ) -> list[dict[str, Any]]:
        """One result for each input, in order. An input that cannot be read has `error` in its result.

        An input is a path, a file's bytes, an array of samples or pixels, a PIL image, or a list of those.
        `rate` is that of arrays of samples, in Hz. Settings and flags given here hold for this call.
        """
        paths = list(_flattened(inputs, rate))
        changes = overrides(flags, settings).values
        with Console() as console, console.following(self._reporter):
            if changes != self._opened_with:
                self._open.change(overrides({}, {**self._given.values, **changes}))
                self._opened_with = changes
            return list(self._open.predict(paths, [text] if isinstance(text, str) else text, out))


class OpenModel:
    """A predictor on its device."""

    def __init__(self, name: Source, given: Layer, reporter: Reporter, verb: str = "predict") -> None:
        self._name, self._reporter, self._verb = name, reporter, verb
        self._load(given)

    def _load(self, given: Layer) -> None:
        folder, settings, hardware = begin_loading(self._name, given, self._verb, self._reporter)
        self.predictor = load_predictor(folder, settings, self._reporter)
        self.predictor.move_to(hardware.device)
        self._folder, self._settings = folder, settings
        self._hardware = hardware.suited_to(self.predictor.model, settings.hardware.precision)

    def change(self, given: Layer) -> None:
        """Take other settings. The weights are read again only if more than the decoding differs."""
        _, settings = find_model(str(self._folder), given, self._reporter)
        before = flatten(self._settings)
        changed = {key for key, value in flatten(settings).items() if value != before.get(key)}
        names_a_model = not changed.isdisjoint(model_keys(settings))
        # A predictor that amends its settings, as a cascade does, must do so again.
        is_amended = self.predictor.settings is not self._settings
        if names_a_model or is_amended or not all(key.startswith("decode.") for key in changed):
            self._load(given)
        else:
            self.predictor.settings = self._settings = settings

    def predict(
        self, inputs: Sequence[Any], texts: Sequence[str], out: Source | None, direction: str | None = None
    ) -> Generator[Result, None, None]:
        report_unused(keys_read(self._settings, "predict"), self.predictor.unused_keys(), self._reporter)
        folder = None if out is None else Path(out).expanduser()
        if folder:
            check_writable(folder)
        self._reporter.phase("predicting")
        given = [str(item) if isinstance(item, os.PathLike) else item for item in inputs]
        results = self._in_modes(self.predictor.predict(Request(given, list(texts), folder, direction)))
        yield from _recorded(results, OutputFolder(folder, self._reporter.problem)) if folder else results

    @property
    def folder(self) -> Path:
        return self._folder

    @contextmanager
    def modes(self) -> Iterator[None]:
        import torch

        with torch.no_grad(), self._hardware.autocast():
            yield

    def _in_modes(self, results: Iterator[Result]) -> Iterator[Result]:
        while True:
            # Around each result and not the loop, so that these modes do not leak to the caller.
            with self.modes():
                result = next(results, None)
            if result is None:
                return
            yield result


def _recorded(results: Iterator[Result], folder: OutputFolder) -> Iterator[Result]:
    """Errors alone, as from a mistyped name, do not replace earlier results."""
    held, replaces = "", not (folder.path / PREDICTIONS).exists()
    with folder.stream(PREDICTIONS) as append:
        for result in results:
            held += to_json(result) + "\n"
            if replaces := replaces or "error" not in result:
                append(held)
                held = ""
            yield result
        if replaces:
            append("")


def _flattened(inputs: Iterable[Any], rate: int | None) -> Iterator[Any]:
    for item in inputs:
        if is_in_memory(item):
            yield InMemory(item, rate)
        elif isinstance(item, str | os.PathLike):
            yield item
        elif isinstance(item, Iterable):
            yield from _flattened(item, rate)
        else:
            fix = "Give paths, a file's bytes, arrays of samples or pixels, or PIL images."
            raise refuse("usage", repr(item)[:60], f"a {type(item).__name__} is not an input", fix)
