"""Finding each language's file, given a prefix, a folder, a pattern with `{lang}`, or a list of files."""

import glob
import re
from collections.abc import Sequence
from pathlib import Path

from surefit.core.problems import SurefitError, refuse
from surefit.core.textfile import reading
from surefit.data.files import files_under
from surefit.data.table import TABLE_SUFFIXES
from surefit.data.text.archives import holder_of, is_zip, members, plain_name, suffix_of
from surefit.data.text.languages import UNNAMED, Direction, Language, matches, parse_language

Source = Path | list[Path]

SPLIT_NAMES = {
    "train": ("train",),
    "valid": ("valid", "dev", "val", "validation"),
    "test": ("test", "devtest", "valid", "dev", "val", "validation"),
}
MEMORY_SUFFIXES = (".tmx", ".xlf", ".xliff", ".sdlxliff", ".mqxliff", ".po")
_WHOLE_CORPORA = {*TABLE_SUFFIXES, *MEMORY_SUFFIXES, ".parquet"} - {".txt"}
_PLACEHOLDER = "{lang}"
_SIDES = (("source", "target"), ("src", "tgt"), ("src", "trg"))


def settled(source: Source) -> Source:
    """A list of files, even of one, or else a prefix, a folder or a pattern."""
    if isinstance(source, list):
        return settled(source[0]) if len(source) == 1 else source
    if is_zip(source):
        inside = members(source)
        wholes = [path for path in inside if suffix_of(path) in _WHOLE_CORPORA]
        return wholes or inside if len(wholes or inside) == 1 else source
    if holder_of(source).is_file() and (holder_of(source) == source or source in members(holder_of(source))):
        return [source]
    paths = [Path(part) for part in str(source).split(",")]
    return paths if paths[0].is_file() else source


def is_whole_corpus(path: Path, may_be_table: bool) -> bool:
    """As against the lines of one language, or a mistyped name."""
    if path.is_file() and not is_zip(path):
        return may_be_table and suffix_of(path) in _WHOLE_CORPORA
    return bool(_candidates(path, "train") or memories_in(path, "train"))


def memories_in(source: Source, split: str) -> list[Path]:
    """The translation memories in a folder or a zip file, unless it has files named for its splits."""
    if isinstance(source, list) or not (source.is_dir() or is_zip(source)):
        return []
    if named := next(filter(None, (_starting_with(source, f"{name}.") for name in SPLIT_NAMES[split])), None):
        paths = list(named.values())
    else:
        paths = members(source) if is_zip(source) else files_under(source, bool)
    memories = [path for path in paths if suffix_of(path) in MEMORY_SUFFIXES]
    has_lines = any(
        parse_language(suffix_of(path)[1:]) and len(suffix_of(path)) == 3
        for path in paths
        if suffix_of(path) not in (".po", ".mo", ".md", ".py", ".js")
    )
    return [] if has_lines else memories


def shown(source: Source) -> str:
    return ", ".join(map(str, source)) if isinstance(source, list) else str(source)


def language_file(source: Source, split: str, language: Language, all_languages: Sequence[Language]) -> Path:
    if isinstance(source, list):
        return _from_list(source, language, all_languages, all_languages)
    found = _candidates(source, split)
    if language == UNNAMED and len(found) == 1:
        return next(iter(found.values()))
    return _pick(source, found, language)


def direction_files(
    source: Source, split: str, direction: Direction, all_directions: Sequence[Direction]
) -> tuple[Path, Path]:
    if isinstance(source, list):
        files = source
        languages = every = list(dict.fromkeys(language for each in all_directions for language in each))
        if len(files) == 2 * len(all_directions):
            at = 2 * all_directions.index(direction)
            if direction.source == direction.target:
                return files[at], files[at + 1]
            files, languages = files[at : at + 2], list(direction)
        first, second = (_from_list(files, language, languages, every) for language in direction)
        return first, second
    found = _candidates(source, split)
    if direction.source != direction.target:
        own = _of_direction(found, direction) or _of_direction(found, Direction(*direction[::-1])) or found
        if all(matches(language, own) for language in direction) or not _sides(found, all_directions):
            return _pick(source, own, direction.source), _pick(source, own, direction.target)
    if sides := _sides(found, all_directions):
        return sides
    fix = "Give --langs, as in --langs en-de. Summaries go in a table, or in NAME.source and NAME.target."
    raise _missing(source, found, "the source and the target", fix)


def _sides(found: dict[str, Path], directions: Sequence[Direction]) -> tuple[Path, Path] | None:
    pairs = ((found[first], found[second]) for first, second in _SIDES if first in found and second in found)
    return next(pairs, None) if len(directions) == 1 else None


def _candidates(source: Path, split: str) -> dict[str, Path]:
    """The files that `source` may mean, by the part of the name that tells them apart."""
    if _PLACEHOLDER in str(source):
        pieces = str(source).split(_PLACEHOLDER)
        pattern = re.compile(re.escape(pieces[0]) + "(.+)" + r"\1".join(map(re.escape, pieces[1:])))
        paths = sorted(glob.glob("*".join(map(glob.escape, pieces))))  # noqa: PTH207
        return {match[1]: Path(path) for path in paths if (match := pattern.fullmatch(path))}
    if not source.is_dir() and not is_zip(source):
        return _starting_with(source.parent, source.name.rstrip(".") + ".")
    for name in SPLIT_NAMES[split]:
        if found := _starting_with(source, f"{name}.") or _starting_with(source / name, ""):
            return found
    found = _starting_with(source, "")
    # Such as corpus.de and corpus.en, or OPUS's Books.de-en.de.
    stems = {name.rpartition(".")[0] for name in found}
    return {name.rpartition(".")[2]: path for name, path in found.items()} if len(stems) == 1 else found


def _starting_with(folder: Path, start: str) -> dict[str, Path]:
    if is_zip(holder := holder_of(folder)):
        paths = [path for path in members(holder) if folder in (holder, path.parent)]
    else:
        with reading(folder):
            paths = sorted(filter(Path.is_file, folder.iterdir())) if folder.is_dir() else []
    return {
        plain_name(path).removeprefix(start).removesuffix(".txt"): path
        for path in paths
        if path.name.startswith(start) and not path.name.startswith(".")
    }


def names_both(source: Source, direction: Direction) -> bool:
    """False for a list of files of which only the order could say that they are in these languages."""
    files = source if isinstance(source, list) and source[1:] else None
    return not files or all(any(matches(each, path.name.split(".")) for path in files) for each in direction)


def _of_direction(found: dict[str, Path], direction: Direction) -> dict[str, Path]:
    """The files named like `train.en-de.en`."""
    own = {}
    for name, path in found.items():
        pair, _, language = name.rpartition(".")
        sides = pair.rpartition(".")[2].split("-")
        if len(sides) == 2 and all(matches(one, [side]) for one, side in zip(direction, sides, strict=True)):
            own[language] = path
    return own


def _pick(source: Path, found: dict[str, Path], language: Language) -> Path:
    names = matches(language, found)
    if len(names) == 1:
        return found[names[0]]
    if language == UNNAMED:
        raise _missing(source, found, "one language", "Say which to read with --langs, as in --langs hi,kn.")
    if names:
        cause = f"{' and '.join(found[name].name for name in names)} could each be the {language} text"
        raise refuse("language-tag-wrong", source, cause, "In --langs, spell it as the file's name does.")
    fix = f"Check --langs and the path. A prefix such as data/train reads data/train.{language}."
    raise _missing(source, found, str(language), fix)


def _from_list(
    files: list[Path], language: Language, languages: Sequence[Language], all_languages: Sequence[Language]
) -> Path:
    """By name where every file is named for one of `languages`, else by place."""
    if len(files) != len(languages):
        stem = files[0].with_suffix("")
        hint = f" Or give the prefix, {stem}." if parse_language(files[0].suffix[1:]) in languages else ""
        raise refuse(
            "data-path-missing",
            shown(files),
            f"the number of files, {len(files)}, is not the number of languages, {len(languages)}",
            f"Give one file for each language of --langs, with commas between.{hint}",
        )
    named = [[path for path in files if matches(each, path.name.split("."))] for each in languages]
    by_name = [paths[0] for paths in named if len(paths) == 1]
    path = (by_name if len(set(by_name)) == len(files) else files)[languages.index(language)]
    # In corpus.de-en.tgt, de-en is a direction and not the German of some region.
    parts = [part for part in path.name.split(".") if not _is_direction(part, all_languages)]
    named_for = [each for each in all_languages if matches(each, parts)]
    if named_for and language not in named_for:
        cause = (
            f"it is named for {named_for[0]}, but by its place in the list it would be the {language} text"
        )
        raise refuse(
            "language-tag-wrong", path, cause, "List the files in the order of --langs, or rename it."
        )
    return path


def _is_direction(text: str, languages: Sequence[Language]) -> bool:
    sides = re.split("[-_]", text)
    return sum(bool(matches(each, sides)) for each in languages) > 1


def _missing(source: Path, found: dict[str, Path], wanted: str, fix: str) -> SurefitError:
    if not found:
        cause = "there is no such file, and no file has this prefix"
        return refuse("data-path-missing", source, cause, "Check the path. data/train reads data/train.hi.")
    return refuse(
        "data-path-missing",
        source,
        f"no file is named for {wanted}; there are: {', '.join(list(found)[:40])}",
        fix,
    )
