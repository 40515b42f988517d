"""The CTC loss, and what it asks of a transcript."""

from collections.abc import Sequence

import torch

from surefit.kernels.upload import upload


def frames_needed(labels: Sequence[object]) -> int:
    """CTC needs a frame for each label, and a blank between two that are the same."""
    return len(labels) + sum(map(lambda a, b: a == b, labels, labels[1:]))


def ctc_losses(
    logits: torch.Tensor, frames: Sequence[int], labels: Sequence[Sequence[int]], blank: int
) -> torch.Tensor:
    """Each clip's. `logits` are (time, clips, labels), of which each clip has its first `frames`."""
    scores = logits.log_softmax(2, dtype=torch.float32)
    if scores.device.type == "mps":  # It has no CTC kernel.
        scores = scores.cpu()
    targets = upload(torch.tensor([id for clip in labels for id in clip], dtype=torch.int64), scores.device)
    # The kernel behind `functional.ctc_loss`, which first reads the targets back to choose between libraries.
    losses, _ = torch._ctc_loss(scores, targets, list(frames), [len(clip) for clip in labels], blank)
    return losses.to(logits.device)
