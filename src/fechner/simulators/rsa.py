"""Responses to objects, which one patch of the brain arranges by animacy and another by size."""

import numpy as np
import pandas as pd

from fechner.simulators.brain import Brain
from fechner.simulators.study import Study

ANIMALS = ("ant", "bee", "mouse", "frog", "cat", "dog", "horse", "whale")
THINGS = ("pin", "coin", "key", "cup", "kettle", "chair", "car", "ship")
"""Each from small to large."""

_CENTRES = {"animacy": (40, -54, -10), "size": (-24, -76, 10)}
_RADIUS = 14


def simulate(
    *, seed: int = 0, runs: int = 8, effect: float = 0.25, voxel_size: float = 5.0
) -> Study:
    """One subject, with one response to each of 16 objects in each run.

    ``effect`` is the SD of the pattern that a patch's property adds, against noise of SD 1. Each
    object also has a pattern of its own in both patches, and each run one in the whole brain.
    """
    generator = np.random.default_rng(seed)
    brain = Brain.of(voxel_size)
    names = [*ANIMALS, *THINGS]
    properties = {"animacy": np.repeat([1, 0], 8), "size": np.tile(np.arange(8), 2)}
    condition, run = np.tile(np.arange(16), runs), np.arange(runs).repeat(16)

    values = brain.noise(generator, len(run)) + 0.5 * brain.noise(generator, runs)[run]
    patches = {name: brain.ball(centre, _RADIUS) for name, centre in _CENTRES.items()}
    for name, patch in patches.items():
        level = (properties[name] - properties[name].mean()) / properties[name].std()
        shared = np.outer(level, generator.standard_normal(patch.sum()))
        own = generator.standard_normal(shared.shape)
        values[:, patch] += effect * (shared + own)[condition]
    models = {
        name: pd.DataFrame(np.abs(np.subtract.outer(level, level)), names, names).reset_index(
            names="condition"
        )
        for name, level in properties.items()
    }
    return Study(
        "rsa",
        f"Patterns follow animacy within {_RADIUS} mm of (x, y, z) = {_CENTRES['animacy']}, and "
        f"size within {_RADIUS} mm of {_CENTRES['size']}.",
        brain.image(values),
        inputs={
            "samples": pd.DataFrame({"condition": np.array(names)[condition], "run": run + 1}),
            "mask": brain.image(),
            "models": models,
        },
        options={"radius": 2 * voxel_size},
        truth={name: brain.image(patch) for name, patch in patches.items()},
    )
