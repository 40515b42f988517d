"""Telling Whisper or a speech transformer which language to write."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import cast

from surefit.core.model_folder import read_card, read_config
from surefit.core.problems import Problem, SurefitError, refuse, warning
from surefit.core.reporter import Reporter
from surefit.core.resolve import with_values
from surefit.core.textfile import file_lines
from surefit.data.text.headers import header_language
from surefit.data.text.languages import Language, matches, parse_language, parse_languages
from surefit.media.scripts import script_share
from surefit.models.seq2seq.speech import SpeechSeq2Seq
from surefit.models.speech_transformer.model import SpeechTransformer
from surefit.models.whisper.model import Whisper
from surefit.models.whisper.prompt import Prompt, PromptTokens
from surefit.tasks.speech_to_text.languages import languages_of
from surefit.tasks.speech_to_text.settings import FOR_CTC, FOR_WHISPER, AsrSettings

_MOST_WORDS = 10_000
_BORROW = (
    "To train on a language that Whisper lacks, borrow a similar one's token, as with model.language=es, "
    "or let the model choose with model.language=detect."
)


def unused_by_prompt(model: SpeechSeq2Seq) -> dict[str, str]:
    unused = dict.fromkeys(FOR_CTC, "it is for CTC models")
    if not isinstance(model, Whisper):
        return unused | dict.fromkeys(("model.language", *FOR_WHISPER), "it is for Whisper")
    return unused | (
        {} if model.vocabulary.languages else {"model.language": "this Whisper knows only English"}
    )


def set_expected_text(model: SpeechSeq2Seq, settings: AsrSettings, reporter: Reporter) -> None:
    """Give Whisper decode.words and decode.prompt, as what was said before."""
    decode = settings.decode
    if isinstance(model, Whisper) and model.expects != (asked := (decode.words, decode.prompt)):
        lines = (
            file_lines(Path(decode.words), settings.data.encoding, warn=reporter.problem)
            if decode.words
            else ()
        )
        words = ", ".join(filter(None, (line.strip() for _, line in islice(lines, _MOST_WORDS))))
        if not model.expect(" ".join(filter(None, [words and f"{words}.", decode.prompt]))):
            cause = f"Whisper has room for only its last {len(model.previous) - 1} tokens"
            key = "decode.words" if decode.words else "decode.prompt"
            reporter.problem(warning("source-too-long", key, cause, "Keep the words that matter most."))
        model.expects = asked


def open_seq2seq(folder: Path, settings: AsrSettings, reporter: Reporter) -> SpeechSeq2Seq:
    if read_config(folder).get("model_type") != "whisper":
        steer_transformer(model := SpeechTransformer.load(folder, 1.0), settings, ())
        return model
    whisper, written = Whisper(folder, 1.0), languages_of(settings).written
    if "model.language" not in settings.given and _asks_for_another_token(whisper, folder, settings):
        settings = with_values(settings, {"model.language": None})
    # A `detect` in a model's card was settled when it was trained.
    steer_whisper(whisper, folder, settings, (), detects="model.language" in settings.given)
    is_trained = whisper.choice == _trained_prompt(whisper, folder, settings)
    if settings.task == "st" and written and written.code != "en" and not is_trained:
        cause = f"this model was not trained to translate into {written}; Whisper itself does only English"
        fix = "Fine-tune it with `surefit train st`, or follow it with a text model (decode.translator)."
        reporter.problem(warning("language-tag-wrong", "data.langs", cause, fix))
    return whisper


def _asks_for_another_token(whisper: Whisper, folder: Path, settings: AsrSettings) -> bool:
    """Whether `--langs` differs from training's. A token that was borrowed then does not stand for it."""

    def token(langs: Sequence[str]) -> str | None:
        with suppress(SurefitError):  # Whisper has none.
            unborrowed = with_values(settings, {"model.language": None, "data.langs": langs})
            return _choose(whisper.vocabulary, unborrowed, (), None).language
        return None

    trained_with = read_card(folder).get("settings", {}).get("data.langs", [])
    return token(settings.data.langs) not in (None, token(trained_with))


def steer_whisper(
    whisper: Whisper, folder: Path, settings: AsrSettings, corpus_langs: Sequence[str], detects: bool
) -> None:
    choice = _choose(whisper.vocabulary, settings, corpus_langs, _trained_prompt(whisper, folder, settings))
    is_open = detects and settings.model.language == "detect"
    whisper.steer(replace(choice, language=None) if is_open else choice)


def _trained_prompt(whisper: Whisper, folder: Path, settings: AsrSettings) -> Prompt | None:
    same_task = read_card(folder).get("task", settings.task) == settings.task
    return whisper.vocabulary.trained_prompt() if same_task else None


def _choose(
    tokens: PromptTokens, settings: AsrSettings, corpus_langs: Sequence[str], trained: Prompt | None
) -> Prompt:
    """`trained` is the prompt that the model was fine-tuned with for this task, if it was.

    Whisper's `translate` means into English, after the token of the speech's language. Any other
    target is asked for as if it were being transcribed, which is how the model already writes it.
    """
    spoken, written = languages_of(settings, corpus_langs)
    if not tokens.languages:
        if settings.task == "st" or (spoken and spoken.code != "en"):
            cause = "this Whisper model only transcribes English"
            raise refuse("language-tag-wrong", "model.name", cause, "Choose the one without .en in its name.")
        return Prompt(None, "transcribe")
    if settings.task != "st" or (written and written.code != "en"):
        task, language = "transcribe", written
    else:
        task, language = trained.task if trained and not written else "translate", spoken
    if (borrowed := settings.model.language) == "detect":
        code = None
    elif borrowed:
        code = _required(tokens, parse_languages([borrowed], "model.language")[0], "model.language", "")
    elif language and language in languages_of(settings):
        code = _required(tokens, language, "data.langs", f"{_BORROW} ")
    else:
        code = tokens.code(language) if language else None
    return Prompt(code or (trained.language if trained and trained.task == task else None), task)


def _required(tokens: PromptTokens, language: Language, key: str, advice: str) -> str:
    if code := tokens.code(language):
        return code
    cause = f"Whisper has no token for {language.spelling}"
    raise refuse("language-tag-wrong", key, cause, f"{advice}It has: {', '.join(sorted(tokens.languages))}.")


def written_alike(codes: list[str], text: str) -> list[str]:
    """The languages that are written in the text's script, or all of them if none is.

    A token sets the script too. Kichwa sounds like Japanese to Whisper, which then writes it in kana.
    """
    scripts = {code: language.script for code in codes if (language := parse_language(code))}
    alike = [code for code, script in scripts.items() if script and (script_share(text, script) or 0) > 0.5]
    return alike or codes


def steer_transformer(model: SpeechTransformer, settings: AsrSettings, corpus_langs: Sequence[str]) -> None:
    written = languages_of(settings, corpus_langs).written
    if codes := list(getattr(model.tokenizer, "lang_code_to_id", ())):
        found = matches(written, codes) if written else []
        tag = model.tokenizer.convert_tokens_to_ids(f"<lang:{found[0]}>") if found else None
        tag = tag if written else model.network.generation_config.forced_bos_token_id
        if tag is None:
            cause = f"the model cannot write {written}" if written else "the model writes several languages"
            fix = f"Give task=st and --langs en-XX, with one of: {', '.join(codes)}."
            raise refuse("language-tag-wrong", "data.langs", cause, fix)
        model.prompt.append(tag)


def row_language(model: SpeechSeq2Seq, settings: AsrSettings, named: str) -> str | None:
    """Whisper's code for the language that a row names, unless a setting names one for all rows."""
    is_set = settings.data.langs or settings.model.language
    return _spoken_code(model, settings, named) if named and not is_set else None


def unheeded_language(model: SpeechSeq2Seq, settings: AsrSettings, named: str, where: str) -> Problem | None:
    """If Whisper is told another language than the row's."""
    if not _is_told_the_spoken_language(model, settings) or row_language(model, settings, named):
        return None
    if not (code := _spoken_code(model, settings, named)):
        if settings.model.language:  # The user has borrowed a token for it.
            return None
        cause, fix = f"Whisper has no token for {named[:50]}, so its rows get another language's", _BORROW
    elif code == cast(Whisper, model).choice.language:
        return None
    else:
        key = "model.language" if settings.model.language else "--langs"
        cause = f"the language column, which says {named[:50]} here, is not used: {key} decides for all rows"
        fix = f"To give each row its own language, leave out {key}."
    return warning("language-column-unused", where, cause, fix)


def _is_told_the_spoken_language(model: SpeechSeq2Seq, settings: AsrSettings) -> bool:
    return isinstance(model, Whisper) and (settings.task != "st" or model.choice.task == "translate")


def _spoken_code(model: SpeechSeq2Seq, settings: AsrSettings, named: str) -> str | None:
    if not _is_told_the_spoken_language(model, settings):
        return None
    return _code_named(cast(Whisper, model).vocabulary, named)


@lru_cache(maxsize=1024)
def _code_named(tokens: PromptTokens, named: str) -> str | None:
    languages = filter(None, (parse_language(named), parse_language(header_language(named) or "")))
    return next(filter(None, map(tokens.code, languages)), None)
