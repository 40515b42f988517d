"""The peers' side of `predicting.py`. Each prints a line for each sentence, or the recording's text.

python benchmarks/peers/predict_job.py PEER MODEL INPUT
"""

import json
import sys
from pathlib import Path

BEAM, BATCH = 4, 32


def generate(model, path):
    import torch
    from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

    tokenizer, network = AutoTokenizer.from_pretrained(model), AutoModelForSeq2SeqLM.from_pretrained(model)
    lines, found = path.read_text("utf-8").splitlines(), {}
    order = sorted(range(len(lines)), key=lambda row: len(tokenizer.tokenize(lines[row])))
    for rows in (order[at : at + BATCH] for at in range(0, len(order), BATCH)):
        batch = tokenizer([lines[row] for row in rows], padding=True, return_tensors="pt")
        most = 2 * batch["input_ids"].shape[1] + 10
        with torch.inference_mode():
            tokens = network.generate(**batch, num_beams=BEAM, max_length=most, early_stopping=False)
        found.update(zip(rows, tokenizer.batch_decode(tokens, skip_special_tokens=True), strict=True))
    return [found[row] for row in range(len(lines))]


def ctranslate2(model, path):
    from ctranslate2 import Translator
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(f"{model}/tokenizer.json")
    [way] = json.loads(Path(model, "directions.json").read_bytes()).values()
    pieces = tokenizer.encode_batch(path.read_text("utf-8").splitlines(), add_special_tokens=False)
    sources = [way["before"] + each.tokens + way["after"] for each in pieces]
    prefixes = [way["target_prefix"]] * len(sources)
    found = Translator(model).translate_batch(sources, prefixes, beam_size=BEAM, max_batch_size=BATCH)
    return [tokenizer.decode(list(map(tokenizer.token_to_id, each.hypotheses[0]))) for each in found]


def faster_whisper(model, path):
    from faster_whisper import WhisperModel

    options = {"beam_size": 1, "temperature": 0, "condition_on_previous_text": False}
    return [each.text for each in WhisperModel(model).transcribe(str(path), vad_filter=True, **options)[0]]


def pipeline(model, path):
    from faster_whisper import decode_audio
    from transformers import pipeline

    recognise = pipeline("automatic-speech-recognition", model, chunk_length_s=20, stride_length_s=2)
    return [recognise(decode_audio(str(path)))["text"]]


if __name__ == "__main__":
    peer = {each.__name__: each for each in (generate, ctranslate2, faster_whisper, pipeline)}[sys.argv[1]]
    print(*peer(sys.argv[2], Path(sys.argv[3])), sep="\n")
