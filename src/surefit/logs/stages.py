"""What a job was doing when it failed, told from the names in its frames."""

import re
from typing import Literal

from surefit.logs.failures import Failure
from surefit.logs.frames import STANDARD_LIBRARY

Stage = Literal["importing", "settings", "data", "loading weights", "training", "saving"]

_SIGNS: tuple[tuple[Stage, str], ...] = (
    ("saving", r" (_?save|.*_save|dump|write_?checkpoint)"),
    (
        "loading weights",
        r" .*(state_?dict|checkpoint|ckpt|pretrained|load_?(model|weights|state|param|var)|restore"
        r"|warm_?start|resume|attempt_?load)"
        r"|serialization\.py|safetensors/|/(saver|checkpoint\w*)\.py",
    ),
    (
        "training",
        (
            r" (forward|backward|_call_impl|step|.*train_?(step|one|epoch|batch|loop)|training_?step"
            r"|.*loss|validat(e|ion)_?(step|one)|evaluat\w+|generate|infer\w*)$"
        ),
    ),
    (
        "data",
        r"data(set|loader|module|_?util|_?prep|io)|/data/|/(pre_?process|prepare|extract)\w*\.py|formatter|manifest|sampler|/(pandas|soundfile|librosa|torchaudio|pil|csv)\b"
        r"| .*(getitem|collate|fetch|preprocess|prepare|read_|load_?(wav|audio|data|text|file|image"
        r"|ann|\w*samples)|data_?(set|loader)|batch|tokeniz|vocab|to_?sequence|extract)",
    ),
    (
        "settings",
        (
            r"argparse|/(omegaconf|hydra|yaml|hyperpyyaml|jsonargparse|click|absl|coqpit|yacs"
            r"|pydantic)/|/(config|registry|options|hparams|opts)\w*\.py| .*(parse_?(args|known)"
            r"|config|cfg|hparams)"
        ),
    ),
)
_LIBRARY_PLUMBING = re.compile(
    r"/(hydra|click|absl)/.* (_?run\w*|main|decorated_main|<lambda>|invoke|__call__|return_value)$"
)
_OF_SETTINGS = re.compile(r"(?i)error: (argument|unrecognized|the following arguments)|no such option")


def stage_of(failure: Failure, is_training: bool) -> Stage | None:
    """The innermost frame that tells decides. `is_training` says whether steps came just before."""
    frames = failure.frames
    is_an_import = len(frames) > 1 and frames[-1].function == "<module>"
    if failure.exception in ("ImportError", "ModuleNotFoundError", "SyntaxError") and not any(
        "load" in each.function and each.package != STANDARD_LIBRARY for each in frames[-3:]
    ):
        return "importing"
    if is_an_import or any(each.function == "_find_and_load" for each in frames[-6:]):
        return "importing"
    for frame in reversed(frames):
        place = f"{frame.path} {frame.function.rpartition('.')[2]}".replace("\\", "/").lower()
        # Only the last folders: /data/ at the start of a path is a disk.
        place = "/" + "/".join(place.split("/")[-3:] if frame.package else place.split("/")[-2:])
        if frame.package and frame.package != STANDARD_LIBRARY:
            place = f"/{frame.package.lower()}{place}"
        stage = next((stage for stage, sign in _SIGNS if re.search(sign, place)), None)
        if stage and not _LIBRARY_PLUMBING.search(place):
            return stage
    return "settings" if _OF_SETTINGS.search(failure.message) else "training" if is_training else None
