"""Trial-wise estimates (least squares separate) beside one nilearn model for each trial.

nilearn takes minutes for all trials, so it fits a few and its time is scaled up to all of them, as
if they were shared perfectly among the threads.
"""

from functools import partial

import nibabel as nib
import numpy as np
import pandas as pd

import fechner
from benchmarks.harness import Comparison, peak_memory, timed

_TR = 2.0
_SAMPLED = 4


def workload(runs, shape, trials, volumes):
    """For each run, noise and jittered trials of four conditions; and a mask of everything."""
    generator = np.random.default_rng(0)
    affine, spacing = np.diag([3.0, 3.0, 3.0, 1.0]), (_TR * volumes - 20) / trials
    images, events = [], []
    for _ in range(runs):
        values = 100 + generator.standard_normal((volumes, *shape[::-1]), dtype=np.float32)
        images.append(nib.Nifti1Image(values.T, affine))
        onsets = spacing * (np.arange(trials) + generator.uniform(0, 0.5, trials))
        conditions = generator.permutation(np.resize(list("abcd"), trials))
        events.append(pd.DataFrame({"onset": onsets, "duration": 1.0, "trial_type": conditions}))
    return images, events, nib.Nifti1Image(np.ones(shape, dtype=np.uint8), affine)


def trial_wise(threads, runs=4, shape=(30, 30, 24), trials=60, volumes=200):
    from nilearn.glm.first_level import FirstLevelModel
    from nilearn.maskers import NiftiMasker

    images, events, mask = workload(runs, shape, trials, volumes)
    ours, result = timed(
        lambda: fechner.betas(images, events=events, mask=mask, tr=_TR, per="trial", jobs=threads)
    )
    masker = NiftiMasker(mask).fit()
    sampled = np.linspace(0, trials - 1, _SAMPLED).astype(int)

    def one_model(trial):
        alone = events[0].copy()
        alone.loc[trial, "trial_type"] = "trial"
        model = FirstLevelModel(
            t_r=_TR, hrf_model="spm", noise_model="ols", signal_scaling=False, mask_img=masker
        ).fit(images[0], events=alone)
        return model.compute_contrast("trial", output_type="effect_size").get_fdata()

    theirs, maps = timed(lambda: [one_model(trial) for trial in sampled], repeats=2)
    gap = np.abs(result.maps["betas"].dataobj[..., sampled] - np.stack(maps, axis=-1)).max()
    theirs *= runs * trials / _SAMPLED / threads
    return Comparison(ours, "nilearn", theirs, f"betas differ by {gap:.1g}", gap < 1e-3, 10)


def memory(threads):
    """The series, which take 0.64 GB, are in memory."""
    return peak_memory(
        "import fechner\nfrom benchmarks.betas import workload\n"
        "images, events, mask = workload(8, (50, 50, 40), 60, 200)\n"
        f"fechner.betas(images, events=events, tr=2, per='trial', jobs={threads})"
    )


CASES = {
    "trial-wise, 240 trials × 21,600 voxels": trial_wise,
    "trial-wise, 12 runs of 8 blocks × 800 voxels": partial(
        trial_wise, runs=12, shape=(10, 10, 8), trials=8, volumes=120
    ),
    "memory: 480 trials × 100,000 voxels": memory,
}
