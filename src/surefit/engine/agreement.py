"""Settling which examples a run uses, the same on every rank and at every resume."""

import zlib
from pathlib import Path

import numpy as np
import torch

from surefit.core.problems import refuse
from surefit.core.run_folder import RunFolder
from surefit.core.settings import Settings
from surefit.data.splits import Subset, hold_out
from surefit.engine.inspection import Inspected, check_bad_share
from surefit.engine.ranks import Ranks
from surefit.engine.record import stored_selection

# Files that go bad after the start are skipped whatever the limit, unless so many that a disk must be gone.
_BAD_SHARE_ON_RESUME = 0.5


def choose_examples(settings: Settings, found: Inspected, listed_in: Path | None) -> tuple[Subset, Subset]:
    check_bad_share(found.corpora, settings.data.max_skipped, found.task.reporter, listed_in)
    if found.valid is None:
        train, valid = hold_out(found.train)
    else:
        train, valid = Subset.of(found.train), Subset.of(found.valid)
    return train.sample(settings.data.limit, settings.run.seed), valid.sample(settings.eval.limit, seed=0)


def recall_examples(
    settings: Settings, found: Inspected, run: RunFolder, ranks: Ranks
) -> tuple[Subset, Subset]:
    stored = stored_selection(run, found.train, found.valid) if ranks.leads else {}
    allowed = max(settings.data.max_skipped, _BAD_SHARE_ON_RESUME)
    check_bad_share(found.corpora, allowed, found.task.reporter, None)
    shared = ranks.tensors_from_leader({name: torch.from_numpy(array) for name, array in stored.items()})
    train, valid = (
        Subset(corpus, shared[f"{split}.ids"].numpy(), shared[f"{split}.sizes"].numpy())
        for split, corpus in (("train", found.train), ("valid", found.corpora[-1]))
    )
    return train, valid


def check_ranks_agree(found: Inspected, ranks: Ranks, resuming: bool, names: list[str]) -> None:
    if ranks.size == 1:
        return
    shapes = repr([(name, tuple(tensor.shape)) for name, tensor in found.task.model.state_dict().items()])
    facts = {
        "precision": found.hardware.precision,
        "model": f"checksum {zlib.crc32(shapes.encode()):08x}",
        "data": ", ".join(f"{len(c):,} rows with checksum {_checksum(c.keys)}" for c in found.corpora),
        "unusable data": ", ".join(
            f"{len(c.faults):,} rows with checksum {_checksum(np.array(sorted(c.faults), dtype=np.int64))}"
            for c in found.corpora
        ),
        "data's content": ", ".join(f"checksum {_checksum(c.contents)}" for c in found.corpora),
    }
    leader, *others = ranks.exchange(facts)
    for name, theirs in zip(names[1:], others, strict=True):
        for topic, value in theirs.items():
            if value == leader[topic]:
                continue
            if topic == "unusable data" and resuming:
                break  # A file gone bad on one machine is a skip, and its content cannot be compared.
            cause = f"its {topic} differs from rank 0's: {value} against {leader[topic]}"
            fix = "Give every machine the same data, model and --precision. Compare `surefit check` on each."
            raise refuse("node-mismatch", name, cause, fix)


def _checksum(array: np.ndarray) -> str:
    return f"{zlib.crc32(np.ascontiguousarray(array).data):08x}"
