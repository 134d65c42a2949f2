"""One subject's BOLD series, events and confounds, as plain files."""

from collections.abc import Sequence

import numpy as np

from fechner.simulators.bold import CENTRE, RADIUS, TR, plant, simulate_run
from fechner.simulators.brain import Brain
from fechner.simulators.study import Study


def simulate(
    *,
    seed: int = 0,
    conditions: Sequence[str] = ("face", "house"),
    runs: int = 6,
    trials: int = 10,
    effect: float = 0.8,
    voxel_size: float = 6.0,
) -> Study:
    """``trials`` of each condition in each run. ``effect`` is in SDs of a volume's noise."""
    generator = np.random.default_rng(seed)
    brain = Brain.of(voxel_size)
    amplitudes = plant(brain, generator, len(conditions), effect)
    made = [
        simulate_run(brain, generator, amplitudes, conditions, trials=trials) for _ in range(runs)
    ]
    return Study(
        "betas",
        "The back of the brain responds to every trial, and the conditions differ only within "
        f"{RADIUS} mm of (x, y, z) = {CENTRE}.",
        [run.image for run in made],
        inputs={
            "events": [run.events for run in made],
            "confounds": [run.confounds for run in made],
            "mask": brain.image(),
        },
        options={"tr": TR},
        truth={"betas": brain.image(amplitudes), "region": brain.image(brain.ball(CENTRE, RADIUS))},
    )
