"""What the engine asks of a measure, and what it hands it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from array_api_compat import array_namespace
from scipy import sparse

from fechner.kernels.linalg import Array, like

_POOLED_VALUES = 2**23
_CACHED_VALUES = 2**17


@dataclass(frozen=True)
class Cost:
    """What one neighbourhood needs while it is measured.

    Attributes
    ----------
    fixed, per_labeling : float
        Working memory in bytes, whatever the number of labelings, and for each.
    most_fits : int
        The most neighbourhoods × labelings in one batch. A slow measure sets it, so that progress
        shows and Ctrl-C takes effect.
    """

    fixed: float
    per_labeling: float = 0
    most_fits: int = 2**40


@dataclass(frozen=True, eq=False)
class Batch:
    """Some neighbourhoods, to be measured under some of the labelings.

    Attributes
    ----------
    values : (features, samples) array
        All the data.
    members : (batch, features) sparse bool
    centres : (batch,) int
        The neighbourhoods' positions among all.
    labelings : slice
    """

    values: Array
    members: sparse.csr_array
    centres: np.ndarray
    labelings: slice

    def patterns(self) -> Array:
        """The neighbourhoods' data, shape (batch, features, samples). Not for pooled measures."""
        rows = self._rows(self.members.indices)
        return array_namespace(rows).reshape(rows, (len(self.centres), -1, rows.shape[-1]))

    def pool(self, terms: Callable[[Array], Array], width: int) -> Array:
        """Sum ``terms`` over each neighbourhood's features, computing each feature's only once.

        ``terms`` maps (features, samples) values to (features, ...) terms, ``width`` of them for
        each feature. The result has shape (batch, ...).
        """
        members = self.members
        used = np.zeros(members.shape[1], dtype=bool)
        used[members.indices] = True
        features = np.flatnonzero(used)
        parts = np.array_split(
            features, min(len(features), 1 + len(features) * width // _POOLED_VALUES)
        )
        total = 0
        for part in parts:
            pieces = np.array_split(part, min(len(part), 1 + len(part) * width // _CACHED_VALUES))
            found = np.concatenate([np.asarray(terms(self._rows(piece))) for piece in pieces])
            total += members[:, part].astype(found.dtype) @ found.reshape(len(part), -1)
        return like(np.reshape(total, (-1, *found.shape[1:])), self.values)

    def _rows(self, features: np.ndarray) -> Array:
        xp = array_namespace(self.values)
        return xp.take(self.values, like(features, self.values, xp.int64), axis=0)


class Measure(Protocol):
    """Anything that turns a batch of neighbourhoods into numbers."""

    @property
    def labelings(self) -> int:
        """How many labelings each neighbourhood is measured under; 1 without a test."""

    @property
    def pooled(self) -> bool:
        """Whether it uses `Batch.pool`. If not, a batch's neighbourhoods all have one size."""

    def cost(self, features: int) -> Cost:
        """What a neighbourhood of this many features needs."""

    def __call__(self, batch: Batch) -> Mapping[str, Array]:
        """Named results, each with a first axis for the batch's neighbourhoods."""
