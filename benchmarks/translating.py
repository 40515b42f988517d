"""BLEU of an English to German model: a sentence to a line, ten to a line, and in CTranslate2 with int8.

python benchmarks/translating.py MODEL DATA
"""

import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import ctranslate2
from sacrebleu import corpus_bleu
from transformers import AutoTokenizer

import surefit


def in_tens(lines):
    return [" ".join(lines[at : at + 10]) for at in range(0, len(lines), 10)]


def in_ctranslate2(folder, sentences):
    tokenizer, translator = AutoTokenizer.from_pretrained(folder), ctranslate2.Translator(str(folder))
    way = json.loads((folder / "directions.json").read_bytes())["en-de"]
    sources = [
        way["before"] + tokenizer.tokenize(way["text_prefix"] + each) + way["after"] for each in sentences
    ]
    found = translator.translate_batch(
        sources, [way["target_prefix"]] * len(sources), beam_size=4, max_batch_size=32
    )
    return [tokenizer.decode(tokenizer.convert_tokens_to_ids(each.hypotheses[0]), True) for each in found]


def main():
    model, data = sys.argv[1], Path(sys.argv[2], "multi30k")
    english, german = ((data / f"valid.{code}").read_text("utf-8").splitlines() for code in ("en", "de"))
    alone, together = (
        [each["text"] for each in surefit.predict(model, text=lines)] for lines in (english, in_tens(english))
    )
    with TemporaryDirectory() as scratch:
        surefit.export(model, format="ct2", int8=True, out=(folder := Path(scratch, "ct2")))
        converted = in_ctranslate2(folder, english)
    for name, outputs, truth in (
        ("one to a line", alone, german),
        ("one to a line, scored in tens", in_tens(alone), in_tens(german)),
        ("ten to a line", together, in_tens(german)),
        ("CTranslate2, int8", converted, german),
    ):
        print(f"{name}: BLEU {corpus_bleu(outputs, [truth]).score:.2f}")


if __name__ == "__main__":
    main()
