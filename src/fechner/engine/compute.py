"""The resources that an analysis may use."""

import os
from dataclasses import dataclass
from typing import Any

import numpy as np

from fechner.engine.devices import to_device
from fechner.kernels.linalg import Array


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
    device : str
        ``cpu`` for NumPy; ``cuda`` or ``cuda:N`` for a GPU; ``torch`` for the GPU's path on a CPU.
    client : distributed.Client or None
        Takes the portable tasks.
    """

    jobs: int | None = None
    memory: float = 2.0
    progress: bool = True
    device: str = "cpu"
    client: Any = None

    @property
    def threads(self) -> int:
        if self.jobs:
            return self.jobs
        return (
            len(os.sched_getaffinity(0))
            if hasattr(os, "sched_getaffinity")
            else os.cpu_count() or 1
        )

    def workers(self, tasks: int, memory: float) -> int:
        """How many tasks may run at once, if each needs ``memory`` bytes. A GPU takes one."""
        if self.device.startswith("cuda"):
            return 1
        return max(1, min(self.threads, tasks, int(self.memory * 1e9 // max(memory, 1))))

    def put(self, values: np.ndarray) -> Array:
        """An array on the device. `fechner.kernels.linalg.to_host` brings one back."""
        return to_device(values, self.device)
