"""The weights that do not learn. A run holds them once, and no checkpoint repeats them."""

import torch

from surefit.core.reporter import Reporter
from surefit.core.run_folder import RunFolder
from surefit.engine.checkpoint import files
from surefit.engine.checkpoint.state import Tensors, digest_of, load_model_state, split_state


class FrozenWeights:
    """Taken from the model as it was built: on its device they may be rounded, quantised or sharded."""

    def __init__(self, model: torch.nn.Module, run: RunFolder, resuming: bool) -> None:
        """If the model was built with others than the checkpoints had, it gets the run's own copy."""
        self._run, self._tensors = run, split_state(model)[1]
        self.digest = digest_of(self._tensors) if self._tensors else None
        self._is_stored = False
        if resuming and (wanted := files.frozen_digests(run)) and self.digest not in wanted:
            stored = files.load_weights(run.frozen)
            if shapes_of(stored) == shapes_of(self._tensors) and (digest := digest_of(stored)) in wanted:
                load_model_state(model, stored.items())
                self.digest, self._is_stored = digest, True

    def take_from(self, weights: Tensors) -> None:
        """A checkpoint of format 1 holds them among the rest."""
        if self._tensors and self._tensors.keys() <= weights.keys():
            self._tensors = {name: weights[name] for name in self._tensors}
            self.digest = digest_of(self._tensors)

    def store(self, space_timeout: float, reporter: Reporter) -> None:
        """Afterwards, the host no longer holds them for this."""
        tensors, self._tensors = self._tensors, {}
        if tensors and not self._is_stored and self.digest != digest_of(files.load_weights(self._run.frozen)):
            reporter.phase("saving the frozen weights")
            files.save_weights(self._run.frozen, tensors, space_timeout, reporter)


def shapes_of(tensors: Tensors) -> dict[str, torch.Size]:
    return {name: tensor.shape for name, tensor in tensors.items()}
