"""One slice with two regions: a map finer than the voxels, and one coarser."""

from typing import Any

import nibabel as nib
import numpy as np
import pandas as pd

from fechner.errors import InputError
from fechner.simulators.cortex import Scanner
from fechner.simulators.study import Study

VOXEL_SIZE = 3.0
SCALES = {"fine": 0.0, "coarse": 2.0}
"""The SD, in voxels, of the field that each map's preferences follow."""

_GAP = 12


def simulate(
    *, seed: int = 0, conditions: int = 2, runs: int = 10, trials: int = 4, **scanner: Any
) -> Study:
    """One subject, with ``trials`` of each condition in each run.

    Further settings go to `fechner.simulators.cortex.Scanner`: the motion and its correction, the
    noise and the veins. The two maps give voxels of equal signal strength.
    """
    if conditions < 2 or runs < 2 or trials < 1:
        raise InputError(
            f"There are {conditions} conditions, {runs} runs and {trials} trials. A study needs "
            "at least 2, 2 and 1."
        )
    generator, machine = np.random.default_rng(seed), Scanner(**scanner)
    order = generator.permuted(np.tile(np.arange(conditions), (runs, trials)), axis=1)
    side = machine.voxels
    values = np.zeros((2 * side + _GAP, side, 1, order.size), dtype=np.float32)
    affine = np.diag([*[VOXEL_SIZE] * 3, 1])
    regions, truth = {}, {}
    for (name, scale), rows in zip(SCALES.items(), (np.s_[:side], np.s_[-side:]), strict=True):
        truth[name] = machine.maps(generator, conditions, scale)
        images = machine.scan(generator, truth[name], order.ravel())
        values[rows, :, 0] = np.moveaxis(images, 0, -1)
        mask = np.zeros(values.shape[:3], dtype=np.uint8)
        mask[rows] = 1
        regions[name] = nib.Nifti1Image(mask, affine)
    samples = pd.DataFrame(
        {
            "condition": [f"stimulus_{number + 1}" for number in order.ravel()],
            "run": np.arange(1, runs + 1).repeat(order.shape[1]),
        }
    )
    moved = (
        f"The head moves by up to {machine.motion:g} voxel, which {machine.correction} "
        "interpolation corrects."
    )
    return Study(
        "smoothing",
        f"In the region 'fine' each of a voxel's {machine.cells**2} cells prefers a random "
        "stimulus, and in 'coarse' neighbouring voxels share preferences. "
        + (moved if machine.motion else "The head is still."),
        nib.Nifti1Image(values, affine),
        inputs={"samples": samples, "regions": regions},
        options={"explain": True},
        truth=truth,
    )
