"""A pose model in an ONNX file."""

from pathlib import Path

import torch

from surefit.models.pose.detector import Detections
from surefit.runtimes.onnx import Session


class ExportedDetector:
    def __init__(self, path: Path) -> None:
        self._session = Session(path)

    def __call__(self, images: torch.Tensor, most: int) -> Detections:
        found = self._session(images.contiguous().numpy())
        return Detections(*(torch.from_numpy(part[:, :most]) for part in found))
