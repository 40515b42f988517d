"""Settling which examples a run uses, the same on every rank and at every resume."""

import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from surefit.core.problems import refuse
from surefit.core.run_folder import RunFolder
from surefit.data.corpus import Corpus
from surefit.data.splits import Subset, hold_out
from surefit.engine.checkpoint.record import Arrays, stored_selection
from surefit.engine.device import Hardware
from surefit.engine.distributed.ranks import Ranks
from surefit.engine.setup.checks import check_bad_share
from surefit.task import TrainTask

# Files that go bad after the start are skipped whatever the limit, unless so many that a disk must be gone.
_BAD_SHARE_ON_RESUME = 0.5
Splits = tuple[Subset, Subset]


def choose_examples(
    task: TrainTask, corpora: Sequence[Corpus], listed_in: Path | None, ranks: Ranks
) -> Splits:
    settings = task.settings
    check_bad_share(corpora, settings.data.max_skipped, task.reporter, listed_in)
    train, valid = map(Subset.of, corpora) if corpora[1:] else hold_out(corpora[0], task.reporter.note)
    subsets = {
        "train": train.sample(settings.data.limit, settings.run.seed),
        "valid": valid.sample(settings.eval.limit, seed=0),
    }
    chosen = {
        f"{split}.{name}": getattr(subsets[split], name) for split in subsets for name in ("ids", "sizes")
    }
    return _as_on_rank_0(chosen, corpora, ranks)


def recall_examples(task: TrainTask, corpora: Sequence[Corpus], run: RunFolder, ranks: Ranks) -> Splits:
    stored = stored_selection(run, corpora[0], corpora[-1]) if ranks.is_main else {}
    check_bad_share(corpora, max(task.settings.data.max_skipped, _BAD_SHARE_ON_RESUME), task.reporter, None)
    return _as_on_rank_0(stored, corpora, ranks)


def _as_on_rank_0(selection: Arrays, corpora: Sequence[Corpus], ranks: Ranks) -> Splits:
    """All must plan the same batches, and text that a model wrote can differ between machines."""
    shared = dict(ranks.broadcast_tensors({name: torch.from_numpy(each) for name, each in selection.items()}))
    train, valid = (
        Subset(corpus, shared[f"{split}.ids"].numpy(), shared[f"{split}.sizes"].numpy())
        for split, corpus in (("train", corpora[0]), ("valid", corpora[-1]))
    )
    return train, valid


def check_ranks_agree(
    task: TrainTask, corpora: Sequence[Corpus], hardware: Hardware, ranks: Ranks, names: Sequence[str]
) -> None:
    if ranks.size == 1:
        return
    shapes = repr([(name, tuple(tensor.shape)) for name, tensor in task.model.state_dict().items()])
    facts = {
        "precision": hardware.precision,
        "model": f"checksum {zlib.crc32(shapes.encode()):08x}",
        "data": ", ".join(f"{len(c):,} rows with checksum {_checksum(c.keys)}" for c in corpora),
        "unusable data": ", ".join(
            f"{len(c.faults):,} rows with checksum {_checksum(np.array(sorted(c.faults), dtype=np.int64))}"
            for c in corpora
        ),
        "data's content": ", ".join(f"checksum {_checksum(c.contents)}" for c in corpora),
    }
    leader, *others = ranks.all_gather_json(facts)
    for name, theirs in zip(names[1:], others, strict=True):
        for topic, value in theirs.items():
            if value == leader[topic]:
                continue
            if topic == "unusable data" and task.choices.record:
                break  # On a resume, a file gone bad on one machine is a skip, and cannot be compared.
            cause = f"its {topic} differs from rank 0's: {value} against {leader[topic]}"
            fix = "Give every machine the same data, model and --precision. Compare `surefit check` on each."
            raise refuse("node-mismatch", name, cause, fix)


def _checksum(array: np.ndarray) -> str:
    return f"{zlib.crc32(np.ascontiguousarray(array).data):08x}"
