"""What all benchmarks share."""

import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

Outcome = TypeVar("Outcome")


@dataclass(frozen=True)
class Comparison:
    """Seconds for one job, by us and by a peer, and how well the answers agree."""

    ours: float
    peer: str
    theirs: float
    agreement: str
    agrees: bool
    goal: float | None = None

    def __str__(self) -> str:
        ratio = float(self.theirs / self.ours)
        verdict = (
            ""
            if self.goal is None
            else f" (goal {self.goal:,g}×{', MISSED' * (ratio < self.goal)})"
        )
        return (
            f"{self.ours:.3g} s; {self.peer} {self.theirs:,.3g} s; {ratio:,.1f}×{verdict}; "
            f"{self.agreement}{'' if self.agrees else ' DISAGREES'}"
        )


def timed(
    function: Callable[[], Outcome], *, repeats: int = 3, patience: float = 10
) -> tuple[float, Outcome]:
    """The fastest of a few calls, or of as many as begin within ``patience`` seconds."""
    times: list[float] = []
    while len(times) < repeats and sum(times) < patience:
        start = time.perf_counter()
        outcome = function()
        times.append(time.perf_counter() - start)
    return min(times), outcome


def in_new_process(code: str) -> tuple[float, float, list[str]]:
    """The seconds, peak gigabytes and printed words of a fresh interpreter. Linux only."""
    probe = "\nprint(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    seconds, output = timed(
        lambda: subprocess.check_output([sys.executable, "-c", code + probe]), repeats=1
    )
    *words, peak = output.decode().split()
    return seconds, int(peak) * 1024 / 1e9, words


def peak_memory(code: str) -> str:
    """The time and memory that the code takes in a new process."""
    seconds, peak, _ = in_new_process(code)
    return f"{seconds:.3g} s; {peak:.2f} GB at the peak"
