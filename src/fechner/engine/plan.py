"""Cutting the work into tasks. The plan ignores the number of threads, so results do too."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fechner.engine.devices import CPU_TASK_BYTES
from fechner.engine.measure import Cost, Measure

_FEWEST_STACKED = 8
_FEWEST_POOLED = 8192


@dataclass(frozen=True, eq=False)
class Task:
    """Some neighbourhoods under some labelings, and the bytes that they need."""

    centres: np.ndarray
    labelings: slice
    memory: float

    @property
    def fits(self) -> int:
        return len(self.centres) * (self.labelings.stop - self.labelings.start)


def plan(sizes: np.ndarray, measure: Measure, budget: int = CPU_TASK_BYTES) -> list[Task]:
    """Tasks of about ``budget`` bytes. A neighbourhood's real labeling precedes its others."""
    if measure.pooled:
        cost = measure.cost(int(sizes.max()))
        return list(_cut(np.arange(len(sizes)), measure.labelings, cost, _FEWEST_POOLED, budget))
    order = np.argsort(-sizes, kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(sizes[order])) + 1)
    return [
        task
        for group in groups
        for task in _cut(
            group, measure.labelings, measure.cost(int(sizes[group[0]])), _FEWEST_STACKED, budget
        )
    ]


def _cut(
    centres: np.ndarray, labelings: int, cost: Cost, fewest: int, budget: int
) -> Iterator[Task]:
    """Fill a task with labelings once it has ``fewest`` neighbourhoods, then with more of those."""
    per_labeling = max(cost.per_labeling, 1)
    most_fits = cost.most_fits * max(1, budget // CPU_TASK_BYTES)
    room = budget / min(fewest, len(centres)) - cost.fixed
    # Labelings share the fixed work, so they may always take as much memory as it does.
    width = int(np.clip(max(room, cost.fixed) // per_labeling, 1, min(labelings, most_fits)))
    passes = -(-labelings // width)
    width = -(-labelings // passes)
    each = cost.fixed + width * per_labeling
    height = int(np.clip(budget // each, 1, most_fits // width))
    parts = np.array_split(centres, -(-len(centres) // height))
    for start in range(0, labelings, width):
        for part in parts:
            yield Task(part, slice(start, min(start + width, labelings)), len(part) * each)
