"""Objects alone and in groups, in regions that each combine them by a known rule."""

from collections.abc import Mapping
from itertools import combinations
from typing import Literal

import nibabel as nib
import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter

from fechner.errors import InputError, alternatives
from fechner.simulators.study import Study

Tuning = Literal["gaussian", "skewed", "gains"]

OBJECTS = ("bottle", "brush", "cork", "cup", "hammer", "key", "nail", "pen", "shoe", "spoon")
RULES = {"mean": (0.5, 0.5), "weighted": (0.66, 0.28), "max": (1.0, 0.0), "sum": (1.0, 1.0)}

_AFFINE = np.diag([3.0, 3.0, 3.0, 1.0])


def simulate(
    *,
    seed: int = 0,
    rules: Mapping[str, tuple[float, float]] = RULES,
    familiar: tuple[float, float] | None = None,
    objects: int = 6,
    size: int = 2,
    runs: int = 12,
    shape: tuple[int, int, int] = (7, 7, 6),
    tuning: Tuning = "skewed",
    noise: float = 2.0,
    unequal_noise: float = 0.2,
    smoothness: float = 0.0,
) -> Study:
    """One subject, with an estimate of every object and every set of ``size`` in each run.

    Parameters
    ----------
    rules
        c_max and c_min for each region, which is a block of ``shape`` voxels of 3 mm.
    familiar
        Other weights, in all regions, for the wholes whose ``configuration`` is ``familiar``.
    tuning
        The responses to objects, of SD 1: Gaussian, exponential (``skewed``), or Gaussian times an
        exponential gain for each voxel (``gains``).
    noise
        The root mean square of the noise in one run's estimate.
    unequal_noise
        The SD over voxels of the logarithm of the noise's SD.
    smoothness
        The SD in voxels of a Gaussian that correlates the noise in space.
    """
    if not 2 <= size <= objects <= len(OBJECTS):
        raise InputError(
            f"size is {size} and objects is {objects}. Keep 2 ≤ size ≤ objects ≤ {len(OBJECTS)}."
        )
    generator, voxels = np.random.default_rng(seed), int(np.prod(shape))
    members = np.array(list(combinations(range(objects), size)))
    wholes = [[OBJECTS[part] for part in row] for row in members]
    is_familiar = np.arange(len(members)) % 2 == 0
    conditions = pd.DataFrame(
        {
            "condition": [*OBJECTS[:objects], *map("_".join, wholes)],
            "parts": [""] * objects + ["+".join(names) for names in wholes],
            "configuration": [*[""] * objects, *np.where(is_familiar, "familiar", "other")],
        }
    )
    blocks = {}
    for name, rule in rules.items():
        alone = _tuned(generator, tuning, (objects, voxels))
        c_max, c_min = np.where(is_familiar[:, None], familiar or rule, rule).T[:, :, None]
        largest = alone[members].max(axis=1)
        together = c_max * largest + c_min * (alone[members].sum(axis=1) - largest)
        values = np.tile(np.vstack([alone, together]), (runs, 1))
        spread = np.exp(unequal_noise * generator.standard_normal(voxels) - unequal_noise**2)
        values += noise * spread * smooth_noise(generator, len(values), shape, smoothness)
        blocks[name] = values.reshape(-1, *shape)
    samples = pd.concat([conditions.assign(run=run + 1) for run in range(runs)], ignore_index=True)
    image, regions = side_by_side(blocks)
    planted = ", ".join(f"{a:g} and {b:g} in {name!r}" for name, (a, b) in rules.items())
    truth = pd.DataFrame([(n, *w) for n, w in rules.items()], columns=["region", "c_max", "c_min"])
    return Study(
        "parts",
        f"The true c_max and c_min are {planted}.",
        image,
        inputs={"samples": samples, "regions": regions},
        truth={"weights": truth},
    )


def smooth_noise(
    generator: np.random.Generator, samples: int, shape: tuple[int, ...], smoothness: float
) -> np.ndarray:
    """(samples, voxels) noise of SD 1 in a block, smoothed by a Gaussian whose SD is in voxels."""
    white = generator.standard_normal((samples, *shape))
    smooth = gaussian_filter(white, smoothness, axes=(1, 2, 3), mode="wrap")
    return smooth.reshape(samples, -1) / smooth.std()


def side_by_side(
    blocks: Mapping[str, np.ndarray],
) -> tuple[nib.Nifti1Image, dict[str, nib.Nifti1Image]]:
    """(samples, x, y, z) blocks as one image, and a mask for each."""
    values = np.moveaxis(np.concatenate(list(blocks.values()), axis=1), 0, -1)
    block = np.indices(values.shape[:3])[0] * len(blocks) // len(values)
    masks = {
        name: nib.Nifti1Image((block == number).astype(np.uint8), _AFFINE)
        for number, name in enumerate(blocks)
    }
    return nib.Nifti1Image(values.astype(np.float32), _AFFINE), masks


def _tuned(generator: np.random.Generator, tuning: Tuning, shape: tuple[int, int]) -> np.ndarray:
    if tuning == "skewed":
        return generator.exponential(size=shape)
    if tuning == "gains":
        return generator.standard_normal(shape) * generator.exponential(0.5**0.5, shape[1])
    if tuning == "gaussian":
        return generator.standard_normal(shape)
    known = alternatives(tuning, ("gaussian", "skewed", "gains"))
    raise InputError(f"There is no tuning {tuning!r}. {known}")
