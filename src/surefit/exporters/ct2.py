"""CTranslate2: Whisper as a folder that faster-whisper opens, and text models with their tokenizer."""

import copy
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import ctranslate2
import numpy as np
import torch

from surefit.core.exports import ORIGINAL, card_for
from surefit.core.files import read_json, write_json
from surefit.core.model_folder import CARD
from surefit.core.problems import refuse
from surefit.core.settings import Settings
from surefit.data.text.languages import Direction
from surefit.exporters import REPORT_IT, converting
from surefit.media.audio import Samples
from surefit.models.text import layouts
from surefit.models.text.model import TextModel
from surefit.models.whisper.model import Whisper
from surefit.runtimes.ct2_text import VOCABULARY

DIRECTIONS = "directions.json"
_DESCRIPTIONS = (".json", ".txt", ".model", ".spm")
_SENTENCES = ("A man and a dog are walking along the river.", "Two children play, and 3 others watch them.")
_TOKENS_COMPARED = 24
_TOLERANCE, _INT8_TOLERANCE = 0.01, 0.35


def _convert(network: Any, tokenizer: Any, folder: Path, int8: bool, model: str) -> None:
    class Loaded(ctranslate2.converters.TransformersConverter):
        """Converts the model that surefit has opened, with its checks, and reads no weights itself."""

        def load_model(self, *_: object, **__: object) -> object:
            # It changes the config, and quantises in place.
            shared = {} if int8 else {id(weight): weight for weight in network.parameters()}
            return copy.deepcopy(network, shared)

        def load_tokenizer(self, *_: object, **__: object) -> object:
            return tokenizer

    with converting(model):
        Loaded(network.name_or_path).convert(str(folder), quantization="int8" if int8 else None, force=True)


def keep_original(settings: Settings, folder: Path) -> None:
    """The model's configs and tokenizer, with which `predict` opens the export."""
    (kept := folder / ORIGINAL).mkdir()
    for file in Path(settings.model.name or "").iterdir():
        if file.suffix in _DESCRIPTIONS and not file.name.startswith(".") and ".index." not in file.name:
            shutil.copyfile(file, kept / file.name)
    write_json(kept / CARD, card_for(settings))


def write_whisper(whisper: Whisper, folder: Path, int8: bool, model: str) -> None:
    _convert(whisper.network, whisper.tokenizer, folder, int8, model)
    whisper.tokenizer.backend_tokenizer.save(str(folder / "tokenizer.json"))
    whisper.extractor.save_pretrained(folder)
    config = read_json(folder / "config.json")
    write_json(
        folder / "config.json",
        {key: [] if value is None and "suppress" in key else value for key, value in config.items()},
    )


@torch.no_grad()
def compare_whisper(whisper: Whisper, folder: Path, int8: bool, speech: Samples, model: str) -> float:
    """The encoder's relative error or, if greater, by how much PyTorch prefers another token."""
    features = whisper.extractor(speech, sampling_rate=whisper.rate, return_tensors="np").input_features
    with converting(model):
        converted = ctranslate2.models.Whisper(str(folder), intra_threads=torch.get_num_threads())
        states = converted.encode(ctranslate2.StorageView.from_array(np.ascontiguousarray(features)))
        most = min(2 * _TOKENS_COMPARED, whisper.room)
        [found] = converted.generate(
            states, [whisper.prompt], beam_size=1, max_length=most, suppress_blank=False, suppress_tokens=[]
        )
    tokens = torch.tensor([[*whisper.prompt, *found.sequences_ids[0]]])
    expected = whisper.network(input_features=torch.from_numpy(features), decoder_input_ids=tokens)
    chances = expected.logits[0, len(whisper.prompt) - 1 : -1].softmax(1)
    regrets = chances.amax(1) - chances.gather(1, tokens[0, len(whisper.prompt) :, None])[:, 0]
    own = expected.encoder_last_hidden_state.numpy()
    worst = max([float(np.linalg.norm(np.array(states) - own) / np.linalg.norm(own)), *regrets.tolist()])
    return _within_tolerance(worst, int8, model)


def write_text(
    text: TextModel,
    directions: Sequence[Direction],
    prefixes: Sequence[str],
    folder: Path,
    int8: bool,
    model: str,
) -> None:
    """The first direction is the one that the tokenizer frames. directions.json has the tokens for all."""
    processor, config = text.processor, text.network.config
    names = {id: token for token, id in processor.vocabulary.items()}
    # transformers 5 dropped these from its configs, and the converter still reads them.
    config.normalize_before, config.normalize_embedding = config.model_type == "mbart", True
    tokenizer = copy.copy(processor.tokenizer)
    if config.model_type in ("bart", "mbart"):  # For the others, the converter names any spare rows itself.
        tokenizer.get_vocab = lambda: {names.get(id, f"<unused_{id}>"): id for id in range(config.vocab_size)}
    _convert(text.network, tokenizer, folder, int8, model)
    frames = [processor.frames(direction) for direction in directions]
    starts = {names[target.before[0]] for _, target in frames}
    settled = read_json(folder / "config.json")
    if processor.layout in (layouts.INDICBART, layouts.MBART_25):  # The target's tag starts the decoder.
        settled["decoder_start_token"] = None if len(starts) > 1 else min(starts)
    settled["eos_token"] = names[processor.end]
    settled |= {
        f"{name}_token": settled.get(f"{name}_token") or token
        for name, token in (("bos", "<s>"), ("unk", "<unk>"))
    }
    write_json(folder / "config.json", settled)
    known = enumerate(read_json(folder / VOCABULARY))
    write_json(folder / VOCABULARY, [names.get(id, f"<unused_{id}>") for id, _ in known])
    processor.save(folder, directions[0])
    given = int(settled["decoder_start_token"] is not None)
    described = {
        str(direction): {
            "text_prefix": prefix,
            "before": [names[id] for id in source.before],
            "after": [names[id] for id in source.after],
            "target_prefix": [names[id] for id in target.before[given:]],
        }
        for direction, prefix, (source, target) in zip(directions, prefixes, frames, strict=True)
    }
    write_json(folder / DIRECTIONS, described)


@torch.no_grad()
def compare_text(text: TextModel, direction: Direction, folder: Path, int8: bool, model: str) -> float:
    """The mean difference between the two sides' log-probabilities of the converted model's own output."""
    processor, worst = text.processor, 0.0
    names = {id: token for token, id in processor.vocabulary.items()}
    source, target = processor.frames(direction)
    ids = {token: id for id, token in enumerate(read_json(folder / VOCABULARY))}
    prefix = read_json(folder / DIRECTIONS)[str(direction)]["target_prefix"]
    with converting(model):
        converted = ctranslate2.Translator(str(folder), intra_threads=torch.get_num_threads())
    for row in processor.encode(_SENTENCES, direction.source):
        tokens = source.around(row, text.longest)
        most = min(_TOKENS_COMPARED, text.longest - len(target))
        with converting(model):
            pieces = [[names[id] for id in tokens]]
            [found] = converted.translate_batch(pieces, [prefix], beam_size=1, max_decoding_length=most)
            # A tag that starts the decoder is not in the result, and one that follows the start is.
            written = found.hypotheses[0][len(target.before) - 1 :]
            [scored] = converted.score_batch(pieces, [[*prefix, *written]])
        output = [ids[piece] for piece in written]
        wanted = torch.tensor([[*target.before, *output, processor.end]])
        logits = text.network(input_ids=torch.tensor([tokens]), decoder_input_ids=wanted[:, :-1]).logits[0]
        expected = logits.log_softmax(1).gather(1, wanted[0, 1:, None])[-len(output) - 1 :, 0]
        worst = max(worst, float((expected - torch.tensor(scored.log_probs[-len(expected) :])).abs().mean()))
    return _within_tolerance(worst, int8, model)


def _within_tolerance(worst: float, int8: bool, model: str) -> float:
    if not worst <= (_INT8_TOLERANCE if int8 else _TOLERANCE):
        cause = f"the converted model's results differ from PyTorch's by {worst:.2g}, so nothing was written"
        raise refuse("export-mismatch", model, cause, "Leave out --int8." if int8 else REPORT_IT)
    return worst
