"""data × neighbourhoods × measure → result."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from fechner.data.preparation import feature_blocks
from fechner.design.neighbourhoods import Neighbourhoods
from fechner.engine.compute import Compute
from fechner.engine.devices import task_bytes, to_device
from fechner.engine.measure import Batch, Measure
from fechner.engine.plan import Task, plan
from fechner.engine.workers import run_tasks
from fechner.kernels.linalg import Array, to_host

Block = tuple[Task, dict[str, np.ndarray]]


def by_feature(values: np.ndarray, dtype: type, *, centre: bool) -> np.ndarray:
    """(samples, features) values in the layout that `scan` takes: (features, samples).

    Centring comes before the conversion, so a large mean costs float32 no precision.
    """
    result: np.ndarray = np.empty(values.shape[::-1], dtype=dtype)
    for part in feature_blocks(*values.shape):
        block = values[:, part]
        result[part] = (block - block.mean(axis=0) if centre else block).T
    return result


@dataclass(frozen=True, eq=False)
class _Work:
    """All that a task needs. The values go to the device where the tasks run, once."""

    values: np.ndarray
    members: sparse.csr_array
    measure: Measure
    device: str

    @cached_property
    def _placed(self) -> Array:
        return to_device(self.values, self.device)

    def __call__(self, task: Task) -> dict[str, np.ndarray]:
        batch = Batch(self._placed, self.members[task.centres], task.centres, task.labelings)
        return {name: to_host(found) for name, found in self.measure(batch).items()}


def scan(
    values: np.ndarray,
    neighbourhoods: Neighbourhoods,
    measure: Measure,
    compute: Compute,
    *,
    title: str = "Measuring",
) -> Iterator[Block]:
    """Measure every neighbourhood of (features, samples) values, and yield the results in blocks.

    Blocks come in a fixed order, in which a neighbourhood's first labeling precedes its others.
    """
    tasks = plan(neighbourhoods.sizes, measure, task_bytes(compute.device))
    outcomes = run_tasks(
        _Work(values, neighbourhoods.members, measure, compute.device),
        tasks,
        compute,
        title=title,
        memory=max(task.memory for task in tasks),
        weight=lambda task: task.fits,
        portable=True,
    )
    yield from zip(tasks, outcomes, strict=True)


def collect(blocks: Iterator[Block], centres: int) -> dict[str, np.ndarray]:
    """Join the blocks' results along the neighbourhoods. Each must come once per neighbourhood."""
    joined: dict[str, np.ndarray] = {}
    for task, results in blocks:
        for name, found in results.items():
            if name not in joined:
                joined[name] = np.empty((centres, *found.shape[1:]), dtype=found.dtype)
            joined[name][task.centres] = found
    return joined
