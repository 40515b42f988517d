"""An explicit setting wins, is refused, or is reported as unused: every key, on every model family.

A new key joins by itself, with a value derived from its type. One that needs particular data or company
gets a line in `TRIALS`.
"""

import itertools
import json
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from fnmatch import fnmatch
from fractions import Fraction
from pathlib import Path
from typing import Literal, get_args, get_origin

import numpy as np
import pytest
import soundfile
import torch
import transformers
import yaml
from pydantic import ValidationError

import surefit
from surefit.api.evaluate import score_model
from surefit.api.predict import OpenModel
from surefit.core.cache import cache_root
from surefit.core.reporter import Reporter
from surefit.core.resolve import Layer, flatten, schema_keys, with_values
from surefit.core.settings import ALTERNATIVES
from surefit.decoding import beam
from surefit.engine import dataloader
from surefit.media.image import read_image
from surefit.media.video import VideoWriter
from surefit.registry import BUILT_IN, task_spec
from surefit.tasks.pose.demo import write_scenes
from tests.models.ctc.stand_ins import publish
from tests.models.text.stand_ins import marian, t5
from tests.support import Here, final_bits, tones, write_speech
from tests.tasks.speech_to_text.stand_ins import write_speech2text, write_whisper
from tests.tasks.text.corpora import write_text
from tests.tasks.tts.vits_stand_ins import SHALLOW, brief_pitch_search, write_mms

TESTS = Path(__file__).parents[1]
NOT_TRIED = {
    "task": None,
    "run.out": None,
    "report.to": "test_trackers.py",
    "hardware.compile": "test_device.py",
    "checkpoint.wait_for_space": "test_faults.py",
    "hardware.parallel": "test_strategies.py",
    "launch.procs": "test_many_processes.py",
    "launch.nodes": "test_nodes.py",
    "launch.node_rank": "test_topology.py",
    "launch.coordinator": "test_topology.py",
    "launch.join_timeout": "test_nodes.py",
    "launch.stall_timeout": "test_supervision.py",
    "launch.restarts": "test_supervision.py",
}
"""In training, these act on processes and faults, whatever the model. The file that tests each is given."""


OFF_UNLESS_GIVEN = {
    *itertools.chain(*ALTERNATIVES),
    *("data.limit", "eval.limit", "train.patience", "launch.node_rank", "launch.coordinator"),
    *("decode.translator", "eval.recogniser", "data.text", "decode.prompt", "decode.words"),
    *("model.teacher", "model.reverse", "data.source_text"),
}


def speech(folder):
    """With capitals, marks, two speakers, two folders and a row whose clip is missing."""
    paths = {}
    for name, count in (("train", 5), ("valid", 3), ("other", 2)):
        manifest = write_speech(folder / name, name, count, seed=count, rate=8000)
        rows = [line.split(",") for line in manifest.read_text(encoding="utf-8").splitlines()[1:]]
        (manifest.parent / rows[0][0]).rename(manifest.parent / "moved.wav")
        rows = [["moved.wav", "ABCI::b!"], [rows[1][0], "a"], *rows[2:], ["missing.wav", "a"]]
        lines = [f"{path},{text},{text[::-1]} abc,s{n % 2}" for n, (path, text) in enumerate(rows)]
        manifest.write_text("\n".join(["path,transcript,translation,speaker", *lines]), encoding="utf-8")
        paths[f"data.{name}"] = manifest
    soundfile.write(folder / "long.wav", tones("ab cd dc ba abc", np.random.default_rng(0)), 16000)
    return paths, "long.wav"


def text(folder):
    paths = {}
    for name, count in (("train", 6), ("valid", 3), ("other", 2)):
        paths[f"data.{name}"] = write_text(folder, name, count, skip=count)
        for language, line in (("en", "Far. " * 700), ("hi", "दूर"), ("kn", "ಮನೆ")):
            with (folder / f"{name}.{language}").open("a", encoding="utf-8") as file:
                file.write(f"{line}\n" * (1 if language == "kn" or name == "other" else 2))
    for name in ("train", "valid"):
        with (folder / f"{name}.kn").open("ab") as file:
            file.write(b"\xe0 is damaged\n")
    return paths, "My house is far. मेरा <mask> ನನ್ನ"


def scenes(folder):
    paths = {
        f"data.{name}": write_scenes(folder / name, count, count, side=64, seed=count)
        for name, count in (("train", 5), ("valid", 3), ("other", 2))
    }
    for name in ("train", "valid"):
        for split in ("train", "val"):
            (folder / name / "labels" / split / "0.txt").unlink()
    for path in (folder / "train" / "labels" / "train").iterdir():
        path.write_text(re.sub(r" 2\n", " 0\n", path.read_text(encoding="utf-8")), encoding="utf-8")
    with ExitStack() as stack:
        VideoWriter(folder / "clip.mp4", Fraction(5), stack).add(
            read_image(folder / "valid/images/val/1.jpg")[0]
        )
    return paths, "clip.mp4"


def resnet(folder):
    config = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[8] * 4, depths=[1] * 4)
    transformers.ResNetModel(config).save_pretrained(folder)


def vocoder(folder):
    config = transformers.SpeechT5HifiGanConfig(upsample_initial_channel=16, initializer_range=0.2)
    transformers.SpeechT5HifiGan(config).save_pretrained(folder)


def made(write):
    return lambda folder: (folder.mkdir(), write(folder))


def whisper(folder):
    """It can write only letters, so that case and marks in the truth show in its error rates."""
    generation = transformers.GenerationConfig.from_pretrained(write_whisper(folder))
    letters = transformers.AutoTokenizer.from_pretrained(folder).convert_tokens_to_ids(list("abc"))
    model = transformers.WhisperForConditionalGeneration.from_pretrained(folder)
    with torch.no_grad():
        model.model.decoder.layer_norm.bias[0] = 10
        model.proj_out.weight[letters, 0] = 1
    model.generation_config = generation
    model.save_pretrained(folder)


FAMILIES = {
    "ctc-new": ("asr", speech, None, {}),
    "ctc": ("asr", speech, lambda folder: publish(folder, "wav2vec2"), {}),
    "ctc-one-epoch": ("asr", speech, lambda folder: publish(folder, "w2v-bert"), {"train.epochs": 1}),
    "whisper-one-epoch": ("asr", speech, whisper, {"train.epochs": 1}),
    "whisper-st": ("st", speech, whisper, {"data.whisper_padding": 0.2}),
    "speech-transformer": ("asr", speech, lambda folder: write_speech2text(folder, ["abcd ié"]), {}),
    "speech-transformer-new": ("st", speech, None, {}),
    "translate-new": ("translate", text, None, {"data.langs": "en-hi"}),
    "translate-t5": ("translate", text, made(t5), {"data.langs": "en-hi"}),
    "denoise": ("denoise", text, None, {"data.langs": "hi,kn"}),
    "tts": ("tts", speech, None, {"data.langs": "en", "eval.sentences": ["a"]}),
    "vits": ("tts", speech, lambda folder: write_mms(folder, sizes=SHALLOW), {"train.priming_steps": 0}),
    "pose-new": ("pose", scenes, None, {"decode.max_objects": 5}),
    "pose-resnet": ("pose", scenes, resnet, {"data.image_size": 64, "decode.max_objects": 5}),
}
ENGINE = ("run.", "train.", "batch.", "optim.", "checkpoint.", "hardware.")
BASE = {"train.steps": 2, "batch.examples": 2, "data.max_skipped": 0.5, "hardware.device": "cpu"}
SHORT_SEARCH = {"decode.max_tokens": 6, "decode.beam": 1}
TRIALS = {
    "model.freeze": (["*0"], {}),
    "model.language": ("zh", {"data.langs": "es"}),
    "model.vocab_size": (262, {}),
    "model.add_langs": (["sat", "en", "hi"], {}),
    "data.limit": (1, {}),
    "run.seed": (3, {"eval.limit": 1}),
    "data.sampling_temperature": (0.1, {"train.epochs": 1}),
    "train.ema": (0.1, {}),
    "data.max_skipped": (0.01, {}),
    "data.encoding": ("utf-16", {}),
    "data.max_seconds": (0.9, {}),
    "data.max_tokens": (9, {"data.max_skipped": 1}),
    "data.prefix": ("so", {}),
    "data.shuffle_sentences": (True, {"data.mask_ratio": 0.1}),
    "data.cache_gb": (0, {}),
    "data.speakers": ("one", {}),
    "data.phonemes": (True, {"data.langs": "en"}),
    "data.zoom": (2, {}),
    "decode.animals": (1, {"decode.min_score": 0.001}),
    "decode.track": (False, {"decode.min_score": 0.001}),
    "data.unlabelled_points": ("unknown", {}),
    "decode.smooth": (2, {"decode.track": False}),
    "decode.max_gap": (2, {"decode.track": False}),
    "decode.split": (True, {}),
    "data.clean": (True, {}),
    "data.sigmas": ([5], {}),
    "data.image_size": (96, {}),
    "train.time": ("0.01s", {}),
    "train.average": (2, {"train.steps": 3, "eval.every": 1, "train.average": 1}),
    "train.epochs": (2, {}),
    "batch.examples": (1, {}),
    "batch.seconds": (0.1, {}),
    "batch.tokens": (1, {}),
    "batch.micro": (0.1, {}),
    "optim.warmup": (0.9, {}),
    "optim.schedule": ("constant", {}),
    "optim.clip": (1e-4, {}),
    "optim.eps": (0.1, {}),
    "eval.every": (1, {}),
    "eval.limit": (1, {}),
    "eval.sentences": (["ab"], {}),
    "checkpoint.every": (1, {}),
    "hardware.device": ("cuda:99", {}),
    "hardware.precision": ("tf32", {}),
    "hardware.threads": (2, {}),
    "hardware.loaders": (1, {}),
    "hardware.memory": ("1MB", {}),
    "model.lora": (2, {}),
    "model.quantize": ("4bit", {}),
    "model.gradient_checkpointing": (True, {}),
    "data.tier": (["A"], {}),
    "data.translation_tier": (["A"], {}),
    "data.columns": ({"transcript": "translation", "translation": "transcript"}, {}),
    "decode.prompt": ("so", {}),
    "decode.find_speech": (True, {"decode.segment_seconds": 1}),
    "text.keep": (":", {}),
    "audio.rate": (12000, {}),
    "audio.bands": (20, {}),
    "audio.hop": (64, {}),
    "audio.window": (256, {}),
    "audio.low": (100, {}),
    "audio.high": (3000, {}),
    "audio.trim_db": (10, {}),
    "decode.length_penalty": (0.2, {"decode.beam": 2}),
    "decode.max_tokens": (3, {}),
    "decode.segment_seconds": (1, {}),
    "decode.subtitles": (["srt"], {}),
    "model.discriminator_width": (128, {"train.anchored_steps": 1}),
    "train.anchored_steps": (1, {}),
    "data.spell_numbers": (False, {"data.langs": "en"}),
    "decode.speaker": ("s1", {}),
    "decode.speed": (0.3, {}),
    "decode.min_score": (0.9, {"decode.min_score": 0.001}),
    "decode.max_overlap": (0.01, {"decode.min_score": 0.001}),
    "decode.max_objects": (1, {"decode.min_score": 0.001}),
}
"""A value, and the other settings under which it shows."""
LANGUAGES = {
    "asr": "tr",
    "st": "es-zh",
    "translate": "en-hi,en-kn",
    "denoise": "hi",
    "tts": "tr",
    "pose": "en",
}


@pytest.fixture(scope="module", autouse=True)
def brief_search():
    with brief_pitch_search():
        yield


@pytest.fixture(scope="module", autouse=True)
def disk_to_spare():
    """Else what is cached would depend on how full this machine's disk is."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("surefit.core.cache.SPARE_DISK", 0)
        yield


@pytest.fixture(scope="module")
def helpers(tmp_path_factory):
    """The models that some keys name."""
    folder = tmp_path_factory.mktemp("helpers")
    made(marian)(folder / "decode.translator")
    publish(folder / "eval.recogniser", "wav2vec2")
    vocoder(folder / "decode.vocoder")
    return {path.name: path for path in folder.iterdir()}


def marked(name):
    slow = [] if name == "ctc-one-epoch" else [pytest.mark.slow]
    return pytest.param(name, marks=[pytest.mark.xdist_group(name), *slow])


@pytest.fixture(scope="module", params=list(map(marked, FAMILIES)))
def family(request, tmp_path_factory, helpers):
    return Family(request.param, tmp_path_factory.mktemp("family"), helpers)


class Family:
    def __init__(self, name, folder, helpers):
        task, write_data, write_model, own = FAMILIES[name]
        self.name, self.task, self.folder, self._numbers = name, task, folder, itertools.count()
        data, line = write_data(folder)
        if task == "tts":
            for manifest in data.values():
                manifest.write_bytes(manifest.read_bytes().replace(b"::b!,", b"1!,"))
        self.input = folder / "input.txt"
        self.input.write_text("Ab ca 2." if task == "tts" else line, encoding="utf-8")
        self.words = folder / "words.txt"
        self.words.write_text("dd cc\n", encoding="utf-8")
        other = data.pop("data.other")
        if write_model:
            write_model(folder / "base")
        self.keys = schema_keys(task_spec(task).settings)
        search = SHORT_SEARCH if "decode.max_tokens" in self.keys else {}
        model = {"model.name": folder / "base" if write_model else "tiny"}
        self.settings = overlaid({**BASE, **search, **data, **model}, own)
        self.run = self.trained(self.settings)
        # Batch norm's statistics improve a pose model even at a rate of nothing.
        rate = {"optim.lr": 0.1, "optim.warmup": 0.9} if task == "pose" else {"optim.lr": 1e-30}
        stagnant = {**rate, "train.steps": 4, "eval.every": 1}
        self.trials = {
            **TRIALS,
            **{key: (path, {}) for key, path in helpers.items()},
            # A random voice has no pitch, so only a listener can tell these.
            **dict.fromkeys(
                ("decode.variation", "decode.contrast"), (2, {"eval.recogniser": helpers["eval.recogniser"]})
            ),
            "data.train": (other, {}),
            "data.valid": (other, {}),
            "data.mix": ([{"train": str(other)}], {}),
            "decode.write": (["coco" if task == "pose" else "eaf"], {}),
            **dict.fromkeys(("data.text", "data.source_text", "decode.lm", "decode.words"), (self.words, {})),
            **dict.fromkeys(("model.teacher", "model.reverse"), (helpers["decode.translator"], {})),
            "data.langs": (LANGUAGES[task], {}),
            "train.patience": (1, stagnant),
            "model.name": (self.run.run.path, {}),
            "eval.metric": ("rouge1" if task == "translate" else "none-such", {}),
        }

    def new_folder(self):
        return self.folder / f"out-{next(self._numbers)}"

    def trained(self, settings):
        return Here(self.task, {**settings, "run.out": self.new_folder()}).train()

    def trial(self, key):
        if key in self.trials:
            return self.trials[key]
        now = flatten(self.run.context.settings)[key]
        kinds = (self.keys[key].annotation, *get_args(self.keys[key].annotation))
        choices = [choice for kind in kinds if get_origin(kind) is Literal for choice in get_args(kind)]
        values = choices or ([not now] if bool in kinds else [0.3, 0.6, 2, 3, 40])
        for value in values:
            with suppress(ValidationError):
                if value != now and with_values(self.run.context.settings, {key: value}):
                    return value, {}
        pytest.fail(f"no value can be derived for {key}: add one to TRIALS")

    def train(self, settings, observe):
        def listen(event):
            if event["event"] == "step":
                observe(event["loss"], event["lr"])
            elif event["event"] == "eval":
                observe(event["step"], event["metrics"], event["samples"], event["details"])
            elif event["event"] == "problem":
                observe(warning=event["where"])

        run = Here(self.task, {**settings, "run.out": self.new_folder()}, listen).train()
        images_in_memory = len(getattr(getattr(run.context.task, "_scenes", None), "_kept", ()))
        records = ("run.json", "config.yaml", "surefit.json", "state.json")
        observe(contents(run.run.path, leave_out=records), images_in_memory)
        self.predict({}, observe, run.run.path)  # Some keys travel with the model, and show only in its use.

    def evaluate(self, settings, observe):
        given = Layer({"data.max_skipped": 0.5, **settings})
        observe(score_model(self.run.run.path, self.settings["data.valid"], given, warnings_to(observe)))

    def predict(self, settings, observe, model=None):
        out = self.new_folder()
        opened = OpenModel(model or self.run.run.path, Layer(settings), warnings_to(observe))
        results = list(opened.predict([self.input], [], out))
        observe(json.dumps(results).replace(out.name, ""), contents(out, leave_out=("predictions.jsonl",)))


class Heeded(BaseException):
    """Ends a trial as soon as its key has shown an effect, or been named in a warning."""


def observations(verb, settings, key=None, usual=None):
    """Every result, with a trace of how the model was run up to it."""
    seen = []

    def observe(*results, warning=None):
        if warning is None:
            seen.append((results, trace()))
        if key and (warning.startswith(key) if warning else seen != usual[: len(seen)]):
            raise Heeded

    with watching() as trace:
        verb(settings, observe)
    return seen


def warnings_to(observe):
    return Reporter(lambda event: event["event"] == "problem" and observe(warning=event["where"]))


def overlaid(settings, changes):
    withdrawn = {key for group in ALTERNATIVES if changes.keys() & group for key in group}
    return {key: value for key, value in settings.items() if key not in withdrawn} | changes


def contents(folder, leave_out):
    files = (path for path in sorted(folder.rglob("*")) if path.is_file() and path.name not in leave_out)
    files = (path for path in files if not path.name.startswith("."))
    return {path.relative_to(folder): hash(path.read_bytes()) for path in files}


@contextmanager
def watching():
    """What a model of random weights may hide in its outputs: its inputs, its search, threads and caches."""
    calls = []

    def note(module, inputs):
        tokens = [t.tolist() for t in inputs if torch.is_tensor(t) and not t.is_floating_point()]
        shapes = [t.shape for t in inputs if torch.is_tensor(t)]
        calls.append((type(module), shapes, tokens))

    features = cache_root() / "log-mel"
    shutil.rmtree(features, ignore_errors=True)

    def counted_pool(threads, *rest):
        calls.append(threads)
        return ThreadPoolExecutor(threads, *rest)

    def noted_beams(prompts, limits, length, decode, end):
        calls.append((limits, decode if decode.beam > 1 else decode._replace(length_penalty=None)))
        return beams(prompts, limits, length, decode, end)

    dataloader.ThreadPoolExecutor, beams, beam._Beams = counted_pool, beam._Beams, noted_beams
    try:
        with torch.nn.modules.module.register_module_forward_pre_hook(note):
            yield lambda: (hash(repr(calls)), torch.get_num_threads(), len(list(features.glob("*/*/*"))))
    finally:
        dataloader.ThreadPoolExecutor, beam._Beams = ThreadPoolExecutor, beams
        torch.set_num_threads(1)


def ignored_keys(family, verb, base, keys):
    usual, ignored = {}, []
    for key in keys:
        value, company = family.trial(key)
        plain = overlaid(base, {name: each for name, each in company.items() if name in family.keys})
        if repr(plain) not in usual:
            usual[repr(plain)] = observations(verb, plain)
        try:
            observations(verb, overlaid(plain, {key: value}), key, usual[repr(plain)])
            ignored.append(key)
        except surefit.SurefitError as error:  # For a derived value, this should not be about its range.
            assert key in family.trials or error.problems[0].id != "setting-invalid", error
        except Heeded:
            pass
    return ignored


def test_training_ignores_no_key(family):
    """The engine's own keys are tried on one family of each task."""
    is_first = family.name == next(name for name, (task, *_) in FAMILIES.items() if task == family.task)
    keys = [key for key in family.keys if key not in NOT_TRIED and (is_first or not key.startswith(ENGINE))]
    assert ignored_keys(family, family.train, family.settings, keys) == []


@pytest.mark.parametrize("verb", ["evaluate", "predict"])
def test_using_a_model_ignores_no_key(family, verb):
    keys = [key for key in family.keys if key not in (*NOT_TRIED, "model.name")]
    assert ignored_keys(family, getattr(family, verb), {}, keys) == []


def test_a_run_gives_the_same_results_twice(family):
    """Else every key would seem to change something."""
    for verb, settings in ((family.train, family.settings), (family.evaluate, {}), (family.predict, {})):
        assert observations(verb, settings) == observations(verb, settings)


def test_every_automatic_choice_is_in_the_plan_and_the_config_with_its_reason(family):
    [plan], config = family.run.events("plan"), family.run.run.config.read_text(encoding="utf-8")
    stored = dict(pairs_of(yaml.safe_load(config)))
    for key, choice in plan["choices"].items():
        assert re.search(
            rf"(?m)^  {key.partition('.')[2]}: .*  # .*{re.escape(choice['reason'])}$", config
        ), key
        assert stored[key] in (choice["value"], None, "auto", [])
    unused = family.run.context.task.unused_keys()
    unexplained = {
        key
        for key, value in flatten(family.run.settings).items()
        if value in (None, "auto") and key not in plan["choices"] and not any(fnmatch(key, p) for p in unused)
    }
    assert unexplained <= OFF_UNLESS_GIVEN


def test_the_config_repeats_the_run_without_a_warning(family):
    again = Here(family.run.run.config, {"run.out": family.new_folder()}).train()
    assert final_bits(again.run.path) == final_bits(family.run.run.path)
    assert not again.problems("setting-unused") or family.run.problems("setting-unused")


def test_every_task_is_walked_and_every_key_left_out_is_tested_elsewhere():
    assert {task for task, *_ in FAMILIES.values()} == set(BUILT_IN)
    for key, name in NOT_TRIED.items():
        if name:
            [file] = TESTS.rglob(name)
            text, short = file.read_text(encoding="utf-8"), key.partition(".")[2]
            assert short in text or short.replace("_", "-") in text, key


def pairs_of(config):
    for section, values in config.items():
        yield from (
            ((f"{section}.{name}", value) for name, value in values.items()) if section != "task" else ()
        )
