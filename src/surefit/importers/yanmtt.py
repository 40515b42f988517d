"""prajdabre/yanmtt: the command lines of pretrain_nmt.py and train_nmt.py."""

import re
from pathlib import Path

from surefit.core.problems import SurefitError, refuse
from surefit.data.text.languages import parse_directions, parse_language
from surefit.importers import common
from surefit.importers.command import Command, flag_names
from surefit.importers.job import Job
from surefit.importers.places import is_file

NAME = "yanmtt"
_TASKS = {"pretrain_nmt.py": "denoise", "train_nmt.py": "translate"}
_PUBLISHED = re.compile(r"(ai4bharat|facebook|google|google-t5)/[\w.-]+", re.IGNORECASE)
_USUAL_POSITIONS = 1024
_HIGHEST_TUNING_RATE = 3e-4
_SHORT_FLAGS = {"-n": "nodes", "-nr": "nr", "-g": "gpus", "-a": "ipaddr", "-p": "port", "-m": "model_path"}
_SAME = {
    "num_batches": "train.steps",
    "lr": "optim.lr",
    "weight_decay": "optim.weight_decay",
    "adam_eps": "optim.eps",
    "max_gradient_clip_value": "optim.clip",
    "label_smoothing": "loss.label_smoothing",
    "softmax_temperature": "loss.softmax_temperature",
    "data_sampling_temperature": "data.sampling_temperature",
    "eval_every": "eval.every",
    "early_stop_checkpoints": "train.patience",
    "beam_size": "decode.beam",
    "length_penalty": "decode.length_penalty",
    "no_repeat_ngram_size": "decode.no_repeat_ngram",
    "seed": "run.seed",
}
CHANGED = {
    "shard_files": "No shards are needed: every process reads the files as they are.",
    "sorted_batching": "Batches always hold lines of similar length.",
    "save_every long_save_every no_eval_save_every save_intermediate_checkpoints "
    "save_intermediate_checkpoints_every": common.SAVING,
    "no_eval dev_batch_size": common.EVALUATING,
    "max_eval_batches": "All the validation data is scored, unless eval.limit sets a number of lines.",
    "no_reload_optimizer_ctr_and_scheduler": "Starting from another model always takes its weights alone.",
    "attention_dropout activation_dropout": "model.dropout_scale scales all of a model's rates together.",
    "max_decode_length_multiplier": "The longest output follows each input, unless decode.max_tokens is set.",
    "is_summarization": "A direction such as en-en is a summary. Its sources are never masked.",
    "document_level_sentence_delimiter": "Sentences are found by their punctuation.",
    "use_fsdp fsdp_*": "The model is sharded if it would not fit otherwise, or with hardware.parallel=fsdp.",
    "lr_scheduler": "optim.schedule is linear, cosine, inverse_sqrt or constant.",
}
UNSUPPORTED = {
    "train_src train_tgt train_slang train_tlang bilingual_train_frequency source_masking_for_bilingual "
    "unify_encoder mono_src langs token_masking_lambda token_masking_probs_range": (
        "Denoising and translation are separate tasks here."
    ),
    "span_prediction span_to_sentence_prediction future_prediction contrastive_decoder_training ul2_*": (
        "The denoising objective is the one that the model was made for."
    ),
    "learning_rate_scaling max_annealing_attempts additional_early_stop_checkpoints_per_anneal_step": (
        "The rate follows its schedule, and is not lowered when scores stall."
    ),
    "freeze_exception_list": "List the parts to freeze in model.freeze.",
    "positional_encodings no_embed_norm scale_embedding no_scale_attention_embedding activation_function "
    "init_std layerdrop embed_low_rank_dim unidirectional_encoder no_positional_encoding_* *_tying_config "
    "remap_* eliminate_* rope_encoding alibi_encoding postnorm_* pretrained_tokenizer_name_or_path": (
        "The architecture is that of the model or of the built-in size."
    ),
    "*adaptor* *prompt* *lora* hypercomplex* softmax_bias_tuning use_moe num_experts expert_ffn_size": (
        "surefit has no prompts or experts, and its only adapters are those of model.lora."
    ),
    "distillation distillation_* cross_distillation *parent_*": (
        "surefit has no such loss. model.teacher learns from another model's translations."
    ),
    "ewc_* *_for_fisher max_ent_weight temperature_calibration multilayer_softmaxing *domain_classifier*": (
        "surefit has no such loss."
    ),
    "wait_k *_wait_k multi_source multi_source_method *mid_fusion*": (
        "surefit has no simultaneous or multi-source translation."
    ),
    "adam_8bit": "AdamW's state is kept in full precision.",
    "repetition_penalty encoder_no_repeat_ngram_size min_decode_length_multiplier no_skip_special_tokens "
    "tokenization_* supported_languages": "surefit has nothing like it.",
    "wb wb_* save_weights_and_gradeint_info": "For W&B, set report.to=wandb.",
}
_READ = """use_official_pretrained pretrained_model locally_fine_tuned_model_path tokenizer_name_or_path
    dev_src dev_tgt dev_slang dev_tlang batch_size batch_size_indicates_lines multistep_optimizer_steps
    warmup_steps fp16 dropout gradient_checkpointing freeze_encoder freeze_embeddings is_document use_rouge
    d_model encoder_layers decoder_layers encoder_attention_heads decoder_attention_heads encoder_ffn_dim
    decoder_ffn_dim max_length max_src_length max_tgt_length hard_truncate_length"""
FLAGS = flag_names(_READ, *_SHORT_FLAGS.values(), *_SAME, *CHANGED, *UNSUPPORTED)


def claims_command(command: Command) -> bool:
    return command.program in _TASKS or command.has("mono_src", "train_slang")


def read_command(job: Job, command: Command) -> None:
    command.record(job, FLAGS, _SHORT_FLAGS)
    job.task = _TASKS.get(command.program) or ("denoise" if job.has("mono_src") else "translate")


def convert(job: Job) -> None:
    denoising = job.task == "denoise"
    _monolingual(job) if denoising else _parallel(job)
    pretrained = _model(job, denoising)
    if job.has("model_path"):
        common.run_folder(job, "model_path", job.text("model_path"))
    nodes = common.use_machines(job, "nodes", "nr", "ipaddr", "port", 26023)
    gpus = common.use_gpus(job, common.VISIBLE_GPUS, "gpus")
    in_lines = job.switch("batch_size_indicates_lines")
    target, unit = ("batch.examples", "lines") if in_lines else ("batch.tokens", "tokens")
    each = job.count("batch_size", 4096 if denoising else 2048)
    processes = (gpus or (8 if denoising else 1)) * nodes
    times = {"GPUs": processes, "accumulation steps": job.count("multistep_optimizer_steps", 1)}
    keys = "batch_size batch_size_indicates_lines multistep_optimizer_steps"
    common.use_batch(job, keys, target, each, unit, times)
    job.copy(_SAME)
    if (steps := job.number("warmup_steps")) is not None:
        common.use_warmup(job, "warmup_steps", steps, job.values.get("train.steps"))
    is_high = job.values.get("optim.lr", 0) > _HIGHEST_TUNING_RATE
    if pretrained and is_high and "optim.warmup" not in job.values:
        cause = "yanmtt reached this rate only after a long warm-up, and a short run reaches it far sooner"
        fix = "If the pretrained model's scores get worse, delete optim.lr from the new file."
        job.warn("import-incomplete", "lr", cause, fix)
    schedule = job.text("lr_scheduler").replace("-", "_")
    if schedule in ("linear", "cosine", "constant", "inverse_sqrt"):
        job.carry("lr_scheduler", {"optim.schedule": schedule})
    common.use_precision(job, "fp16", job.switch("fp16"))
    common.use_dropout(job, "dropout")
    checkpointing = job.switch("gradient_checkpointing")
    job.carry("gradient_checkpointing", {"model.gradient_checkpointing": checkpointing})
    parts = {"freeze_encoder": "encoder", "freeze_embeddings": "embed_*"}
    if frozen := [key for key in parts if job.switch(key)]:
        job.carry(frozen, {"model.freeze": [parts[key] for key in frozen]})
    _lengths(job, pretrained)


def _languages(job: Job, key: str) -> list[str]:
    languages = [parse_language(code) for code in job.items(key)]
    if None in languages:
        job.reject(key, "language codes, such as hi,kn")
    return [language.spelling for language in languages if language]


def _matched(job: Job, lists: dict[str, list[str]]) -> None:
    """yanmtt pairs its lists by position, and ignores what is left over."""
    if errors := [problem for problem in job.problems if problem.severity == "error"]:
        raise SurefitError(*errors)
    if len({len(items) for items in lists.values()}) > 1:
        cause = f"the lists differ in length: {', '.join(f'--{key} has {len(lists[key])}' for key in lists)}"
        raise refuse("setting-conflict", job.where(next(iter(lists))), cause, "Give each the same number.")


def _carry_languages(job: Job, keys: str, langs: list[str]) -> None:
    bare = any(re.fullmatch("[a-z]{2,3}", code) for key in keys.split() for code in job.items(key))
    retagged = bare and job.switch("use_official_pretrained")
    why = (
        "yanmtt used these codes as they are, though the model's tags look like <2hi> or hi_IN. surefit "
        "finds each language's tag, or refuses and lists those that the model has."
    )
    job.carry_or_change(keys, {"data.langs": langs}, changed=retagged, why=why)


def _monolingual(job: Job) -> None:
    langs, files = _languages(job, "langs"), job.items("mono_src")
    if files and (langs or len(files) > 1):
        _matched(job, {"langs": langs, "mono_src": files})
        files = list(dict(zip(langs, files, strict=True)).values())
    if files:
        common.data_paths(job, "mono_src", "data.train", files)
    if langs:
        _carry_languages(job, "langs", list(dict.fromkeys(langs)))
    job.copy({"token_masking_lambda": "data.mask_span"})
    key = "token_masking_probs_range"
    try:
        ratios = [float(ratio) for ratio in job.items(key)]
    except ValueError:
        job.reject(key, "one or two numbers")
    else:
        if len(ratios) == 1:
            job.carry(key, {"data.mask_ratio": ratios[0]})
        elif ratios:
            to = {"data.mask_ratio": round(sum(ratios) / len(ratios), 6)}
            job.change(key, to, "surefit masks a fixed share: the middle of the range.")
    job.carry("is_document", {"data.shuffle_sentences": job.switch("is_document")})
    if job.has("train_src"):
        fix = "Train denoise first, then translate with --model set to that run."
        job.warn("import-incomplete", "train_src", "only the monolingual half of this job is carried", fix)


def _directions(job: Job, split: str) -> dict[str, tuple[str, str]]:
    """Each direction's source and target file."""
    if not job.has(f"{split}_src {split}_tgt"):
        return {}
    lists = {f"{split}_{side}": job.items(f"{split}_{side}") for side in ("src", "tgt")}
    for side, default in (("slang", "en"), ("tlang", "hi")):
        lists[f"{split}_{side}"] = _languages(job, f"{split}_{side}") or [default]
    _matched(job, lists)
    rows = zip(*lists.values(), strict=True)
    return {f"{source}-{target}": (first, second) for first, second, source, target in rows}


def _parallel(job: Job) -> None:
    train, dev = _directions(job, "train"), _directions(job, "dev")
    if train:
        try:
            parse_directions(list(train))
        except SurefitError as error:
            raise SurefitError(*(each.at(job.where("train_slang")) for each in error.problems)) from error
        files = [file for pair in train.values() for file in pair]
        common.data_paths(job, "train_src train_tgt", "data.train", files)
        job.values["data.langs"] = list(train)
        _carry_languages(job, "train_slang train_tlang", list(train))
    if dev and train.keys() <= dev.keys():
        files = [file for name in train for file in dev[name]]
        common.data_paths(job, "dev_src dev_tgt", "data.valid", files)
        if dev.keys() == train.keys():
            job.carry("dev_slang dev_tlang", {"data.langs": list(train)})
        else:
            job.change("dev_slang dev_tlang", {}, "Only the directions that are trained are validated.")
    elif dev:
        missing = ", ".join(name for name in train if name not in dev)
        gap = f"surefit validates every direction, and {missing} has no files"
        job.drop("dev_src dev_tgt dev_slang dev_tlang", f"{gap}, so a part of train is held out.")
    if job.switch("use_rouge"):
        job.carry("use_rouge", {"eval.metric": "rouge_l"})
    if (longest := job.number("max_decode_length_multiplier", 0)) < 0:
        job.carry("max_decode_length_multiplier", {"decode.max_tokens": -longest})


def _model(job: Job, denoising: bool) -> bool:
    """Whether training starts from trained weights."""
    key = next((key for key in ("locally_fine_tuned_model_path", "pretrained_model") if job.has(key)), "")
    name, tokenizer = job.text(key), job.text("tokenizer_name_or_path")
    official = job.switch("use_official_pretrained") or bool(_PUBLISHED.fullmatch(name))
    model: Path | str | None = None
    if key == "locally_fine_tuned_model_path" or (name and not official):
        model = _stand_in_for_checkpoint(job, key)
    if model is None and official and job.has("pretrained_model"):
        name, model = job.text("pretrained_model"), common.model_name(job, "pretrained_model")
        job.carry("pretrained_model use_official_pretrained", {"model.name": model})
    sizes = "d_model encoder_layers decoder_layers encoder_attention_heads decoder_attention_heads "
    sizes += "encoder_ffn_dim decoder_ffn_dim"
    if model is not None:
        job.change(sizes, {}, "A pretrained model has its own shape.")
        if tokenizer.rstrip("/\\") == name.rstrip("/\\") or not official:
            job.change("tokenizer_name_or_path", {"model.name": model}, "The tokenizer comes with the model.")
        else:
            job.drop("tokenizer_name_or_path", "surefit uses the model's own. model.add_langs extends it.")
        return True
    width = job.count("d_model", 1024 if denoising else 512)
    common.use_nearest_size(job, sizes, width, common.MBART_WIDTHS)
    why = "A new model learns its own subwords from the training text. model.vocab_size sets how many."
    job.change("tokenizer_name_or_path", {}, why)
    return False


def _stand_in_for_checkpoint(job: Job, key: str) -> Path | str | None:
    name = job.text(key)
    for folder in (name, f"{name.removesuffix('.pure_model')}_deploy"):
        if is_file(Path((place := job.find(key, folder)).path, "config.json")):
            why = "This folder holds the checkpoint's weights."
            job.carry_or_change(key, {"model.name": place.path}, changed=folder != name, why=why)
            return place.path
    if re.fullmatch(r"(separate_script_)?indicbart_model\.ckpt", file := re.split(r"[/\\]", name)[-1]):
        model = "ai4bharat/IndicBARTSS" if file.startswith("separate") else "ai4bharat/IndicBART"
        job.change(key, {"model.name": model}, "This is the published model that the file is named for.")
        return model
    job.drop(key, "yanmtt's checkpoint files are not read.")
    fix = "Give train --model with the checkpoint's _deploy folder, or with a hub name."
    job.warn("model-unsupported", key, "the new job does not start from these weights", fix)
    return None


def _lengths(job: Job, pretrained: bool) -> None:
    cutting = {"data.truncate": True} if job.task == "translate" else {}
    why = "These counted words. surefit counts tokens, up to data.max_tokens or the model's limit."
    job.change("max_length max_src_length max_tgt_length", cutting, why)
    if (tokens := job.number("hard_truncate_length")) is None:
        return
    if tokens <= 0 or (pretrained and tokens >= _USUAL_POSITIONS):
        job.change("hard_truncate_length", cutting, "Text is cut at the model's own limit.")
    else:
        job.carry("hard_truncate_length", {"data.max_tokens": tokens, **cutting})
