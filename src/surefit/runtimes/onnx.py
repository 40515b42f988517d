"""ONNX Runtime, on the CPU."""

from pathlib import Path
from typing import Any

import onnxruntime
import torch
from numpy.typing import NDArray

_ONLY_FATAL = 4


class Session:
    def __init__(self, path: Path, seed: int = 0) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = torch.get_num_threads(), _ONLY_FATAL
        # Its idle threads would take the cores from torch's, and from the decoders of sound and video.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        onnxruntime.disable_telemetry_events()
        onnxruntime.set_seed(seed)
        self._session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        self.inputs: list[str] = [each.name for each in self._session.get_inputs()]

    def __call__(self, *inputs: NDArray[Any]) -> list[NDArray[Any]]:
        return self._session.run(None, dict(zip(self.inputs, inputs, strict=True)))
