"""The language and task tokens that start Whisper's every output."""

from dataclasses import dataclass
from typing import Any

import torch
from transformers.models.whisper.tokenization_whisper import LANGUAGES, TO_LANGUAGE_CODE

from surefit.data.text.languages import Language, matches
from surefit.decoding.steps import TreeSteps


@dataclass(frozen=True)
class Prompt:
    language: str | None
    """None is for the model to tell from the speech. An English-only model has no token for it."""
    task: str


class PromptTokens:
    def __init__(self, model: Any, tokenizer: Any) -> None:
        self._model, self._ids = model, tokenizer.get_vocab()
        # The English-only models have the language tokens in their tokenizer, but never saw them.
        multilingual = getattr(model.generation_config, "is_multilingual", model.config.vocab_size != 51864)
        tokens = {code: f"<|{code}|>" for code in LANGUAGES if multilingual}
        self.languages = {code: self._ids[token] for code, token in tokens.items() if token in self._ids}
        self.start, self.no_timestamps = self._ids["<|startoftranscript|>"], self._ids["<|notimestamps|>"]
        self.previous: int | None = self._ids.get("<|startofprev|>")
        self.no_speech: int | None = self._ids.get("<|nospeech|>", self._ids.get("<|nocaptions|>"))
        has_times = model.config.vocab_size > self.no_timestamps + 1 + model.config.max_source_positions
        self.first_time: int | None = self.no_timestamps + 1 if has_times else None
        """That of <|0.00|>. Each next one is 20 ms later."""
        self.tasks = {task: self._ids[f"<|{task}|>"] for task in ("transcribe", "translate")}

    def tokens(self, prompt: Prompt) -> list[int]:
        """With no language settled, English holds its place."""
        choices = [self.languages[prompt.language or "en"], self.tasks[prompt.task]] if self.languages else []
        return [self.start, *choices, self.no_timestamps]

    def likelihoods(self, steps: TreeSteps, clips: int) -> torch.Tensor:
        """How likely each of `languages` is, for each clip."""
        logits = steps.only(slice(None)).start(torch.full((clips, 1), self.start, device=self._model.device))
        return logits[:, 0, list(self.languages.values())].float().softmax(1)

    def trained_prompt(self) -> Prompt | None:
        """As the model's generation config has it."""
        language, task = (getattr(self._model.generation_config, key, None) for key in ("language", "task"))
        code = str(language).strip("<|>").lower()
        code = TO_LANGUAGE_CODE.get(code, code)
        return Prompt(code, task if task in self.tasks else "transcribe") if code in self.languages else None

    def code(self, language: Language) -> str | None:
        named = TO_LANGUAGE_CODE.get(language.code)
        return named if named in self.languages else next(iter(matches(language, self.languages)), None)
