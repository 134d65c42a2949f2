"""BOLD series that follow a film, or the states of a recurrent network that watches it."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.stats import gamma

from fechner.simulators.study import Study

_TR = 2.0
_FRAME_RATE = 2.0
_INPUTS, _STATES = 8, 40


def simulate(
    *, seed: int = 0, runs: int = 5, volumes: int = 150, voxels: int = 40, effect: float = 0.8
) -> Study:
    """Two regions of so many ``voxels``: one follows the frames, and one their recurrent memory.

    ``effect`` is the SD of the signal, against autocorrelated noise of SD 1.
    """
    generator = np.random.default_rng(seed)
    per_volume = int(_TR * _FRAME_RATE)
    white = generator.standard_normal((runs, volumes * per_volume, _INPUTS))
    frames = lfilter([0.6], [1, -0.8], white, axis=1)
    recurrence = np.linalg.qr(generator.standard_normal((_STATES, _STATES)))[0]
    inward = generator.standard_normal((_INPUTS, _STATES)) / np.sqrt(_INPUTS)
    states, state = np.zeros((*frames.shape[:2], _STATES)), np.zeros((runs, _STATES))
    for time in range(frames.shape[1]):
        state += 0.2 * (np.tanh(1.5 * state @ recurrence + frames[:, time] @ inward) - state)
        states[:, time] = state

    drive = np.concatenate(
        [x @ generator.standard_normal((x.shape[2], voxels)) for x in (frames, states)], axis=2
    )
    response = gamma.pdf(np.arange(0, 20, 1 / _FRAME_RATE), 6)
    signal = lfilter(response, [1], drive, axis=1)[:, per_volume // 2 :: per_volume]
    noise = lfilter([0.8], [1, -0.6], generator.standard_normal(signal.shape), axis=1)
    bold = effect * signal / signal.std(axis=(0, 1)) + noise
    bold += generator.normal(100, 5, (runs, 1, 2 * voxels))
    return Study(
        "encode",
        "The region 'early' follows the frames of a film, and 'late' the states of a recurrent "
        "network that watches it.",
        bold.reshape(runs * volumes, -1),
        inputs={
            "samples": pd.DataFrame({"run": np.arange(runs).repeat(volumes) + 1}),
            "features": {
                "frames": frames.reshape(-1, _INPUTS),
                "states": states.reshape(-1, _STATES),
            },
            "regions": np.repeat(["early", "late"], voxels),
        },
        options={"tr": _TR, "frame_rate": _FRAME_RATE, "bands": ["frames", "states"]},
    )
