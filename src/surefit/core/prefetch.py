"""Reading and decoding on a thread, while the model works on what came before."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

T = TypeVar("T")
_END: Any = object()


@contextmanager
def ahead(items: Iterable[T], count: int) -> Iterator[Iterator[T]]:
    """The same items, of which `count` are made in advance. The thread has stopped when the block ends."""
    source, pool = iter(items), ThreadPoolExecutor(1, "reader")

    def taken() -> Iterator[T]:
        queued = deque(pool.submit(next, source, _END) for _ in range(count))
        while (item := queued.popleft().result()) is not _END:
            queued.append(pool.submit(next, source, _END))
            yield item

    try:
        yield taken()
    finally:
        pool.shutdown(cancel_futures=True)
