"""Paths that are missing, malformed or not allowed."""

import re

from surefit.logs.rules.case import Case, Diagnosis, likely, short

_BACKSLASH = "\\"
_QUOTED = r"""b?(?P<quote>['"`])(?P<path>.{0,1000}?)(?P=quote)(?!\w)"""
_BARE = r"(?P<path>[^\s'\"`]*(?:[/\\]|\.(?=[a-z]))[^\s'\"`,:]+)"
_IS_MISSING = (
    r"(?:does ?n[o']t exists?|(?:is |was |were )?not (?:found|exists?)|is missing|could not be found"
    r"|is not a (?:valid )?(?:file|directory|folder|path))"
)
_MISSING = (
    (
        r"(?:No such file or directory|cannot find the (?:file|path) specified|File name too long"
        rf"|\[Errno 22\] Invalid argument|syntax is incorrect): {_QUOTED}"
    ),
    (
        rf"(?:can't open file|Error opening|unable to open file: name =) {_QUOTED}.*(?:No such file"
        r"|System error)"
    ),
    rf"{_QUOTED}\)?[:;] No such file or directory",
    rf"{_BARE}[:;] No such file or directory",
    rf"{_QUOTED} {_IS_MISSING}",
    rf"{_BARE} {_IS_MISSING}",
    (
        r"(?:no such (?:file|directory)|(?:can ?not|can't|could ?n[o']t|unable to|failed to) (?:find"
        r"|locate)|not found|does ?n[o']t exist)[\w ]{0,40}[: ]+['\"`]?(?P<path>[^\s'\"`]*(?:[/\\]"
        r"|\.\w{2,5}\b)[^\s'\"`]*)"
    ),
    rf"FileNotFoundError: .*?{_BARE}",
)
_EARLIER_STAGE = (
    "Look in the log of the preprocessing or extraction step that should have written it, and run that step "
    "again. If it is there, correct the path or run from the right folder."
)
_FROM_A_LIST = (
    "Check the paths in the list and the data's root folder, the extension, and that all of the data was "
    "downloaded and unpacked."
)
_KINDS = (
    (
        r"\.(wav|flac|mp3|ogg|opus|m4a|sph|jpe?g|png|bmp|mp4|avi)$",
        "data-path-missing",
        "recording or image",
        _FROM_A_LIST,
    ),
    (
        r"(^|/)(config|hparams|hyperparams)[^/]*$|\.(ya?ml|conf|cfg|toml|ini)$",
        "file-missing",
        "config file",
        (
            "Correct its path, or run from the folder that it is relative to. A model's config must stay "
            "with its weights."
        ),
    ),
    (
        r"(mel|spec|f0|pitch|feat|stats|energy|duration|emb|dump|cache|token|vocab|dict|bpe|spm|lang)[^/]*(/[^/]*)?$|\.(npy|npz|ark|scp|idx|pkl|pickle|h5|len|km|tfrecords?|jsonl\.gz)$",
        "data-path-missing",
        "output of an earlier step",
        _EARLIER_STAGE,
    ),
    (
        r"\.(pt|pth|ckpt|safetensors|onnx|nemo|bin|tar|pb|index|model|weights)$|checkpoint|pretrain|snapshot",
        "checkpoint-missing",
        "checkpoint or pretrained model",
        (
            "Download it, or train until one has been saved, and give its exact path. To start afresh, "
            "turn resuming off."
        ),
    ),
    (
        r"\.(py|sh|pl|perl)$",
        "file-missing",
        "script",
        (
            "Run from the folder that holds it. If it is a link or a submodule, complete the toolkit's "
            "installation."
        ),
    ),
    (
        r"\.(csv|tsv|jsonl?|txt|lst|list|xml|gz|parquet|lab|textgrid|rttm|\w\w)$|data|corpus|manifest|train|valid|wavs|images",
        "data-path-missing",
        "list, label file or data folder",
        (
            "Correct the path. If a preparation step writes it, run that step first, and see that the "
            "config's split names are those it wrote."
        ),
    ),
    (
        "",
        "file-missing",
        "file or folder",
        "Correct the path, or run the step that makes or downloads it.",
    ),
)
_ODD_PATHS = (
    (r"^$", "The path is empty: a setting was left blank, or a list has an empty field.", "Set the path."),
    (
        r"(^|[/\\])None([/\\.]|$)",
        "The path {} was made from a setting that was not given.",
        "Set that option.",
    ),
    (
        r"(?i)path[/_-]to\b|your[/_-](path|dir|folder)|<\w[\w -]*>|\$\{?\w|\?\?\?",
        "The path {} still has an example's placeholder, or a variable that was not filled in.",
        "Put the real path in the config or the command.",
    ),
    (
        r"\\(ufeff|r$|n$|r\.|n\.)|^\s|\s$",
        "The path {} has a stray character: a byte-order mark, a line end or a space from its list.",
        "Save the list as UTF-8 without BOM and with Unix line ends, and trim its fields.",
    ),
    (
        r"\\x0[0-9a-f]|^[A-Za-z]:(?=.*\\\\).*(?<!\\)\\[tnr]",
        "In the path {}, a backslash was read as an escape.",
        "Write it with forward slashes.",
    ),
    (
        r"\||\\t\S* ",
        "The path {} holds several fields of a row: the list's delimiter is not the one expected.",
        "Separate the columns as the toolkit's format asks.",
    ),
    (
        r"[^/\\]*( [^ /\\]+){5}[^/\\]*$",
        (
            "The path {} is really a sentence: the list's columns are in another order, or text was given "
            "where a file's name belongs."
        ),
        "Put the columns in the order that the toolkit's format asks.",
    ),
    (
        r"(?i)(\.\w{3,4})\1$|\.(mp3|flac|wav)\.(wav|flac|mp3)$",
        "The path {} has its extension twice: the loader adds one itself.",
        "Leave the extension out in the list.",
    ),
    (
        r".[/\\][A-Za-z]:[/\\]|\w//(home|mnt|data|content|root)/|(?:^|/)((?:[^/]{2,40}/){2,6})\.?/?\2",
        "The path {} is two paths joined: a root folder was put before a path that already has it.",
        "Make the list's paths relative to the root, or leave the root empty.",
    ),
    (
        r"(?:^|/)(wavs?|clips|audio|images|data|outputs?|logs|runs)/\1/",
        "The path {} has one folder twice: the loader adds it to a path that already has it.",
        "Leave that folder out of the list's paths or of the root.",
    ),
    (r"^~", "The `~` in the path {} was not expanded.", "Write the absolute path."),
)


def missing_file(case: Case) -> Diagnosis | None:
    if case.says(
        r"\bno (\w+ ){0,2}(checkpoint|snapshot|weight|param\w*)s?( files?)? (was |were )?found|(checkpoint"
        r"|snapshot)s? (was |were )?not found\W*( |$)(?!\S*[/\\])"
    ):
        cause = (
            "There is no checkpoint to load: training has not saved one yet, or this is another run's folder."
        )
        return Diagnosis(
            "checkpoint-missing",
            cause,
            "Train for longer or save more often, and give the folder and run that training wrote.",
        )
    if not (found := case.says(*_MISSING)) or case.says(
        r"KeyError|not found in|https?://|/dev/shm|pymp-|shared object"
    ):
        return None
    path = found["path"]
    if (
        found.groupdict().get("quote")
        and not re.search(r"[/\\.]", path)
        and not case.says("file|directory|folder|path")
    ):
        return None
    shown = f"`{short(path.replace(2 * _BACKSLASH, _BACKSLASH))}`"
    plain = path.replace("\\\\", "/").replace("\\", "/").rstrip(".")
    for pattern, cause, fix in _ODD_PATHS:
        if re.search(pattern, path):
            return likely("path-malformed", cause.format(shown), fix)
    if case.stage == "saving" or case.passes_through(r" (mkdir|makedirs|to_csv|savefig)$", 1):
        return likely(
            "file-missing",
            f"{shown} cannot be written, as its folder does not exist.",
            "Create the output folder, or correct its path.",
        )
    if case.stage == "loading weights" and not plain.endswith((".json", ".yaml", ".yml", ".txt")):
        plain += "/checkpoint.pt"
    _, id, what, fix = next(kind for kind in _KINDS if re.search(kind[0], plain, re.IGNORECASE))
    if id == "file-missing" and case.stage == "data":
        id = "data-path-missing"
    if case.stage == "data" and case.earlier(r"loss\W+\d") and re.search(r"(?i)drive|nfs|^/mnt/", plain):
        fix += " It lies on a network or cloud drive, which may have dropped: copy the data to a local disk."
    elif not re.match(r"[/~]|[A-Za-z]:", plain):
        fix = f"The path is relative, so it starts in the working directory. {fix}"
    return Diagnosis(id, f"The {what} {shown} is missing: the path is wrong, or it was never made.", fix)


def missing_unnamed_file(case: Case) -> Diagnosis | None:
    if (
        case.says(r"^FileNotFoundError")
        and not case.says("/dev/shm|pymp-")
        and not case.passes_through("multiprocessing", 3)
    ):
        is_data = case.stage == "data" or case.earlier("dataset|manifest")
        what = "A manifest, list or data file" if is_data else "A file"
        fix = (
            "Check the paths in the command and the config, and make them absolute: some launchers change "
            "the working directory."
        )
        return likely(
            "data-path-missing" if is_data else "file-missing",
            f"{what} that is opened{case.place} is missing.",
            fix,
        )
    return None


def wrong_kind_of_path(case: Case) -> Diagnosis | None:
    if found := case.says(rf"Is a directory: {_QUOTED}", "(?P<path>)Is a directory"):
        path = f"`{short(found['path'])}`" if found["path"] else "A path"
        cause = (
            f"{path} is a folder where a file is expected: a setting names the folder, "
            "or a file's name is empty."
        )
        return Diagnosis("path-malformed", cause, "Give the path of the file itself.")
    if found := case.says(rf"(?:Not a directory|directory name is invalid): {_QUOTED}"):
        cause = f"A part of `{short(found['path'])}` is a file where a folder is expected."
        return Diagnosis(
            "path-malformed", cause, "Give the folder, and move stray files out of the data's folders."
        )
    if case.says(r"FileExistsError|(?:dir|directory|folder|file|output)\b.{0,200}already exists"):
        return Diagnosis(
            "output-exists",
            (
                "The output already exists, from an earlier run or another process, and the job will not "
                "overwrite it."
            ),
            "Choose another output folder, remove the old one, or ask to resume or overwrite.",
        )
    return None


def denied(case: Case) -> Diagnosis | None:
    if case.says(r"WinError 32\b"):
        return Diagnosis(
            "permission-denied",
            "Windows cannot change a file that is still open in this or another program.",
            "Close what holds it, such as another run or a viewer, and set the loader's workers to 0.",
        )
    if case.says(r"WinError 1314"):
        return Diagnosis(
            "permission-denied",
            "Windows does not let this account create symbolic links.",
            "Turn on Developer Mode, or run as administrator.",
        )
    words = "(?:Permission denied|Access is denied|Read-only file system|Operation not permitted)"
    if not (
        found := case.says(rf"{words}: {_QUOTED}", rf"(?P<path>[^\s:]+): {words}", rf"(?P<path>){words}")
    ):
        return None
    path = f"`{short(found['path'])}`" if found["path"] else "a file"
    if (not case.failure.exception and case.says(r"^\S*(sh|line \d+):")) or case.passes_through(
        "execute_?child", 1
    ):
        return Diagnosis(
            "permission-denied",
            f"There is no permission to execute {path}.",
            "Make it executable with `chmod +x`, or run it through `bash`.",
        )
    is_windows = bool(re.match(r"[A-Za-z]:", found["path"]))
    cause = (
        f"This account has no permission to read or write {path}."
        + " Windows also says so of a folder opened as a file, and of a file that is open elsewhere."
        * is_windows
    )
    return Diagnosis(
        "permission-denied",
        cause,
        "Point the output and cache at a folder that you own and can write to, or change its permissions.",
    )


RULES = (wrong_kind_of_path, denied, missing_file, missing_unnamed_file)
