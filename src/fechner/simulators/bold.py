"""Runs of an event-related experiment, with the faults of real BOLD series."""

from collections.abc import Sequence
from dataclasses import dataclass

import nibabel as nib
import numpy as np
import pandas as pd
from scipy.special import gammainc

from fechner.io.confounds import MOTION
from fechner.simulators.brain import Brain

TR = 2.0
CENTRE, RADIUS = (40, -54, -10), 16
"""The patch that tells the conditions apart, in mm."""

_BASELINE, _NOISE = 1000, 10
_UNSTEADY = (0.2, 0.06)
_SPACING, _DURATION, _REST = 6.0, 2.0, 12.0


@dataclass(frozen=True, eq=False)
class SimulatedRun:
    """A series, with its events and confounds as BIDS and fMRIPrep lay them out."""

    image: nib.Nifti1Image
    events: pd.DataFrame
    confounds: pd.DataFrame


def responses(times: np.ndarray, onsets: np.ndarray, durations: np.ndarray) -> np.ndarray:
    """(times, events) responses in continuous time: SPM's two gamma densities, integrated."""

    def step(lags: np.ndarray) -> np.ndarray:
        within = np.clip(lags, 0, 32)
        return gammainc(6, within) - gammainc(16, within) / 6

    lags = times[:, None] - onsets
    return (step(lags) - step(lags - durations)) / step(np.array(32.0))


def plant(
    brain: Brain, generator: np.random.Generator, conditions: int, effect: float
) -> np.ndarray:
    """(conditions, voxels) amplitudes: the back of the brain responds, and only the patch differs.

    ``effect`` is the SD of a condition's pattern there, in SDs of a volume's noise.
    """
    patch = brain.ball(CENTRE, RADIUS)
    amplitudes = np.tile(2.0 * (patch | brain.ball((0, -88, 4), 30)), (conditions, 1))
    amplitudes[:, patch] += effect * generator.standard_normal((conditions, patch.sum()))
    return _NOISE * amplitudes


def simulate_run(
    brain: Brain,
    generator: np.random.Generator,
    amplitudes: np.ndarray,
    conditions: Sequence[str],
    *,
    trials: int,
    start_time: float = 0.0,
) -> SimulatedRun:
    """Jittered trials, under autocorrelated noise, drift, motion and bright first volumes."""
    order = generator.permutation(np.arange(len(conditions)).repeat(trials))
    onsets = (
        _REST / 2 + _SPACING * np.arange(len(order)) + generator.uniform(0, 3, len(order))
    ).round(2)
    durations = np.full(len(order), _DURATION)
    times = start_time + TR * np.arange(int((1.5 * _REST + _SPACING * len(order)) / TR))
    answered = generator.random(len(order)) > 0.05
    events = pd.DataFrame({"onset": onsets, "duration": durations})
    events["trial_type"] = np.array(conditions)[order]
    events["response_time"] = np.where(
        answered, generator.gamma(16, 0.04, len(order)).round(3), np.nan
    )
    pictures = generator.integers(1, 9, len(order)).astype(str)
    events["stim_file"] = events["trial_type"] + "_" + pictures + ".png"

    noise = brain.noise(generator, len(times))
    for volume in range(1, len(times)):
        noise[volume] = 0.3 * noise[volume - 1] + np.sqrt(1 - 0.3**2) * noise[volume]
    motion = generator.standard_normal((len(times), 6)).cumsum(axis=0) / np.sqrt(len(times))
    slow = np.column_stack([motion, 4 * np.cos(np.pi * times / times[-1])])
    values = _BASELINE + _NOISE * (noise + slow @ brain.noise(generator, slow.shape[1]))
    values += responses(times, onsets, durations) @ amplitudes[order]
    values[: len(_UNSTEADY)] *= 1 + np.array(_UNSTEADY)[:, None]

    stored = np.asarray(brain.image(values.round()).dataobj, dtype=np.int16)
    image = nib.Nifti1Image(stored, brain.space.affine)
    image.header.set_xyzt_units("mm", "sec")
    image.header["pixdim"][4] = TR
    confounds = pd.DataFrame(motion * np.repeat([0.2, 0.002], 3), columns=MOTION).round(7)
    confounds = confounds.join(confounds.diff().round(7).add_suffix("_derivative1"))
    for volume in range(len(_UNSTEADY)):
        confounds[f"non_steady_state_outlier{volume:02}"] = (confounds.index == volume).astype(int)
    return SimulatedRun(image, events, confounds)
