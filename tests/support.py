"""Small data sets and checks that several test modules use."""

import nibabel as nib
import numpy as np
import pandas as pd
from scipy.stats import binom

AFFINE = np.diag([3.0, 3.0, 3.0, 1.0])


def design(runs=6, classes=2, trials=4):
    """A sample table in which the conditions alternate within each run."""
    names = np.array(list("abcdefgh")[:classes])
    condition = np.tile(names, runs * trials)
    return pd.DataFrame({"condition": condition, "run": np.arange(runs).repeat(classes * trials)})


def patterns_for(samples, features=20, effect=0.0, seed=0):
    """Noise of SD 1, plus a pattern of SD ``effect`` for each condition."""
    generator = np.random.default_rng(seed)
    condition = pd.factorize(samples["condition"])[0]
    means = effect * generator.standard_normal((condition.max() + 1, features))
    return means[condition] + generator.standard_normal((len(samples), features))


def as_image(values, shape, affine=AFFINE):
    """(samples, voxels) values as a 4D image."""
    return nib.Nifti1Image(values.T.reshape(*shape, -1).astype(np.float32), affine)


def assert_error_rate(p_values, alpha=0.05, conservative=False):
    """No more studies reject than 99.5% of valid tests would allow, and the test is not inert."""
    p_values = np.asarray(p_values)
    assert np.sum(p_values <= alpha) <= binom.ppf(0.995, len(p_values), alpha)
    assert (0.1 if conservative else 0.3) < np.mean(p_values <= 0.5) < 0.65
