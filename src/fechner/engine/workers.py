"""Running tasks on threads, in order, with progress."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import TypeVar

from rich.console import Console
from rich.progress import Progress
from threadpoolctl import ThreadpoolController

from fechner.engine.allocator import keep_freed_memory

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


@dataclass(frozen=True)
class Compute:
    """What an analysis may use.

    Attributes
    ----------
    jobs : int or None
        Threads. By default, one for each core that the process may run on.
    memory : float
        Gigabytes of working memory for all threads together, beside the data.
    progress : bool
        Whether to show a progress bar, in a terminal or notebook.
    """

    jobs: int | None = None
    memory: float = 2.0
    progress: bool = True

    @property
    def threads(self) -> int:
        if self.jobs:
            return self.jobs
        return (
            len(os.sched_getaffinity(0))
            if hasattr(os, "sched_getaffinity")
            else os.cpu_count() or 1
        )


def run_tasks(
    function: Callable[[Item], Outcome],
    tasks: Sequence[Item],
    compute: Compute,
    *,
    title: str,
    memory: float = 0,
    weight: Callable[[Item], float] = lambda _: 1,
) -> Iterator[Outcome]:
    """Yield ``function(task)`` for each task, in order.

    As many tasks run at once as there are threads and as fit in the memory budget, given the bytes
    of ``memory`` that one needs. An error or Ctrl-C drops those that have not begun.
    """
    workers = max(1, min(compute.threads, len(tasks), int(compute.memory * 1e9 // max(memory, 1))))
    keep_freed_memory()
    pool = ThreadPoolExecutor(workers)
    waiting: deque[tuple[Item, Future[Outcome]]] = deque()
    with (
        _thread_pools().limit(limits=max(1, compute.threads // workers)),
        _progress(title, sum(map(weight, tasks)), compute.progress) as advance,
    ):
        try:
            for number, task in enumerate(tasks, 1):
                waiting.append((task, pool.submit(function, task)))
                while len(waiting) > (2 * workers if number < len(tasks) else 0):
                    done, future = waiting.popleft()
                    yield future.result()
                    advance(weight(done))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


@contextmanager
def _progress(title: str, total: float, wanted: bool) -> Iterator[Callable[[float], None]]:
    console = Console(stderr=True)
    if not (wanted and (console.is_terminal or console.is_jupyter)):
        yield lambda _: None
        return
    with Progress(console=console, transient=True) as progress:
        bar = progress.add_task(title, total=total)
        yield lambda amount: progress.advance(bar, amount)
