"""Taking futures' results in order, without starting them all at once."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any


def in_order(futures: Iterable[Any], *, ahead: Callable[[], int]) -> Iterator[Any]:
    """The results of lazily submitted futures, of which at most ``ahead()`` wait at a time.

    An error, Ctrl-C or an early stop cancels those that wait.
    """
    waiting: deque[Any] = deque()
    try:
        for future in futures:
            waiting.append(future)
            while len(waiting) > ahead():
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        for future in waiting:
            future.cancel()
