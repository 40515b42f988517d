"""NeurST's settings that need no arithmetic, and what becomes of them."""

from surefit.importers import common

SAME = {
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
