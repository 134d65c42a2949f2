"""Region time series in a block design, of which a few follow the stimuli."""

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter1d

from fechner.simulators.study import Study

_BLOCK = 12
_RESPONDING = 3


def simulate(
    *,
    seed: int = 0,
    subjects: int = 5,
    withheld: int = 2,
    runs: int = 2,
    regions: int = 12,
    time_points: int = 180,
    effect: float = 1.5,
    rest: bool = True,
) -> Study:
    """One table of all runs' time points, whose last column is the hypothesised response.

    The first three regions respond, by about ``effect`` SDs of their own noise. The third does so
    with a gain that the fourth sets, which no linear model can undo. All share a global signal.
    """
    generator = np.random.default_rng(seed)
    names = [f"region_{number + 1}" for number in range(regions)]
    targets = [_response(generator, time_points) for _ in range(runs)]

    def noise(columns: int) -> np.ndarray:
        smooth = gaussian_filter1d(generator.standard_normal((time_points, columns)), 1.0, axis=0)
        return smooth / smooth.std()

    def scan(subject: str, run: str, role: str, gains: np.ndarray, y: np.ndarray) -> pd.DataFrame:
        x = noise(regions)
        signal = np.nan_to_num(y)[:, None] * gains
        signal[:, -1] *= 2 * np.tanh(2 * x[:, _RESPONDING])
        x[:, :_RESPONDING] += signal
        x += 0.7 * noise(1)
        labels = {"subject": subject, "run": run, "role": role}
        return pd.DataFrame(labels | dict(zip(names, x.round(4).T, strict=True)) | {"response": y})

    scans = []
    for subject in range(subjects + withheld):
        gains = effect * generator.uniform(0.7, 1.3, _RESPONDING)
        role = "model" if subject < subjects else "withheld"
        scans += [
            scan(f"sub-{subject + 1:02}", f"run-{run + 1}", role, gains, target)
            for run, target in enumerate(targets)
        ]
    if rest:
        nothing = np.full(time_points, np.nan)
        scans.append(scan("sub-rest", "rest", "rest", np.zeros(_RESPONDING), nothing))
    return Study(
        "regress",
        "Regions 1 and 2 follow the stimuli. Region 3 does so with a gain that region 4 sets.",
        pd.concat(scans, ignore_index=True),
        options={"restarts": 20},
        truth={"regions": pd.DataFrame({"region": names[: _RESPONDING + 1]})},
    )


def _response(generator: np.random.Generator, time_points: int) -> np.ndarray:
    """Half of the blocks have stimuli, in a random order. The response rises and falls smoothly."""
    blocks = generator.permutation(np.arange(-(-time_points // _BLOCK)) % 2)
    return gaussian_filter1d(blocks.repeat(_BLOCK)[:time_points].astype(float), 1.5).round(4)
