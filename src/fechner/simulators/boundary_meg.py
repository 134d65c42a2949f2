"""M/EEG epochs in which distance from a boundary, for a while, sets the subject's own speed."""

import numpy as np
import pandas as pd

from fechner.simulators.boundary import accumulator_truth, make_items, present, respond, side
from fechner.simulators.meg import TIMES, as_epochs, cap, sensor_noise
from fechner.simulators.study import Study

_PEAK, _WIDTH = 0.2, 0.04


def simulate(
    *, seed: int = 0, items: int = 24, runs: int = 10, channels: int = 32, noise: float = 3.0
) -> Study:
    """One subject, who categorises ``items`` of each class in each run.

    The classes differ along an axis that has length 1 at its peak, against ``noise`` of this SD.
    """
    generator = np.random.default_rng(seed)
    stimuli = make_items(generator, items)
    trials = present(generator, stimuli, runs)
    axis = (cap(channels)[:, 1] < -30) * generator.choice([-1, 1], channels)
    course = np.exp(-(((TIMES - _PEAK) / _WIDTH) ** 2) / 2)
    signal = np.outer(axis / np.linalg.norm(axis), course)
    values = noise * sensor_noise(generator, len(trials), channels)
    values += (side(trials) * trials["distance"].to_numpy())[:, None, None] * signal
    return Study(
        "boundary",
        f"Reaction times follow the posterior channels around {_PEAK} s (SD {_WIDTH} s).",
        as_epochs(values, respond(generator, trials)),
        truth={
            "course": pd.DataFrame({"time": TIMES, "strength": course}),
            "items": stimuli,
            "accumulator": accumulator_truth(),
        },
    )
