"""The peers' side of `predicting.py`. Each prints a line for each sentence, or the recording's text.

python benchmarks/peers/predict_job.py PEER MODEL INPUT
"""

import json
import os
import sys
from pathlib import Path

BEAM, BATCH, FLIES = 4, 32, 2
THREADS = int(os.environ.get("OMP_NUM_THREADS") or os.cpu_count())


def generate(model, path, as_saved=False):
    import torch
    from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

    tokenizer, network = AutoTokenizer.from_pretrained(model), AutoModelForSeq2SeqLM.from_pretrained(model)
    lines, found = path.read_text("utf-8").splitlines(), {}
    order = sorted(range(len(lines)), key=lambda row: len(tokenizer.tokenize(lines[row])))
    for rows in (order[at : at + BATCH] for at in range(0, len(order), BATCH)):
        batch = tokenizer([lines[row] for row in rows], padding=True, return_tensors="pt")
        most = 2 * batch["input_ids"].shape[1] + 10
        search = {} if as_saved else {"num_beams": BEAM, "max_length": most, "early_stopping": False}
        with torch.inference_mode():
            tokens = network.generate(**batch, **search)
        found.update(zip(rows, tokenizer.batch_decode(tokens, skip_special_tokens=True), strict=True))
    return [found[row] for row in range(len(lines))]


def defaults(model, path):
    return generate(model, path, as_saved=True)


def ctranslate2(model, path):
    from ctranslate2 import Translator
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(f"{model}/tokenizer.json")
    [way] = json.loads(Path(model, "directions.json").read_bytes()).values()
    pieces = tokenizer.encode_batch(path.read_text("utf-8").splitlines(), add_special_tokens=False)
    sources = [way["before"] + each.tokens + way["after"] for each in pieces]
    prefixes = [way["target_prefix"]] * len(sources)
    found = Translator(model, intra_threads=THREADS).translate_batch(
        sources, prefixes, beam_size=BEAM, max_batch_size=BATCH
    )
    return [tokenizer.decode(list(map(tokenizer.token_to_id, each.hypotheses[0]))) for each in found]


def faster_whisper(model, path):
    from faster_whisper import WhisperModel

    options = {"beam_size": 1, "temperature": 0, "condition_on_previous_text": False}
    return [
        each.text
        for each in WhisperModel(model, cpu_threads=THREADS).transcribe(
            str(path), vad_filter=True, **options
        )[0]
    ]


def pipeline(model, path):
    from faster_whisper import decode_audio
    from transformers import pipeline

    recognise = pipeline("automatic-speech-recognition", model, chunk_length_s=20, stride_length_s=2)
    return [recognise(decode_audio(str(path)))["text"]]


def forward(model, path):
    """The network alone, on as many crops as there are flies in each frame. Nothing is decoded."""
    import av
    import torch

    from surefit.core.model_folder import locate_model
    from surefit.core.reporter import Reporter
    from surefit.models.pose.loading import open_model

    config, network = open_model(locate_model(model, Reporter()), None)
    crops = torch.rand(FLIES, config.image_size, config.image_size, 3).permute(0, 3, 1, 2)
    with torch.inference_mode(), av.open(path) as video:
        return [network.eval()(crops).scores.shape for _ in range(video.streams.video[0].frames)]


if __name__ == "__main__":
    peers = generate, defaults, ctranslate2, faster_whisper, pipeline, forward
    peer = {each.__name__: each for each in peers}[sys.argv[1]]
    print(*peer(sys.argv[2], Path(sys.argv[3])), sep="\n")
