"""Fitness predictors: samples of the rows that evolve to rank equations as all the rows would."""

import numpy as np
from numpy.random import Generator

_GENERATIONS = 3
_FEWEST_ROWS = 8
_REDRAWN = 0.1


class Predictors:
    """A population of samples, and the trainers on which they are tested.

    Attributes
    ----------
    samples : (predictors, sampled rows) int
        Drawn with replacement. The best comes first.
    trainers : (trainers, rows) float
        Each trainer's squared error on every row, the oldest first.
    """

    def __init__(
        self, rows: int, *, count: int, size: int, trainers: int, generator: Generator
    ) -> None:
        self.samples = generator.integers(rows, size=(count, max(size, _FEWEST_ROWS)))
        self.trainers = np.empty((0, rows), dtype=np.float32)
        self._most_trainers, self._generator = trainers, generator

    def disagreement(self, squared: np.ndarray) -> np.ndarray:
        """How much the predictors differ about each of (equations, rows) squared errors."""
        return self._predict(squared).var(axis=1)

    def errors(self) -> np.ndarray:
        """Each predictor's mean absolute error about the trainers' mean squared errors."""
        true = self.trainers.mean(axis=1, keepdims=True, dtype=float)
        return np.abs(self._predict(self.trainers) - true).mean(axis=0)

    def train(self, squared: np.ndarray) -> None:
        """Take new trainers in place of the oldest, and evolve for a few generations."""
        self.trainers = np.concatenate([self.trainers, squared])[-self._most_trainers :]
        generator, (count, size) = self._generator, self.samples.shape
        for _ in range(_GENERATIONS):
            ranked = self.samples[np.argsort(self.errors(), kind="stable")]
            first, second = ranked[generator.integers(count, size=(2, 2, count)).min(axis=0)]
            cuts = generator.integers(size, size=(count, 1))
            self.samples = np.where(np.arange(size) < cuts, first, second)
            redrawn = generator.random((count, size)) < _REDRAWN
            self.samples[redrawn] = generator.integers(squared.shape[1], size=redrawn.sum())
            self.samples[0] = ranked[0]
        self.samples = self.samples[np.argsort(self.errors(), kind="stable")]

    def _predict(self, squared: np.ndarray) -> np.ndarray:
        return squared.take(self.samples, axis=1).mean(axis=2, dtype=float)
