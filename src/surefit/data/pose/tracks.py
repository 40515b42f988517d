"""What a model found in a video or a set of images, kept on disk until it is written as a table."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from surefit.data.pose.instance import Instance
from surefit.data.pose.skeleton import SINGLE, Skeleton


@dataclass
class Tracks:
    skeleton: Skeleton
    spool: IO[bytes]
    video: Path | None = None
    images: list[Path] = field(default_factory=list)
    size: tuple[int, int] = (0, 0)
    count: int = 0
    """Of frames."""
    lengths: Counter[tuple[int, int]] = field(default_factory=Counter)
    """The frames that each individual is in, by its class and its number."""

    def add(self, instances: list[Instance], number: int | None = None) -> None:
        """Without a track, an individual is known by its rank in the frame."""
        ranks = Counter[int]()
        for instance in instances:
            self.lengths[individual(instance, ranks)] += 1
        self.spool.write(json.dumps([self.count if number is None else number, instances]).encode() + b"\n")
        self.count += 1

    def __iter__(self) -> Iterator[tuple[int, dict[tuple[int, int], Instance]]]:
        """Each frame's number, and its instances by individual."""
        self.spool.seek(0)
        for line in self.spool:
            (number, instances), ranks = json.loads(line), Counter[int]()
            yield number, {individual(each, ranks): each for each in instances}

    def name_of(self, kind: int, number: int) -> str:
        name = self.skeleton.classes[kind]
        return name if name == SINGLE else f"{name}_{number}"


def individual(instance: Instance, ranks: Counter[int]) -> tuple[int, int]:
    ranks[instance["class"]] += 1
    return instance["class"], instance.get("track", ranks[instance["class"]] - 1)
