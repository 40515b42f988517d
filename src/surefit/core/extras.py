"""Packages that only some users need."""

import importlib.util

from surefit.core.problems import SurefitError, refuse

_MODULES: dict[str, tuple[str, ...]] = {
    "av": ("av",),
    "sleap": ("av", "h5py"),
    "serve": ("python_multipart", "starlette", "uvicorn"),
    "mlflow": ("mlflow",),
    "wandb": ("wandb",),
    "ct2": ("ctranslate2",),
    "export": ("onnx", "onnx_ir", "onnxruntime", "onnxscript"),
    "phonemes": ("espeakng_loader", "phonemizer"),
    "uroman": ("uroman",),
    "opencv": ("cv2",),
    "parquet": ("pyarrow",),
    "quantize": ("bitsandbytes",),
}
_MODULES["piper"] = _MODULES["export"] + _MODULES["phonemes"]


def has_extra(extra: str) -> bool:
    return all(map(importlib.util.find_spec, _MODULES[extra]))


def install_command(extra: str) -> str:
    return f'`pip install "surefit[{extra}]"`'


def require_extra(extra: str, where: object, job: str) -> None:
    if not has_extra(extra):
        raise missing_extra(extra, where, job)


def missing_extra(extra: str, where: object, job: str, instead: str = "") -> SurefitError:
    """`instead` is a way to do without it, such as "convert the file"."""
    fix = f"Run {install_command(extra)}{f', or {instead}' if instead else ''}."
    return refuse("extra-missing", where, f"{job} needs the extra `{extra}`", fix)
