"""Downloads that failed, and the damaged files and incomplete models that they leave."""

from surefit.logs.rules.case import Case, Diagnosis, likely, short


def not_the_file(case: Case) -> Diagnosis | None:
    again = "Download it again from its direct link, and compare its size with the original's."
    if case.says(r"invalid load key, \W?v\b|Unsupported operand 118|git-lfs|version https"):
        return Diagnosis(
            "checkpoint-truncated",
            "The file is a Git LFS pointer of a few lines, and not the data that it stands for.",
            f"Run `git lfs install` and `git lfs pull`. Or: {again}",
        )
    if case.says(r"invalid load key, \W?<|Unsupported operand 60|<!DOCTYPE|<html|b['\"]<[!h]"):
        return Diagnosis(
            "checkpoint-truncated",
            "The file is an HTML web page, which a failed download saved in place of the data.",
            again,
        )
    if case.says(
        r"BadZipFile|not a (gzip|gzipped|bzip2|zip) file|Compressed file ended|^ReadError"
        r"|unexpected end of (file|data)|ParseFromArray|Error parsing message|Protobuf parsing failed"
        r"|Ran out of input|No data left in file|Unable to load weights from"
    ):
        cause = (
            f"A file read{case.place} is empty, incomplete or corrupt, or of another format: a download or "
            "an earlier step was cut short."
        )
        return likely("file-damaged", cause, "Delete it, and download or generate it again.")
    if case.says(
        r"cannot identify image file|image file is truncated|!_?\w*src\w*\.empty|!ssize\.empty|(could not"
        r"|failed to|unable to|fail to|cannot) (read|load|open|decode) .{0,30}(image|video|frame)|moov atom"
    ):
        return likely(
            "file-damaged",
            "An image or a video could not be read: its path is wrong, or the file is missing or corrupt.",
            (
                "Check the paths in the labels against the folder, and replace or re-encode the files that "
                "do not open."
            ),
        )
    if case.says(r"\$?['`]\\r['`]|\^M|\\r\W?: No such|set: .{0,12}invalid option"):
        return Diagnosis(
            "text-encoding", "The script has Windows line ends (CRLF).", "Convert it with `dos2unix`."
        )
    return None


def failed_download(case: Case) -> Diagnosis | None:
    address = case.says_anywhere(r"https?://([\w.-]+)", r"host=\W([\w.-]+)")
    host = address[1] if address else "the server"
    if case.says(
        r"\b40[13]\b.{0,20}(Client Error|Unauthorized|Forbidden)|gated (repo|dataset)|GatedRepo"
        r"|Invalid (user )?token|Token is required"
    ):
        return Diagnosis(
            "download-failed",
            (
                f"The download was refused by {host}: it needs a login or accepted terms, or the link has "
                "expired."
            ),
            (
                "Accept the terms on its page and log in with an access token, or download it by hand and "
                "give its path."
            ),
        )
    if case.says(r"\b(404|410)\b.{0,20}(Client Error|Not Found|Gone)"):
        return Diagnosis(
            "download-failed",
            f"What the job tried to download is not on {host}: the name is wrong, or the URL has moved.",
            "Check the name, upgrade the toolkit, or download it from its new place and give its path.",
        )
    if case.says(
        r"ContentTooShort|IncompleteRead|ChunkedEncoding|retrieval incomplete|Consistency check failed"
        r"|(checksum|hash|md5|sha256).{0,60}(mismatch|not match|didn't match|invalid|differ)"
    ):
        return Diagnosis(
            "download-failed",
            "A download was cut short, or the cached file is corrupt.",
            "Delete the cached file and download it again.",
        )
    if case.says(
        r"URLError|HTTPS?ConnectionPool|HTTP Error \d|SSLError|CERTIFICATE_?VERIFY|ProxyError"
        r"|couldn't (connect to|reach)|LocalEntryNotFound|\b(429|50\d) (Client|Server) Error"
        r"|outgoing traffic has been disabled"
    ):
        return Diagnosis(
            "download-failed",
            f"The job needs a download, and the network connection to {host} failed.",
            (
                "Check the connection, proxy and certificates, or use a mirror. Or download it elsewhere "
                "and give its local path."
            ),
        )
    if found := case.says_anywhere(r"Resource \W*(\w+)\W* not found"):
        return Diagnosis(
            "download-failed",
            f"NLTK's data `{found[1]}` has not been downloaded.",
            f"Run `python -m nltk.downloader {found[1]}`.",
        )
    return None


def missing_model(case: Case) -> Diagnosis | None:
    if found := case.says(r"does not appear to have a file named (\S+)", r"no file named (\S+?),? "):
        cause = (
            f"The model's folder lacks {found[1]}: it is the wrong folder, or the model or its tokenizer "
            "was not saved or downloaded whole."
        )
        return Diagnosis(
            "checkpoint-missing",
            cause,
            "Give the folder that has it, or save or copy the missing file there.",
        )
    patterns = (
        r"Repo id must .*?: \W(\S+?)\W\.",
        r"Can't load (?:the )?[\w ]{1,30} (?:for|of) \W(\S+?)\W\.",
        r"(\S+) is not a local folder",
        r"Incorrect path_or_model_id: \W(\S+?)\W\.",
    )
    if found := case.says(*patterns):
        cause = (
            f"`{short(found[1])}` is neither a local folder with the model's files nor a model that can be "
            "downloaded from the hub."
        )
        return Diagnosis(
            "checkpoint-missing",
            cause,
            (
                "Correct the path or the name, and check that the folder has the config, tokenizer and "
                "weights. For a private model, log in."
            ),
        )
    return None


RULES = (not_the_file, failed_download, missing_model)
