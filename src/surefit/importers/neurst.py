"""bytedance/neurst: run_exp's command line and its YAML files."""

import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from surefit.core.problems import refuse
from surefit.importers import common, neurst_data, old_files
from surefit.importers.command import Command
from surefit.importers.job import Job, folded, leaves
from surefit.importers.places import is_file
from surefit.reporting.wording import short_path

NAME = "NeurST"
_COMPONENTS = ("entry", "task", "dataset", "validator", "model")
_FRAMES_A_SECOND = 100
_SPEECH_WIDTHS = {"speech-transformer-xs": 96, "speech-transformer-s": 256, "speech-transformer-m": 512}
_SPEECH_WIDTHS["speech-transformer-l"] = 1024
_PRESETS = ("speech_transformer_s", "speech_transformer_m", "speech_transformer_l")
_PRESET_WIDTHS = {"toy": 8, "s": 256, "base": 512, "m": 512, "big": 1024, "l": 1024}
_WIDTH = re.compile(r"[1-9]\d\d+")
_BARE = {
    "label_smoothing": "criterion.label_smoothing",
    "batch_by_frames": "batch_by_tokens",
    **{key: f"eval_search_method.{key}" for key in ("beam_size", "length_penalty", "maximum_decode_length")},
}
_SAME = {
    "train_steps": "train.steps",
    "clip_norm": "optim.clip",
    "criterion.label_smoothing": "loss.label_smoothing",
    "optimizer.beta_1": "optim.beta1",
    "optimizer.beta_2": "optim.beta2",
    "optimizer.epsilon": "optim.eps",
    "eval_steps": "eval.every",
    "eval_search_method.beam_size": "decode.beam",
    "eval_search_method.maximum_decode_length": "decode.max_tokens",
}
CHANGED = {
    "summary_steps tb_log_dir": common.LOGGING,
    "save_checkpoint_steps checkpoints_max_to_keep eval_top_checkpoints_to_keep eval_best_checkpoint_path "
    "eval_best_avg_checkpoint_path": common.SAVING,
    "distribution_strategy all_reduce_alg num_packs": common.LAUNCHING,
    "dataset eval_dataset feature_key eval_dataset.feature_key audio_feature_dim audio_feature_channels "
    "feature_extractor feature_extractor.* extraction data_is_processed eval_dataset.data_is_processed": (
        "surefit reads the corpus itself, and makes its own features and tokens."
    ),
    "shuffle_dataset shuffle_buffer cache_dataset experimental_frame_transcript_ratio "
    "min_src_bucket_boundary disable_batch_efficiency": common.LOADING,
    "*_data_pipeline *_data_pipeline.tokenizer *_data_pipeline.subtokenizer *_data_pipeline.vocab_path "
    "*_data_pipeline.subtokenizer_codes *_data_pipeline.glossaries target_begin_of_sentence": (
        "surefit learns its subwords from the training text. model.vocab_size sets how many."
    ),
    "criterion eval_criterion": "The loss is cross-entropy with label smoothing.",
    "optimizer optimizer.amsgrad": "surefit trains with AdamW.",
    "validator eval_batch_size eval_start_at eval_on_begin": common.EVALUATING,
    "eval_search_method": "Validation uses beam search.",
    "encoder.* decoder.* modality.*": "The shape is that of the built-in size.",
}
UNSUPPORTED = {
    "lr_schedule lr_schedule.*": "The rate has one peak and falls by optim.schedule, with no second decay.",
    "pretrain_model pretrain_variable_pattern": "TensorFlow checkpoints are not read.",
    "enable_xla enable_check_numerics run_eagerly": "It belongs to TensorFlow.",
    "truncate_src truncate_trg": "A clip that is too long is skipped and listed, not cut from its text.",
    "max_trg_len": "Targets are not limited apart from their clips.",
    "*_data_pipeline.lowercase *_data_pipeline.remove_punctuation": "Text is used as it is written.",
    "eval_metric eval_metric.*": "eval.metric is wer or cer for asr, and bleu or chrf for translation.",
    "clip_value include eval_search_method.* search_method search_method.* *prun* quant_params.* "
    "enable_quant *_data_pipeline.reverse_sequence": "surefit has nothing like it.",
}


def claims_config(values: Mapping[str, Any]) -> bool:
    return any(key == "hparams_set" or key.endswith((".class", ".params")) for key in values)


def claims_command(command: Command) -> bool:
    named = command.program in ("run_exp.py", "neurst-run") or command.program.endswith(".run_exp")
    return named or command.has("config_paths", "hparams_set")


def read_command(job: Job, command: Command) -> None:
    """Later sources win: the files in their order, then the flags."""
    command.record_launcher(job)
    for flag in command.flags:
        if flag.name == "--config_paths":
            job.add(flag.name, flag.value, command.source, "config_paths")
    for written in job.items("config_paths"):
        read_config(job, *old_files.named_config(job, "config_paths", written))
    for name, value in ((flag.name, flag.value) for flag in command.flags if flag.name != "--config_paths"):
        if name.endswith(".params") and isinstance(value, str):
            value = old_files.read_inline(value, f"{name} in {command.source}")
        for part, leaf in leaves({name or "argument": value}):
            key = _key(part.lstrip("-")) if name else f"argument.{len(job.old)}"
            job.add(part, leaf, command.source, key)


def read_config(job: Job, values: Mapping[str, Any], source: str, wins: bool = True) -> None:
    for name, value in leaves(values):
        job.add(name, value, source, _key(name), wins=wins)


def _key(name: str) -> str:
    """`task.params.batch_size` and the flag `--batch_size` are one, as are `task.class` and `task`."""
    parts = [part for part in name.split(".") if part not in ("params", "class")]
    key = ".".join(parts[1:] if len(parts) > 1 and parts[0] in _COMPONENTS else parts)
    return _BARE.get(key, key)


def convert(job: Job) -> None:
    if job.has("model_dir"):
        saved = Path(job.places.assume(job.text("model_dir")), "model_configs.yml")
        if is_file(saved):
            read_config(job, old_files.read_config(saved), short_path(saved), wins=False)
    _task(job)
    speech = job.task != "translate"
    neurst_data.speech(job) if speech else neurst_data.text(job)
    _model(job, speech)
    if job.has("model_dir"):
        common.run_folder(job, "model_dir", job.text("model_dir"))
    job.copy(_SAME)
    common.use_precision(job, "dtype", job.text("dtype") != "float32")
    _batch(job, speech)
    _rate(job)
    _validation(job)
    if speech:
        _speech(job)
    elif longest := max(job.number("max_src_len", 0), job.number("max_trg_len", 0)):
        why = "One limit holds for both sides. If over 5% of the pairs are longer, raise data.max_skipped."
        job.change("max_src_len max_trg_len", {"data.max_tokens": longest}, why)
    if not speech and (cutting := [key for key in ("truncate_src", "truncate_trg") if job.switch(key)]):
        job.change(cutting, {"data.truncate": True}, "Both sides are cut.")


def _task(job: Job) -> None:
    if (entry := folded(job.text("entry", "trainer"))) not in ("train", "trainer"):
        cause = f"this job's entry is {entry}, not trainer"
        fix = "Import the training command. `surefit eval` and `surefit predict` need no settings file."
        raise refuse("import-not-training", job.where("entry"), cause, fix)
    named = job.text("task") or job.text("hparams_set") or job.text("dataset") or job.text("eval_dataset")
    kind = folded(named)
    keys = ["task", "entry"]
    if re.search("speech|audio|mustc", kind):
        key = "transcript_key" if job.has("transcript_key") else "eval_dataset.transcript_key"
        job.task = "st" if job.text(key) == "translation" or "translation" in kind else "asr"
        keys += ["transcript_key", "eval_dataset.transcript_key"]
    elif re.match("seq2seq|translation|transformer|paralleltext", kind):
        job.task = "translate"
    else:
        cause = f"surefit has no task like {kind}" if kind else "it does not say which task it is"
        fix = "Import a speech-to-text or translation job, with all of its YAML files."
        raise refuse("unknown-task", job.where("task"), cause, fix)
    job.carry(keys, {"task": job.task})


def _model(job: Job, speech: bool) -> None:
    preset = job.text("hparams_set")
    if speech and preset in _PRESETS and not job.has("encoder.hidden_size"):
        why = "The same layers, widths and heads, with a CTC loss added. loss.ctc_weight=0 turns that off."
        job.carry("hparams_set model", {"model.name": preset.replace("_", "-")}, why)
    else:
        sizes = [word for word in preset.split("_") if word in _PRESET_WIDTHS or _WIDTH.fullmatch(word)]
        of_preset = _PRESET_WIDTHS.get(sizes[0]) or int(sizes[0][:6]) if sizes else 256 if speech else 512
        width = job.count("encoder.hidden_size", of_preset)
        widths = _SPEECH_WIDTHS if speech else common.MBART_WIDTHS
        common.use_nearest_size(job, "hparams_set model encoder.hidden_size", width, widths)
    common.use_dropout(job, "encoder.layer_postprocess_dropout_rate")
    if job.has("pretrain_model"):
        fix = "Import and train that job too, then give its run folder to this one with --model."
        cause = "TensorFlow checkpoints are not read, so the new job starts from scratch"
        job.warn("model-unsupported", "pretrain_model", cause, fix)


def _batch(job: Job, speech: bool) -> None:
    gpus = common.use_gpus(job, common.VISIBLE_GPUS, "launcher.np")
    times = {"accumulation steps": job.count("update_cycle", 1)}
    key = "batch_size_per_gpu" if job.has("batch_size_per_gpu") else "batch_size"
    if key == "batch_size_per_gpu":
        times["GPUs"] = gpus or 1
    if not (size := job.count(key)):
        return
    keys = [key, "batch_by_tokens", "update_cycle"]
    if not job.switch("batch_by_tokens", True):
        common.use_batch(job, keys, "batch.examples", size, "examples", times)
    elif not speech:
        common.use_batch(job, keys, "batch.tokens", size, "tokens", times)
    else:
        frames = size * math.prod(times.values())
        why = f"An update had {frames:,} frames of 10 ms. surefit splits its seconds to fit the memory."
        job.change(keys, {"batch.seconds": frames / _FRAMES_A_SECOND}, why)


def _rate(job: Job) -> None:
    job.copy({"optimizer.learning_rate": "optim.lr"})
    schedule, warmup = folded(job.text("lr_schedule", "noam")), job.count("lr_schedule.warmup_steps", 4000)
    if "noam" in schedule and (width := job.count("lr_schedule.dmodel")):
        peak = job.number("lr_schedule.initial_factor", 1) * (width * warmup) ** -0.5
        why = "surefit takes the peak rate: initial_factor / sqrt(dmodel x warmup_steps)."
        to = {"optim.lr": float(f"{peak:.4g}"), "optim.schedule": "inverse_sqrt"}
        job.change("lr_schedule lr_schedule.initial_factor lr_schedule.dmodel", to, why)
    elif "inverse" in schedule and (peak := job.number("lr_schedule.peak_lr")):
        job.carry("lr_schedule lr_schedule.peak_lr", {"optim.lr": peak, "optim.schedule": "inverse_sqrt"})
    common.use_warmup(job, "lr_schedule.warmup_steps", warmup, job.values.get("train.steps"))


def _validation(job: Job) -> None:
    metric = folded(job.text("eval_metric"))
    known = ("wer", "cer") if job.task == "asr" else ("bleu", "chrf")
    if name := next((name for name in known if name in metric), None):
        why = "surefit scores plain text, as sacreBLEU does."
        job.carry_or_change("eval_metric", {"eval.metric": name}, changed=metric != name, why=why)
    if (patience := job.number("eval_estop_patience", 0)) > 0:
        job.carry("eval_estop_patience", {"train.patience": patience})
    kept = job.number("eval_top_checkpoints_to_keep")
    if not job.switch("eval_auto_average_checkpoints", True):
        job.carry("eval_auto_average_checkpoints", {"train.average": 1})
    elif kept:
        job.carry("eval_top_checkpoints_to_keep eval_auto_average_checkpoints", {"train.average": kept})
    key = "eval_search_method.length_penalty"
    if (alpha := job.number(key)) is not None and alpha < 0:
        job.change(key, {"decode.length_penalty": 1}, "Both divide an output's score by its length.")
    elif alpha is not None:
        why = "surefit divides by the length to this power, not by (5 + length) / 6 to this power."
        job.change(key, {"decode.length_penalty": alpha}, why)


def _speech(job: Job) -> None:
    if frames := job.count("max_src_len"):
        why = "It was in frames of 10 ms. If over 5% of the clips are longer, raise data.max_skipped."
        job.change("max_src_len", {"data.max_seconds": frames / _FRAMES_A_SECOND}, why)
    if job.has("specaug"):
        job.change("specaug", {"data.augment": True}, "surefit's SpecAugment fits its masks to each clip.")
    lowercase, bare = (f"transcript_data_pipeline.{key}" for key in ("lowercase", "remove_punctuation"))
    if job.task == "asr":
        job.carry(lowercase, {"text.lowercase": job.switch(lowercase)})
        job.carry(bare, {"text.punctuation": not job.switch(bare)})
    else:
        for key in (lowercase, bare):
            why = "Translations keep their case and punctuation."
            job.drop(key, why) if job.switch(key) else job.carry(key, {}, why)
