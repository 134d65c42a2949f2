"""A group study as a BIDS folder with fMRIPrep's derivatives."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fechner.simulators.bold import CENTRE, RADIUS, TR, plant, simulate_run
from fechner.simulators.brain import Brain
from fechner.simulators.study import Study, Tree

_SPACE = "space-MNI152NLin2009cAsym"
_PREPARED = "derivatives/fmriprep"


def simulate(
    *,
    seed: int = 0,
    subjects: int = 12,
    conditions: Sequence[str] = ("face", "house"),
    runs: int = 6,
    trials: int = 8,
    effect: float = 0.8,
    voxel_size: float = 8.0,
) -> Study:
    """Subjects who each have patterns of their own, in one patch that all share.

    ``effect`` is in SDs of a volume's noise. The raw folders hold the events and no images.
    """
    brain = Brain.of(voxel_size)
    about = {"Name": "A simulated study", "BIDSVersion": "1.9.0"}
    files: dict[str, Any] = {
        "dataset_description.json": about,
        "task-objects_bold.json": {"TaskName": "objects", "RepetitionTime": TR},
        f"{_PREPARED}/dataset_description.json": about | {"DatasetType": "derivative"},
    }
    timing = {"RepetitionTime": TR, "SliceTimingCorrected": True, "StartTime": TR / 2}
    mask = brain.image()
    for subject, generator in enumerate(np.random.default_rng(seed).spawn(subjects), 1):
        amplitudes = plant(brain, generator, len(conditions), effect)
        for number in range(1, runs + 1):
            run = simulate_run(
                brain, generator, amplitudes, conditions, trials=trials, start_time=TR / 2
            )
            name = f"sub-{subject:02}/func/sub-{subject:02}_task-objects_run-{number}"
            files |= {
                f"{name}_events.tsv": run.events,
                f"{_PREPARED}/{name}_{_SPACE}_desc-preproc_bold.nii.gz": run.image,
                f"{_PREPARED}/{name}_{_SPACE}_desc-preproc_bold.json": timing,
                f"{_PREPARED}/{name}_{_SPACE}_desc-brain_mask.nii.gz": mask,
                f"{_PREPARED}/{name}_desc-confounds_timeseries.tsv": run.confounds,
            }
    return Study(
        "betas",
        f"In each of {subjects} subjects, the conditions differ only within {RADIUS} mm of "
        f"(x, y, z) = {CENTRE}.",
        Tree(files),
        options={"subject": "01"},
        truth={"region": brain.image(brain.ball(CENTRE, RADIUS))},
    )
