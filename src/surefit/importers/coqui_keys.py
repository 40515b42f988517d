"""Coqui's settings that need no arithmetic, and what becomes of them."""

from surefit.importers import common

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
    "lr_scheduler lr_scheduler_params lr_scheduler_params.* scheduler_after_epoch noam_schedule": (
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
        "A run is known by its folder, and logs only to that."
    ),
    "min_audio_len min_text_len max_text_len min_seq_len max_seq_len": (
        "Clips are left out only when they are too long, or too short for their text."
    ),
    "datasets.0.ignored_speakers": "No speaker is left out. Remove their rows from the table.",
    "datasets.0.meta_file_attn_mask use_mas": "Alignments are always searched for during training.",
    "datasets.[1-9]*": "surefit takes one dataset.",
    "use_d_vector_file d_vector_file d_vector_dim": "Speakers are learnt by name. There are no d-vectors.",
    "use_*_weighted_sampler *_weighted_sampler_alpha use_weighted_sampler weighted_sampler_*": (
        "Every clip is drawn once in an epoch."
    ),
    "compute_f0 compute_energy compute_linear_spec f0_cache_path energy_cache_path audio.pitch_fmin "
    "audio.pitch_fmax style_wav_for_test model_args model_args.* gst gst.* use_gst": "Glow-TTS has none.",
    "optimizer_params optimizer_params.*": "Only AdamW's betas, eps and weight decay are taken.",
    "test_sentences_file": "List the sentences in eval.sentences.",
    "use_noise_augment overfit_batch skip_train_epoch seq_len_norm reinit_layers": "surefit has none.",
}
