"""A folder for each family of models. Nothing here knows a task, a corpus or the settings."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import torch

Batch = dict[str, Any]
"""A collated micro-batch. The engine moves its tensors, and lists of tensors, to the device."""
EXAMPLE_LOSSES = "example_losses"
"""A loss function leaves each example's mean loss in its batch under this key, without a gradient."""
LossSums = dict[str, "torch.Tensor"]
"""Each term's weighted *sum* over a batch. An example's part must not depend on its batch-mates."""
