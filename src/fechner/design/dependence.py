"""Whether neighbouring samples share their noise, as the volumes of a time series do."""

import numpy as np

_FEATURES_SAMPLED = 500

SERIAL = 0.1
"""Samples count as a time series from this serial correlation on."""


def find_blocks(classes: np.ndarray, runs: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Number the stretches of one class and run that stand in consecutive ``rows`` of the input."""
    starts = (np.diff(classes) != 0) | (np.diff(runs) != 0) | (np.diff(rows) != 1)
    return np.concatenate([[0], np.cumsum(starts)])


def serial_correlation(values: np.ndarray, blocks: np.ndarray, cells: np.ndarray) -> float:
    """How much more alike neighbours in a block are than any two samples of one cell.

    This is one minus half von Neumann's ratio, averaged over features: 0 for independent samples.
    A cell holds one class in one run, so neither class nor run effects contribute.
    """
    adjacent = np.diff(blocks) == 0
    _, cells, counts = np.unique(cells, return_inverse=True, return_counts=True)
    if not adjacent.any():
        return 0.0
    x = values[:, :: 1 + values.shape[1] // _FEATURES_SAMPLED].astype(float)
    sums = np.zeros((len(counts), x.shape[1]))
    np.add.at(sums, cells, x)
    x -= (sums / counts[:, None])[cells]
    variance = np.sum(x * x, axis=0) / (len(x) - len(counts))
    steps = np.mean(np.diff(x, axis=0)[adjacent] ** 2, axis=0) / 2
    varying = variance > 0
    return float(1 - np.mean(steps[varying] / variance[varying])) if varying.any() else 0.0
