"""Keeping an old job's tokens and passwords out of everything that an import prints or writes."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

HIDDEN = "(hidden)"
# A model's `pad_token` and the like are no secrets.
_SECRET_NAME = re.compile(
    r"(?:^|[^a-z])(?:(?<!bos_)(?<!eos_)(?<!unk_)(?<!pad_)token$|auth(?![a-z])|authtoken|apikey"
    r"|(?:api|access|private|wandb)[_-]key|secret|passw|credential)",
    re.IGNORECASE,
)
_SECRET_TEXT = re.compile(
    r"(?<![A-Za-z0-9])(?:hf_|api_org_|gh[pousr]_|github_pat_|glpat-|sk-)[A-Za-z0-9]{20}[\w-]*"
    r"|(?<=://)[^/@\s]+(?=@)"  # The user and password of a URL.
    r"|(?<=[?&])(?:token|key|sig|signature|password|secret|access_token|api_key)=[^&\s]+",
    re.IGNORECASE,
)
_SHORTEST = 8
"""Hiding a shorter value wherever it occurs would damage ordinary words."""


def is_secret(name: str) -> bool:
    return _SECRET_NAME.search(name) is not None


def scrubbed(value: Any, secrets: Iterable[str] = ()) -> Any:
    """Plain data, without the given secrets or anything shaped like one."""
    if isinstance(value, str):
        for secret in secrets:
            value = value.replace(secret, HIDDEN) if len(secret) >= _SHORTEST else value
        return _SECRET_TEXT.sub(HIDDEN, value)
    if isinstance(value, Mapping):
        return {key: scrubbed(item, secrets) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [scrubbed(item, secrets) for item in value]
    return value
