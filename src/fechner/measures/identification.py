"""Telling which stimulus was seen, by comparing a response pattern with predicted ones."""

import numpy as np
from scipy import linalg

_LEAST_SHRINKAGE = 0.01


def rivals(responses: np.ndarray, predictions: np.ndarray, residuals: np.ndarray) -> np.ndarray:
    """For each response, how many other stimuli's predictions lie as near as its own.

    Distances are Mahalanobis distances. The noise correlations are shrunk towards 0 by the rule of
    Ledoit and Wolf (2004).

    Parameters
    ----------
    responses, predictions : (tests, units) float
        Each is centred here, since a test run may have an offset of its own.
    residuals : (samples, units) float
        The model's held-out errors in its training samples.
    """
    from sklearn.covariance import ledoit_wolf_shrinkage

    spread = residuals.std(axis=0, dtype=float)
    spread[spread == 0] = np.inf
    noise = (residuals - residuals.mean(axis=0)) / spread
    shrinkage = max(ledoit_wolf_shrinkage(noise, assume_centered=True), _LEAST_SHRINKAGE)
    correlation = (1 - shrinkage) * noise.T @ noise / len(noise)
    np.fill_diagonal(correlation, 1)
    root = linalg.cholesky(correlation, lower=True)
    seen, expected = (
        linalg.solve_triangular(root, ((each - each.mean(axis=0)) / spread).T, lower=True).T
        for each in (responses, predictions)
    )
    distances = np.sum(expected**2, axis=1) - 2 * seen @ expected.T
    return np.sum(distances <= distances.diagonal()[:, None], axis=1) - 1


def identification_accuracy(ahead: np.ndarray, candidates: int) -> float:
    """The share identified, averaged exactly over all sets of so many of a fold's candidates.

    ``ahead`` comes from `rivals`. A stimulus is identified if its set holds none of its rivals.
    """
    others = len(ahead) - 1 - np.arange(candidates - 1)
    return float(np.prod(np.maximum(others - ahead[:, None], 0) / others, axis=1).mean())
