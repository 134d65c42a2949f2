"""The eight subjects of Connolly et al. (2012)."""

import numpy as np
import pandas as pd
import pytest

import fechner

SAMPLES = pd.DataFrame({"condition": [*"abcdef"] * 2, "run": np.repeat([1, 2], 6)})


@pytest.fixture(scope="module")
def subjects(real_data):
    return [
        fechner.smoothing(
            [folder / f"glm_T_stats_{half}.nii.gz" for half in ("even", "odd")],
            samples=SAMPLES,
            regions={name: folder / f"{name}_mask.nii.gz" for name in ("ev", "vt")},
            fwhm=[0, 4, 8],
            compare="none",
            controls="undone",
        )
        for folder in sorted((real_data / "connolly2012_ak6").glob("s0?"))
    ]


def means(subjects, table):
    return pd.concat(each.tables[table] for each in subjects).groupby(["region", "fwhm"]).mean()


def test_correlations_within_and_between_conditions_rise_together(subjects):
    sweep = means(subjects, "sweep")
    np.testing.assert_allclose(sweep["within_r"]["vt"], [0.504, 0.589, 0.618], atol=0.002)
    np.testing.assert_allclose(sweep["within_r"]["ev"], [0.550, 0.651, 0.698], atol=0.002)
    # The reference keeps the mask's voxels that hold no data, which adds up to 0.02.
    np.testing.assert_allclose(sweep["raw_between_r"]["vt"], [0.70, 0.73, 0.80], atol=0.03)
    rise = fechner.group(subjects, effect="raw_between_r_change").tables["scores"]
    assert (rise["mean"] > 0).all() and (rise["p"] < 0.05).all()


def test_the_accuracy_that_smoothing_costs_returns_when_it_is_undone(subjects):
    sweep, undone = (means(subjects, name)["accuracy"]["vt"] for name in ("sweep", "undone"))
    assert sweep[8] < sweep[0] - 0.1
    np.testing.assert_allclose(undone, sweep[0], atol=0.02)
