"""The configural-superiority experiment, in regions that go from coding lines to coding shapes."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from fechner.simulators.parts import side_by_side, smooth_noise
from fechner.simulators.study import Study
from fechner.vision.displays import configural_displays

STAGES = {"V1": (1.0, 0.0), "V2": (0.9, 0.15), "LO": (0.45, 0.8), "pFs": (0.25, 0.9)}


def simulate(
    *,
    seed: int = 0,
    stages: Mapping[str, tuple[float, float]] = STAGES,
    runs: int = 12,
    shape: tuple[int, int, int] = (6, 6, 6),
    noise: float = 3.0,
    smoothness: float = 0.5,
) -> Study:
    """Four displays of lines, and four of the shapes that the same corners make of them.

    The corners are never shown alone. Each of the ``stages`` is a region, with the SD of its
    patterns for lines and corners, which it averages, and of its patterns for the emergent shapes.
    The column ``stim_file`` names the images of ``configural_displays(runs)``.
    """
    generator, voxels = np.random.default_rng(seed), int(np.prod(shape))
    table = configural_displays(runs, size=16).table
    samples = table[table["display"] != "context"].reset_index(drop=True)
    item, is_whole = pd.factorize(samples["item"])[0], (samples["display"] == "wholes").to_numpy()
    blocks = {}
    for name, (local, emergent) in stages.items():
        *lines, corners = local * generator.standard_normal((5, voxels))
        shapes = (lines + corners) / 2 + emergent * generator.standard_normal((4, voxels))
        values = np.where(is_whole[:, None], shapes[item], np.array(lines)[item])
        values += noise * smooth_noise(generator, len(samples), shape, smoothness)
        blocks[name] = values.reshape(-1, *shape)
    image, regions = side_by_side(blocks)
    early = [name for name, (local, emergent) in stages.items() if emergent**2 < 0.75 * local**2]
    return Study(
        "parts",
        f"Parts lie further apart than wholes in {', '.join(early) or 'no region'}, and not in "
        "the other regions.",
        image,
        inputs={"samples": samples, "regions": regions},
        options={"context": "corners"},
    )
