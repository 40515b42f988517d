"""Comparing an exported model with the one in PyTorch."""

from collections.abc import Callable

import numpy as np
import torch
from numpy.typing import NDArray

from surefit.core.problems import refuse
from surefit.exporters import REPORT_IT, converting
from surefit.predictor import Graph

_TOLERANCE = 2e-3
"""As a share of the largest value in each output."""
_ROWS_THAT_MAY_DIFFER = 0.05
"""In a ranking, rounding can decide a tie differently, and so change which rows are there."""
Array = NDArray[np.float64]


def compare(graph: Graph, run: Callable[..., list[Array]], model: str) -> float:
    """The largest difference between the outputs of `run` and PyTorch's. Too large a one is refused."""
    differences = []
    with converting(model), torch.no_grad():
        for example in graph.examples:
            found = run(*(tensor.numpy() for tensor in example))
            results = graph.module(*example)
            expected = [tensor.numpy() for tensor in (results if isinstance(results, tuple) else [results])]
            differences.append(_difference(found, expected, "ranked_by" in graph.metadata))
    if not (worst := float(np.max(differences))) <= _TOLERANCE:
        cause = f"the converted model's results differ from PyTorch's by {worst:.2g}, so nothing was written"
        raise refuse("export-mismatch", model, cause, REPORT_IT)
    return worst


def _difference(found: list[Array], expected: list[Array], ranked: bool) -> float:
    """Ranked outputs are by batch and row, and their rows are compared whatever their order."""
    if [array.shape for array in found] != [array.shape for array in expected]:
        return np.inf
    scales = [float(np.abs(array).max()) or 1 for array in expected]
    if not ranked:
        gaps = [np.abs(a - b).max() / s for a, b, s in zip(found, expected, scales, strict=True)]
        return float(np.max(gaps))
    ours, theirs = (
        np.concatenate([a.reshape(*a.shape[:2], -1) / s for a, s in zip(arrays, scales, strict=True)], axis=2)
        for arrays in (found, expected)
    )
    nearest = [
        np.abs(others - row).max(axis=1).min()
        for rows, others in zip(theirs, ours, strict=True)
        for row in rows[rows.any(axis=1)]
    ]
    return float(np.quantile(nearest, 1 - _ROWS_THAT_MAY_DIFFER, method="higher")) if nearest else np.nan
