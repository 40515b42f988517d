"""Coqui TTS and its Trainer: a JSON config, and the command that names it."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from surefit.core.problems import refuse
from surefit.importers import common, old_files
from surefit.importers.command import Command
from surefit.importers.job import Job, folded, leaves
from surefit.importers.places import is_file, is_folder

NAME = "Coqui TTS"
_PROGRAMS = ("train_tts.py", "TTS.bin.train_tts", "trainer.distribute", "TTS.bin.distribute")
_FLAGS = """config_path restore_path continue_path best_path use_ddp use_accelerate gpus gpu script rank
    group_id grad_accum_steps small_run overfit_batch start_with_eval skip_train_epoch""".split()  # noqa: SIM905
_CONFIG_KEYS = {"datasets", "audio", "run_name", "output_path", "text_cleaner", "phoneme_language"}
_FORMATTERS = ("ljspeech", "ljspeech_test", "thorsten", "mozilla", "coqui", "common_voice", "cml_tts", "tweb")
# What a checkpoint fixes: our key, and Coqui's default.
_FIXED: dict[str, tuple[str, Any]] = {
    "audio.sample_rate": ("audio.rate", 22050),
    "audio.num_mels": ("audio.bands", 80),
    "audio.hop_length": ("audio.hop", 256),
    "audio.win_length": ("audio.window", 1024),
    "audio.mel_fmin": ("audio.low", 0),
    "audio.mel_fmax": ("audio.high", None),
    "use_phonemes": ("data.phonemes", False),
}
_SCHEDULES = {"NoamLR": "inverse_sqrt", "CosineAnnealingLR": "cosine", "ConstantLR": "constant"}
_VITS_HOP = 256
_VITS_RECIPE = """lr lr_gen lr_disc grad_clip optimizer lr_scheduler lr_scheduler_gen lr_scheduler_disc
    scheduler_after_epoch"""
CHANGED = {
    "use_ddp use_accelerate rank group_id script distributed_backend distributed_url distributed.*": (
        common.LAUNCHING
    ),
    "num_loader_workers num_eval_loader_workers num_val_loader_workers precompute_num_workers shuffle "
    "drop_last batch_group_size start_by_longest phoneme_cache_path compute_input_seq_cache": common.LOADING,
    "print_step plot_step tb_plot_step print_eval dashboard_logger": common.LOGGING,
    "save_step save_n_checkpoints save_checkpoints save_all_best save_best_after save_on_interrupt "
    "checkpoint keep_all_best keep_after best_path": common.SAVING,
    "run_eval eval_batch_size test_delay_epochs start_with_eval": common.EVALUATING,
    "target_loss": "The best model is the one with the lowest mel cepstral distortion.",
    "eval_split_size eval_split_max_size datasets.0.meta_file_val": (
        "Without a validation list, the corpus's own is used, or a stable part is held out."
    ),
    "precision use_grad_scaler allow_tf32 cudnn_* torch_seed apex_amp_level": (
        "surefit sets the device up for its precision by itself."
    ),
    "optimizer": "surefit trains with AdamW.",
    "lr_scheduler lr_scheduler_*params lr_scheduler_*params.* scheduler_after_epoch noam_schedule": (
        "The schedule is fitted to the run, and moves at every update. optim.schedule sets its shape."
    ),
    "characters characters.* num_chars add_blank enable_eos_bos_chars text_cleaner": (
        "Symbols and text cleaning come from the checkpoint's config.json, if there is one, and from the "
        "data. A symbol that the model lacks is added, not dropped."
    ),
    "phonemizer datasets.0.phonemizer": "Phonemes come from eSpeak, with the extra surefit[phonemes].",
    "audio.resample": "Audio is always resampled to the model's rate.",
    "audio.*": "A checkpoint brings its own way of making and scaling features. A new model has surefit's.",
    "max_audio_len": "Clips over data.max_seconds, 30 by default, are skipped and listed.",
    "inference_noise_scale": "The model's own is used, unless decode.variation is set.",
    "encoder_type encoder_params.* use_encoder_prenet hidden_channels_* dropout_p_* mean_only out_channels "
    "num_flow_blocks_dec kernel_size_dec dilation_rate num_block_layers num_splits num_squeeze sigmoid_scale "
    "c_in_channels r num_heads num_layers_enc hidden_channels_ffn kernel_size": (
        "A checkpoint brings its own shape. A new glow-tts has Coqui's default one."
    ),
    "data_dep_init_steps data_dep_init_iter": "The flow is initialised from the first batch.",
    "loss_masking": "Padding never counts in the loss.",
    "num_speakers speakers_file speakers": "The speakers come from the checkpoint and the data.",
}
UNSUPPORTED = {
    "run_description project_name wandb_entity logger_uri log_model_step model_param_stats "
    "tb_model_param_stats github_branch datasets.0.dataset_name": (
        "A run is known by its folder. report.to also sends its numbers to W&B or MLflow."
    ),
    "min_audio_len min_text_len max_text_len min_seq_len max_seq_len": (
        "Clips are left out only when they are too long, or too short for their text."
    ),
    "datasets.0.ignored_speakers": "No speaker is left out. Remove their rows from the table.",
    "datasets.0.meta_file_attn_mask use_mas": "Alignments are always searched for during training.",
    "datasets.[1-9]*": "Only the first dataset is imported. data.mix takes several.",
    "use_d_vector_file d_vector_file d_vector_dim": "Speakers are learnt by name. There are no d-vectors.",
    "use_*_weighted_sampler *_weighted_sampler_alpha use_weighted_sampler weighted_sampler_*": (
        "Every clip is drawn once in an epoch."
    ),
    "compute_f0 compute_energy compute_linear_spec f0_cache_path energy_cache_path audio.pitch_fmin "
    "audio.pitch_fmax style_wav_for_test gst gst.* use_gst": "The new job's model has none.",
    "model_args model_args.* *_loss_alpha": "The model has surefit's shape, losses and way of speaking.",
    "optimizer_params optimizer_params.*": "Only Glow-TTS's betas, eps and weight decay are taken.",
    "test_sentences_file": "List the sentences in eval.sentences.",
    "use_noise_augment overfit_batch skip_train_epoch seq_len_norm reinit_layers": "surefit has none.",
}


def claims_config(values: Mapping[str, Any]) -> bool:
    marks = len(_CONFIG_KEYS & values.keys()) + isinstance(values.get("model"), str)
    return marks > 1 and "task" not in values


def claims_command(command: Command) -> bool:
    overrides = any(flag.name.startswith("--coqpit.") for flag in command.flags)
    named = any(flag.name == "--config_path" and str(flag.value).endswith(".json") for flag in command.flags)
    return command.program in _PROGRAMS or overrides or named or command.has("restore_path", "continue_path")


def read_command(job: Job, command: Command) -> None:
    overrides = [flag.name for flag in command.flags if "--coqpit." in flag.name]
    command.record(job, _FLAGS, {name: name.removeprefix("--coqpit.") for name in overrides})
    if folder := job.text("continue_path"):
        values, source = old_files.named_config(job, "continue_path", f"{folder}/config.json")
    elif job.has("config_path"):
        values, source = old_files.named_config(job, "config_path", job.text("config_path"))
    elif job.has("model"):
        return
    else:
        cause = "this command names no config, and a Python recipe is never run"
        fix = "Add --config_path with the config.json that Coqui wrote into the run's folder when it started."
        raise refuse("import-unreadable", command.source, cause, fix)
    job.add_all(values, source, wins=False)


read_config = Job.add_all


def convert(job: Job) -> None:
    job.task = "tts"
    table = _data(job)
    family = folded(job.text("model", "glow_tts"))
    _audio(job, _glow_model(job) if family == "glowtts" else None)
    _text(job)
    folder, name = job.text("output_path", "runs"), job.text("run_name", "run")
    common.run_folder(job, "output_path run_name", folder, name)
    job.copy({"epochs": "train.epochs", "training_seed": "run.seed", "small_run": "data.limit"})
    job.copy({"run_eval_steps": "eval.every"})
    if variation := job.number("inference_noise_scale"):
        job.carry("inference_noise_scale", {"decode.variation": variation})
    if (length := job.number("length_scale", 0)) > 0:
        job.carry("length_scale", {"decode.speed": round(1 / length, 4)})
    if job.has("mixed_precision"):
        common.use_precision(job, "mixed_precision precision", job.switch("mixed_precision"))
    if job.has(common.VISIBLE_GPUS) or not job.has("gpus"):
        gpus = common.use_gpus(job, common.VISIBLE_GPUS if job.has(common.VISIBLE_GPUS) else "gpu")
        job.change("gpus", {}, "CUDA_VISIBLE_DEVICES comes first, as it did in Coqui.")
    else:
        why = "train_tts ignored this and waited for workers. surefit starts them."
        gpus = common.use_gpus(job, "gpus", why="" if job.has("script") else why)
    if clips := job.count("batch_size"):
        times = {"GPUs": gpus or 1, "accumulation steps": job.count("grad_accum_steps", 1)}
        common.use_batch(job, "batch_size grad_accum_steps", "batch.examples", clips, "clips", times)
    if family == "glowtts":
        _optimiser(job, common.updates_in(job, table))
    elif family == "vits":
        _vits(job)
    else:
        _other_model(job)


def _data(job: Job) -> Path | None:
    root, train = job.text("datasets.0.path"), job.text("datasets.0.meta_file_train")
    valid = job.text("datasets.0.meta_file_val")
    named_by = "datasets.0.formatter" if job.has("datasets.0.formatter") else "datasets.0.name"
    formatter = job.text(named_by, "ljspeech").lower()

    def located(key: str, target: str, name: str) -> Path | None:
        is_whole = not root or Path(name).is_absolute()
        paths = common.data_paths(job, key, target, [name if is_whole else f"{root}/{name}"])
        return paths[0] if paths else None

    table = None
    warnings = len(job.problems)
    if root or train:
        table = located("datasets.0.path datasets.0.meta_file_train", "data.train", train)
    if table:
        common.try_clips(job, "datasets.0.path", table)
    if formatter in _FORMATTERS or (table and len(job.problems) == warnings):
        job.change(named_by, {}, "The layout is told from the files.")
    else:
        job.drop(named_by, "surefit does not know this layout. List the clips in a table: docs/data.md.")
    if valid and valid == train:
        job.change("datasets.0.meta_file_val", {}, "It is the training list, so a part is held out instead.")
    elif valid:
        located("datasets.0.meta_file_val", "data.valid", valid)
    if job.has("datasets.1.path datasets.1.meta_file_train"):
        fix = "Give train one --train for each dataset."
        job.warn("import-incomplete", "datasets.1.path", "only the first dataset is carried", fix)
    # VITS may have these among its model_args.
    embeds = ["use_speaker_embedding", "model_args.use_speaker_embedding"]
    many = any(job.switch(key) for key in (*embeds, "use_d_vector_file", "model_args.use_d_vector_file"))
    job.values["data.speakers"] = speakers = "column" if many else "one"
    job.carry(embeds, {"data.speakers": speakers})
    if math.isfinite(samples := job.number("max_audio_len", math.inf)):
        seconds = round(samples / job.count("audio.sample_rate", 22050), 2)
        why = "It was in samples. If over 5% of the clips are longer, raise data.max_skipped."
        job.change("max_audio_len", {"data.max_seconds": seconds}, why)
    return table


def _vits(job: Job) -> None:
    job.carry("model", {"model.name": "vits-large"}, "This has Coqui's default shape, which is the paper's.")
    job.change(_VITS_RECIPE, {}, "The two sides of VITS are trained by surefit's own recipe.")
    if job.values.get("audio.hop", _VITS_HOP) != _VITS_HOP:
        del job.values["audio.hop"]
        job.drop("audio.hop_length", f"The decoder of vits-large makes {_VITS_HOP} samples a frame.")
    if job.has(key := _checkpoint_key(job)):
        job.drop(key, "Of Coqui's checkpoints, only Glow-TTS's are read.")
        cause = "Coqui's VITS checkpoints are not read, so the new job starts from scratch"
        fix = "That needs hours of speech. With less, give train --model with a Piper or MMS-TTS voice."
        job.warn("model-unsupported", key, cause, fix)


def _other_model(job: Job) -> None:
    job.values["model.name"] = "glow-tts"
    job.drop(["model", _checkpoint_key(job)], "Of Coqui's models, only Glow-TTS and VITS are imported.")
    job.drop("lr grad_clip optimizer lr_scheduler scheduler_after_epoch", "It was tuned for another model.")
    cause = f"Coqui's {job.text('model')} is not imported, so the new job trains Glow-TTS from scratch"
    fix = "For VITS, give train --model with a Piper or MMS-TTS voice, or with vits to start anew."
    job.warn("model-unsupported", "model", cause, fix)


def _checkpoint_key(job: Job) -> str:
    return "continue_path" if job.has("continue_path") else "restore_path"


def _glow_model(job: Job) -> dict[str, Any] | None:
    """The settings of the checkpoint that training starts from, if it is here."""
    job.values["model.name"] = "glow-tts"
    key = _checkpoint_key(job)
    if not job.has(key):
        job.carry("model", {"model.name": "glow-tts"})
        return None
    place = job.find(key)
    path = place.path
    if is_folder(path):
        path = max(Path(path).glob("*.pth*"), key=_steps_trained, default=path)
    if key == "continue_path":
        job.change(key, {"model.name": path}, f"Training starts from these weights. {common.RESUMING}")
    job.carry("model" if key == "continue_path" else "model restore_path", {"model.name": path})
    config = Path(path).parent / "config.json"
    if not is_file(path) or not is_file(config):
        missing = config if is_file(path) else path
        fix = "Put the checkpoint there with the config.json that came with it, or correct model.name."
        job.warn("model-not-found", key, f"there is no file {missing}", fix)
        return None
    return dict(leaves(old_files.read_config(config)))


def _steps_trained(path: Path) -> tuple[bool, int, str]:
    number = path.name.partition(".")[0].rpartition("_")[2]
    return not path.name.startswith("speakers"), int(number) if number.isdecimal() else 0, path.name


def _audio(job: Job, checkpoint: dict[str, Any] | None) -> None:
    for key, (target, default) in _FIXED.items():
        if not job.has(key):
            continue
        value = job.switch(key) if isinstance(default, bool) else job.number(key)
        if checkpoint is None or (own := checkpoint.get(key, default)) == value:
            job.carry(key, {target: value})
        else:
            job.change(key, {}, f"The checkpoint was made with {own}, and works with nothing else.")
    keys = "audio.do_trim_silence audio.trim_db"
    job.carry(keys, {"audio.trim_db": job.number("audio.trim_db", 45) * job.switch(keys.split()[0], True)})


def _text(job: Job) -> None:
    for key in ("phoneme_language", "datasets.0.language"):
        if job.has(key) and "data.langs" not in job.values:
            job.carry(key, {"data.langs": [job.text(key)]})
    english = job.text("text_cleaner") in ("phoneme_cleaners", "english_cleaners")
    if english and not job.values.get("data.langs", ["en"])[0].lower().startswith("en"):
        why = "This cleaner spells numbers and abbreviations out in English. surefit does not."
        job.change("text_cleaner", {}, why)
    if isinstance(sentences := job.get("test_sentences"), list):
        # With several speakers, each is a list that starts with the text.
        texts = [str(each[0] if isinstance(each, list) else each) for each in sentences if each]
        job.carry("test_sentences", {"eval.sentences": texts})


def _optimiser(job: Job, updates: float | None) -> None:
    job.copy({"lr": "optim.lr", "grad_clip": "optim.clip", "optimizer_params.eps": "optim.eps"})
    job.copy({"optimizer_params.weight_decay": "optim.weight_decay", "wd": "optim.weight_decay"})
    if len(betas := job.items("optimizer_params.betas")) == 2:
        job.carry("optimizer_params.betas", {"optim.beta1": betas[0], "optim.beta2": betas[1]})
    if job.text("optimizer") == "AdamW":
        job.carry("optimizer", {}, "surefit uses AdamW too.")
    scheduler = "ConstantLR" if job.is_blank("lr_scheduler") else job.text("lr_scheduler", "NoamLR")
    if scheduler in _SCHEDULES:
        job.carry("lr_scheduler", {"optim.schedule": _SCHEDULES[scheduler]})
    if scheduler != "NoamLR":
        return
    key = "warmup_steps" if job.has("warmup_steps") else "lr_scheduler_params.warmup_steps"
    steps, why = job.count(key, 4000), ""
    if job.switch("scheduler_after_epoch", key != "warmup_steps"):
        why = "Coqui counted this warm-up in epochs, and surefit counts it in updates. "
        epochs = job.values.get("train.epochs", 1000)
        if epochs < steps:
            cause = (
                f"Coqui counted the warm-up of {steps:,} in epochs, so in {epochs:,} the rate never got past "
                f"{epochs / steps:.1%} of lr; here it reaches lr early in the run"
            )
            fix = "Nothing to do, unless you had raised lr to make up for it: then lower optim.lr."
            blamed = "scheduler_after_epoch" if job.has("scheduler_after_epoch") else "lr"
            job.warn("warmup-in-epochs", blamed, cause, fix)
    common.use_warmup(job, [key, "scheduler_after_epoch"], steps, updates, why)
