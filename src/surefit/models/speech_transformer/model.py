"""The speech transformer as a whole: new, from an earlier run, or a published Speech2Text model."""

import copy
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import torch
import transformers
from safetensors.torch import load_file, save_file
from torch.nn.utils.rnn import pad_sequence

from surefit.core.model_folder import reading_model
from surefit.core.problems import refuse
from surefit.decoding import Search
from surefit.decoding.beam import generation_options
from surefit.media.audio import Samples
from surefit.models import Batch, filterbank
from surefit.models.pretrained import LOCAL_ONLY, load_config, load_network, with_dropout
from surefit.models.seq2seq.layers import run_layers
from surefit.models.seq2seq.length_stats import LengthStats
from surefit.models.seq2seq.speech import Features, SpeechSeq2Seq
from surefit.models.seq2seq.subwords import SPECIAL_TOKENS
from surefit.models.speech_transformer.network import new_network

_CTC_FILE = "ctc_head.safetensors"
_PUBLISHED = LengthStats(usual_seconds=15.0)


class SpeechTransformer(SpeechSeq2Seq):
    usual_beam = 4

    def __init__(self, network: Any, tokenizer: Any, extractor: Any, lengths: LengthStats) -> None:
        super().__init__(network, tokenizer, extractor, lengths)
        network.ctc_head = None
        # transformers does not list fused attention for this model, but its layers take it all the same.
        network.config._attn_implementation = "sdpa"
        self.seconds_per_state = filterbank.HOP / self.rate * 2**network.config.num_conv_layers
        self.prompt = [network.config.decoder_start_token_id]

    @classmethod
    def new(cls, config: Any, subwords: Any, dropout_scale: float, extractor: Any = None) -> Self:
        tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=subwords, **SPECIAL_TOKENS)
        config.update({"vocab_size": len(tokenizer), "tokenizer_class": "PreTrainedTokenizerFast"})
        config.update({"bos_token_id": 0, "pad_token_id": 1, "eos_token_id": 2, "decoder_start_token_id": 2})
        extractor = extractor or transformers.Speech2TextFeatureExtractor()
        return cls(with_dropout(new_network, config, dropout_scale), tokenizer, extractor, _PUBLISHED)

    @classmethod
    def load(cls, folder: Path, dropout_scale: float) -> Self:
        config = load_config(folder)
        with reading_model(folder):
            tokenizer = transformers.AutoTokenizer.from_pretrained(folder, **LOCAL_ONLY)
            extractor = transformers.Speech2TextFeatureExtractor.from_pretrained(folder, **LOCAL_ONLY)
        if extractor.sampling_rate != cls.rate:
            cause = f"the model hears {extractor.sampling_rate} Hz; only {cls.rate} Hz models are supported"
            raise refuse("model-unsupported", folder, cause, "Choose another model.")
        kind = transformers.Speech2TextForConditionalGeneration
        network = load_network(kind, folder, config, dropout_scale)
        model = cls(network, tokenizer, extractor, LengthStats.of(config, folder, _PUBLISHED))
        if (folder / _CTC_FILE).is_file():
            with reading_model(folder):
                model.add_ctc_head().load_state_dict(load_file(folder / _CTC_FILE))
        return model

    @torch.no_grad()
    def with_new_decoder(self, subwords: Any, dropout_scale: float) -> Self:
        old, known = self.network, self.tokenizer.get_vocab()
        config = copy.deepcopy(old.config)
        config._attn_implementation = "eager"  # The only kind that a model can be built with.
        new = self.new(config, subwords, dropout_scale, self.extractor)
        new.network.get_encoder().load_state_dict(old.get_encoder().state_dict())
        if old.ctc_head:
            head = new.add_ctc_head()
            shared = [(id, known[piece]) for piece, id in new.tokenizer.get_vocab().items() if piece in known]
            rows, old_rows = torch.tensor(shared).T
            head.weight[rows], head.bias[rows] = old.ctc_head.weight[old_rows], old.ctc_head.bias[old_rows]
        return new

    def add_ctc_head(self) -> torch.nn.Linear:
        self.network.ctc_head = torch.nn.Linear(self.network.config.d_model, self.network.config.vocab_size)
        return self.network.ctc_head

    def log_mel(self, samples: Samples) -> Features:
        return filterbank.log_mel(samples, self.extractor.feature_size)

    def normalise(self, features: Features) -> Features:
        extractor = self.extractor
        if not extractor.do_ceptral_normalize:
            return features
        return filterbank.standardise(features, extractor.normalize_means, extractor.normalize_vars)

    def collate(self, clips: Sequence[Features]) -> Batch:
        features, frames = pad_sequence(list(map(torch.from_numpy, clips)), True), list(map(len, clips))
        mask = torch.arange(features.shape[1]) < torch.tensor(frames)[:, None]
        return {"features": features, "frame_mask": mask, "frames": frames}

    def encode(self, batch: Batch) -> tuple[torch.Tensor, torch.Tensor]:
        """The encoder's states, and which of them are not padding.

        transformers' own pass lets each convolution read what the one before made of the padding, so a clip's
        states would depend on its batch-mates. This gives every clip what that pass gives it alone.
        """
        encoder = self.network.get_encoder()
        states, mask = batch["features"].transpose(1, 2), batch["frame_mask"]
        for convolution in encoder.conv.conv_layers:
            mask = mask[:, ::2]
            states = torch.nn.functional.glu(convolution(states), dim=1) * mask[:, None]
        # The position table takes token ids, among which the pad id marks padding.
        positions = encoder.embed_positions(mask.long() + encoder.padding_idx)
        states = states.transpose(1, 2) * encoder.embed_scale + positions
        return run_layers(encoder, states, mask[:, None, None]), mask

    def save(self, folder: Path, decode: Search) -> None:
        model, ids = self.network, ("bos_token_id", "pad_token_id", "eos_token_id", "decoder_start_token_id")
        self.lengths.store(model.config)
        most_tokens = min(self.lengths.most_tokens(self.lengths.longest_seconds), self.room)
        model.generation_config = transformers.GenerationConfig(
            **{name: getattr(model.config, name) for name in ids},
            **generation_options(decode),
            forced_bos_token_id=self.prompt[1] if self.prompt[1:] else None,
            max_length=most_tokens + len(self.prompt),
        )
        # The head goes in a file of its own, since transformers' class has no place for it.
        weights = {key: value for key, value in model.state_dict().items() if not key.startswith("ctc_head.")}
        model.save_pretrained(folder, state_dict=weights)
        if model.ctc_head:
            head = {key: value.cpu() for key, value in model.ctc_head.state_dict().items()}
            save_file(head, folder / _CTC_FILE)
        self.tokenizer.save_pretrained(folder)
        self.extractor.save_pretrained(folder)
