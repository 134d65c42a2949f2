"""data × neighbourhoods × measure → result."""

from collections.abc import Iterator

import numpy as np

from fechner.data.preparation import feature_blocks
from fechner.design.neighbourhoods import Neighbourhoods
from fechner.engine.measure import Batch, Measure
from fechner.engine.plan import Task, plan
from fechner.engine.workers import Compute, run_tasks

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

    def work(task: Task) -> Block:
        batch = Batch(values, neighbourhoods.members[task.centres], task.centres, task.labelings)
        return task, {name: np.asarray(found) for name, found in measure(batch).items()}

    tasks = plan(neighbourhoods.sizes, measure)
    memory = max(task.memory for task in tasks)
    return run_tasks(
        work, tasks, compute, title=title, memory=memory, weight=lambda task: task.fits
    )


def collect(blocks: Iterator[Block], centres: int) -> dict[str, np.ndarray]:
    """Join the blocks' results along the neighbourhoods. Each must come once per neighbourhood."""
    joined: dict[str, np.ndarray] = {}
    for task, results in blocks:
        for name, found in results.items():
            if name not in joined:
                joined[name] = np.empty((centres, *found.shape[1:]), dtype=found.dtype)
            joined[name][task.centres] = found
    return joined
