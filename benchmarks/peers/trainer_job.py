"""transformers' Trainer, set up as its documentation does it, with every input prepared beforehand."""

import re
import shutil
from pathlib import Path

import soundfile
import torch
import transformers
from record import JOB, OUT, note_step
from torch.nn.utils.rnn import pad_sequence

MODEL = Path(JOB["model"])


def clips(split):
    for row in Path(JOB[split]).read_text(encoding="utf-8").splitlines()[1:]:
        path, transcript, _ = row.split("\t")
        yield soundfile.read(path, dtype="float32")[0], transcript


def padded_labels(rows):
    return pad_sequence([torch.tensor(row["labels"]) for row in rows], True, -100)


def wav2vec2():
    model = transformers.AutoModelForCTC.from_pretrained(MODEL, ctc_loss_reduction="mean")
    model.freeze_feature_encoder()
    processor = transformers.AutoProcessor.from_pretrained(MODEL)

    def examples(split):
        for sound, text in clips(split):
            text = " ".join(re.sub(r"[^\w']", " ", text.lower()).split())
            values = processor(audio=sound, sampling_rate=16000).input_values[0]
            yield {"input_values": torch.as_tensor(values), "labels": processor.tokenizer(text).input_ids}

    def collate(rows):
        return {
            "input_values": pad_sequence([r["input_values"] for r in rows], True),
            "labels": padded_labels(rows),
        }

    return model, processor.feature_extractor, examples, collate, {}


def whisper():
    model = transformers.WhisperForConditionalGeneration.from_pretrained(MODEL)
    processor = transformers.WhisperProcessor.from_pretrained(MODEL, language="es", task="transcribe")

    def examples(split):
        for sound, text in clips(split):
            features = processor(audio=sound, sampling_rate=16000, return_tensors="pt").input_features[0]
            yield {"input_features": features, "labels": processor.tokenizer(f" {text}").input_ids[1:]}

    def collate(rows):
        return {
            "input_features": torch.stack([r["input_features"] for r in rows]),
            "labels": padded_labels(rows),
        }

    return model, processor.feature_extractor, examples, collate, {}


def mbart():
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(MODEL)
    tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)

    def examples(split):
        sides = [
            Path(f"{JOB[split]}.{code}").read_text(encoding="utf-8").splitlines() for code in ("en", "de")
        ]
        for pair in zip(*sides, strict=True):
            # mBART's collator moves the last label, the tag, to the front of the decoder's input.
            source, target = (
                tokenizer(f"{text}</s><2{code}>", add_special_tokens=False).input_ids
                for text, code in zip(pair, ("en", "de"), strict=True)
            )
            yield {"input_ids": source, "attention_mask": [1] * len(source), "labels": target}

    collate = transformers.DataCollatorForSeq2Seq(tokenizer, model)
    return model, tokenizer, examples, collate, {"label_smoothing_factor": 0.1}


class Recording:
    def training_step(self, model, inputs, *rest):
        self.examples = len(inputs["labels"])
        return super().training_step(model, inputs, *rest)


class Steps(transformers.TrainerCallback):
    def on_step_end(self, *_, **__):
        note_step(trainer.examples)


kind = transformers.AutoConfig.from_pretrained(MODEL).model_type
model, processor, examples, collate, options = {"wav2vec2": wav2vec2, "whisper": whisper, "mbart": mbart}[
    kind
]()
if JOB["lora"]:
    import peft

    layers = ["q_proj", "k_proj", "v_proj", "out_proj", "fc1", "fc2"]
    model = peft.get_peft_model(model, peft.LoraConfig(r=JOB["lora"], lora_alpha=32, target_modules=layers))
    options["label_names"] = ["labels"]
plain, arguments = (
    (transformers.Trainer, transformers.TrainingArguments)
    if kind == "wav2vec2"
    else (transformers.Seq2SeqTrainer, transformers.Seq2SeqTrainingArguments)
)
if JOB["variant"] == "best" and kind != "whisper":
    options["train_sampling_strategy"] = "group_by_length"
trainer = type("Trainer", (Recording, plain), {})(
    model,
    arguments(
        OUT / "checkpoints",
        per_device_train_batch_size=JOB["batch-size"],
        num_train_epochs=JOB["epochs"],
        learning_rate=JOB["lr"],
        warmup_steps=0.1,
        use_cpu=JOB["device"] == "cpu",
        bf16=JOB["precision"] == "bf16",
        fp16=JOB["precision"] == "fp16",
        prediction_loss_only=True,
        eval_on_start=True,
        report_to="none",
        **options,
    ),
    data_collator=collate,
    train_dataset=list(examples("train")),
    eval_dataset=list(examples("valid")),
    processing_class=processor,
    callbacks=[Steps],
)
trainer.train()
trainer.evaluate()
shutil.copytree(MODEL, OUT / "model", ignore=shutil.ignore_patterns("*.safetensors"))
(model.merge_and_unload() if JOB["lora"] else model).save_pretrained(OUT / "model")
