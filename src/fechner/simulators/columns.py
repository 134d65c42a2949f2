"""Voxels of several sizes over a sheet of cortical columns, each of which prefers one feature."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import ndtr

from fechner.simulators.study import Study

_MAJOR = 0.05
"""A feature map counts as one of a voxel's columns from this share of its weight."""

_MOST_COLUMNS = 12


def simulate(
    *,
    seed: int = 0,
    voxel_sizes: Sequence[float] = (0.5, 0.8, 1.0, 1.5, 2.0, 3.0, 4.0),
    voxels: int = 40,
    stimuli: int = 600,
    maps: int = 64,
    column_size: float = 0.75,
    blur: float = 0.5,
    thermal: float = 1.5,
    physiological: float = 0.15,
) -> Study:
    """So many ``voxels`` of each size in mm, as one region per size.

    Columns are squares of ``column_size`` mm whose responses have SD 1. The haemodynamic point
    spread has a full width of ``blur`` mm at half its height. Noise has a part of SD
    ``physiological``, and one of SD ``thermal`` at 1 mm³ that falls with the voxel's volume. Large
    voxels are therefore clean but mix many columns, and small ones are pure but noisy.
    """
    generator = np.random.default_rng(seed)
    drive = generator.standard_normal((stimuli, maps)) + 0.4 * generator.standard_normal(
        (stimuli, 1)
    )
    features = np.maximum(drive, 0)
    features /= features.std(axis=0)
    sizes = np.repeat(voxel_sizes, voxels)
    weights = np.zeros((len(sizes), maps))
    for row, size in zip(weights, sizes, strict=True):
        down, across = (_coverage(size, column_size, blur, generator.random()) for _ in range(2))
        shares = np.outer(down, across).ravel()
        np.add.at(row, generator.integers(maps, size=len(shares)), shares)
    noise = np.hypot(thermal / sizes**3, physiological)
    responses = features @ weights.T + noise * generator.standard_normal((stimuli, len(sizes)))
    unit, used = np.nonzero(weights > 1e-3)
    truth = {"unit": unit + 1, "voxel_size": sizes[unit], "map": used + 1}
    return Study(
        "encode",
        f"Each region holds voxels of one size, over columns {column_size:g} mm wide that each "
        f"prefer one of {maps} features.",
        responses,
        inputs={"features": features, "regions": np.array([f"{size:.1f} mm" for size in sizes])},
        options={"columns": _MOST_COLUMNS},
        truth={"columns": pd.DataFrame(truth | {"weight": weights[unit, used]})},
    )


def recovery(truth: pd.DataFrame, found: pd.DataFrame) -> pd.DataFrame:
    """How well the table ``columns`` of a result matches the planted one, by voxel size.

    ``columns`` counts the maps with at least 5% of a voxel's weight, and ``recall`` is the share
    of those that were found. ``precision`` is the share of the found maps that the voxel holds at
    all. ``overlap`` is the weight that the two mixtures have in common, from 0 to 1.
    """
    both = truth.merge(found, "outer", ["unit", "map"], suffixes=("", "_found"))
    size = both["unit"].map(truth.groupby("unit")["voxel_size"].first()).rename("voxel_size")
    planted, fitted = (both[name].fillna(0) for name in ("weight", "weight_found"))
    parts = {
        "major": planted >= _MAJOR,
        "recalled": (planted >= _MAJOR) & (fitted > 0),
        "found": fitted > 0,
        "right": (planted > 0) & (fitted > 0),
        "common": np.minimum(planted, fitted),
    }
    sums, voxels = pd.DataFrame(parts).groupby(size).sum(), both["unit"].groupby(size).nunique()
    shares = {
        "columns": sums["major"] / voxels,
        "recall": sums["recalled"] / sums["major"],
        "precision": sums["right"] / sums["found"],
        "overlap": sums["common"] / voxels,
    }
    return pd.DataFrame(shares).reset_index()


def _coverage(size: float, column_size: float, blur: float, offset: float) -> np.ndarray:
    """The share of a voxel's signal that comes from each column along one axis."""
    spread = max(blur / 2.355, 1e-6)
    reach = int((size / 2 + 4 * spread) / column_size) + 2
    edges = (np.arange(-reach, reach + 1) + offset) * column_size
    points = np.linspace(-size / 2, size / 2, 101)[1::2]
    return np.diff(ndtr((edges[:, None] - points) / spread).mean(axis=1))
