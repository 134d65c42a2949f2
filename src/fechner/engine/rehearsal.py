"""Running an analysis only as far as its heavy work: to check its design and foresee its cost."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import numpy as np

_SECONDS_SAMPLED = 1.0
_rehearsal: ContextVar["Rehearsal | None"] = ContextVar("rehearsal", default=None)


class _Enough(BaseException):
    """The rehearsal has seen what it came for."""


@dataclass
class Rehearsal:
    """What a rehearsal found.

    Attributes
    ----------
    timed : bool
        Whether to try some tasks. If not, it stops at the first.
    seconds : float
        The time spent, plus that foreseen for the first long stage. Later stages are not counted.
    memory : float
        The most bytes that the tasks would need at once.
    stand_in
        A result of the right shape and without meaning, on which later steps can rehearse.
    """

    timed: bool
    seconds: float = 0.0
    memory: float = 0.0
    stand_in: Any = None


@contextmanager
def rehearsing(*, timed: bool) -> Iterator[Rehearsal]:
    """The block ends, without an error, where its heavy work would begin."""
    rehearsal, start = Rehearsal(timed), time.perf_counter()
    token = _rehearsal.set(rehearsal)
    try:
        with suppress(_Enough):
            yield rehearsal
    finally:
        _rehearsal.reset(token)
        rehearsal.seconds += time.perf_counter() - start


def offer_stand_in(make: Callable[[], Any]) -> None:
    """In a rehearsal, leave a stand-in for the result that the heavy work would give."""
    if (rehearsal := _rehearsal.get()) is not None:
        rehearsal.stand_in = make()


def rehearse(
    function: Callable[[Any], Any],
    tasks: Sequence[Any],
    weights: Sequence[float],
    *,
    workers: int,
    memory: float,
) -> None:
    """In a rehearsal, time tasks drawn at random, and stop it unless all would soon be done."""
    if (rehearsal := _rehearsal.get()) is None or not len(tasks):
        return
    rehearsal.memory = max(rehearsal.memory, workers * memory)
    if not rehearsal.timed:
        raise _Enough
    start, done = time.perf_counter(), 0.0
    for number in np.random.default_rng(0).permutation(len(tasks)):
        function(tasks[number])
        done += weights[number]
        if (spent := time.perf_counter() - start) > _SECONDS_SAMPLED:
            rehearsal.seconds += spent * sum(weights) / max(done, 1e-9) / workers - spent
            raise _Enough
    rehearsal.seconds -= spent
