"""The peers' side of `predicting.py`. Each prints a line for each sentence, or the recording's text.

python benchmarks/peers/predict_job.py PEER MODEL INPUT
"""

import json
import os
import sys
from pathlib import Path

BEAM, BATCH, FLIES = 4, 32, 2
THREADS = int(os.environ.get("OMP_NUM_THREADS") or os.cpu_count())


def sorted_batches(lengths):
    order = sorted(range(len(lengths)), key=lengths.__getitem__)
    return [order[at : at + BATCH] for at in range(0, len(order), BATCH)]


def longest_output(source_length):
    return 2 * source_length + 10


def generate(model, path, as_saved=False):
    import torch
    from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

    tokenizer, network = AutoTokenizer.from_pretrained(model), AutoModelForSeq2SeqLM.from_pretrained(model)
    lines, found = path.read_text("utf-8").splitlines(), {}
    for rows in sorted_batches([len(tokenizer.tokenize(line)) for line in lines]):
        batch = tokenizer([lines[row] for row in rows], padding=True, return_tensors="pt")
        most = longest_output(batch["input_ids"].shape[1])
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
    translator, found = Translator(model, intra_threads=THREADS), {}
    for rows in sorted_batches(list(map(len, sources))):
        batch, prefixes = [sources[row] for row in rows], [way["target_prefix"]] * len(rows)
        most = longest_output(len(batch[-1]))
        results = translator.translate_batch(batch, prefixes, beam_size=BEAM, max_decoding_length=most)
        found.update(zip(rows, (each.hypotheses[0] for each in results), strict=True))
    return [tokenizer.decode(list(map(tokenizer.token_to_id, found[row]))) for row in range(len(sources))]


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
