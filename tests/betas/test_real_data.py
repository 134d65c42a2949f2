"""Twelve runs of one slice from Haxby et al. (2001)."""

import numpy as np
import pandas as pd
import pytest
from nilearn.glm.first_level import FirstLevelModel

import fechner


@pytest.fixture(scope="module")
def haxby(real_data):
    runs = real_data / "haxby2001/openfmri/sub001/BOLD/task001_run*"
    mask = real_data / "haxby2001/mask.nii.gz"
    return {"data": runs / "bold_1slice.nii.gz", "events": runs / "bold_events.tsv", "mask": mask}


@pytest.fixture(scope="module")
def result(haxby):
    return fechner.betas(**haxby)


def test_faces_and_houses_are_decoded(result):
    scores = fechner.decode(result, classes=["face", "house"]).tables["scores"]
    assert scores["accuracy"].item() >= 0.9 and scores["p"].item() < 0.01


@pytest.mark.filterwarnings("ignore:.*Generation of a mask has been requested")
def test_betas_equal_nilearns(result, haxby):
    for run in result.tables["runs"].itertuples():
        model = FirstLevelModel(
            t_r=2.5,
            hrf_model="spm",
            noise_model="ols",
            signal_scaling=False,
            mask_img=haxby["mask"],
        ).fit(run.series, events=pd.read_table(run.events_from))
        for row, name in result.tables["samples"].query("run == @run.run")["condition"].items():
            expected = model.compute_contrast(name, output_type="effect_size").get_fdata()
            found = np.nan_to_num(result.maps["betas"].dataobj[..., row])
            np.testing.assert_allclose(found, expected, atol=1e-4)


def test_fsl_onsets_give_the_same_betas(result, haxby, real_data):
    onsets = real_data / "haxby2001/openfmri/sub001/model/model001/onsets/*/*.txt"
    found, expected = map(
        fechner.read_patterns, (fechner.betas(**haxby | {"events": onsets}), result)
    )
    assert found.samples["condition"].unique().tolist() == [f"cond00{n}" for n in range(1, 9)]
    by_run = [np.sort(p.values.reshape(12, 8, -1), axis=1) for p in (found, expected)]
    np.testing.assert_allclose(*by_run, atol=1e-4)
