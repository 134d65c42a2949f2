"""The data of Jackson, Hughes & Daley (2018)."""

import pandas as pd
import pytest

import fechner

DEVELOPMENT = ("AL98", "AQ18", "BT93", "CA83", "CH03")


@pytest.fixture
def folder(real_data):
    return real_data / "jackson2018_roi"


def means(result):
    return result.tables["generalisation"].set_index(["model", "test"])["mean_r"]


def test_ridge_on_all_stimuli(folder):
    found = means(fechner.regress(folder / "all_stims.tsv", models=["ridge"]))["ridge"]
    expected = {
        "within": 0.6035,
        "pairwise": 0.4703,
        "average": 0.6021,
        "withheld_pairwise": 0.4766,
        "withheld_average": 0.6026,
        "rest": 0.4546,
    }
    assert found.drop("self").to_dict() == pytest.approx(expected, abs=5e-5)


def test_ridge_on_faces_with_the_48_regions_that_the_authors_kept(folder):
    result = fechner.regress(folder / "faces.tsv", models=["ridge"], exclude=["x49", "x50"])
    expected = {
        "within": 0.2265,
        "pairwise": 0.0913,
        "average": 0.1921,
        "withheld_pairwise": 0.0550,
        "withheld_average": 0.1199,
    }
    found = means(result)["ridge"].drop(["self", "rest"])
    assert found.to_dict() == pytest.approx(expected, abs=5e-5)
    resting = result.tables["scores"].query("test == 'rest'")["r"]
    assert list(resting) == pytest.approx([0.3812, 0.3441], abs=5e-5)


def test_the_ensemble_beats_ridge_on_the_subjects_that_did_not_shape_it(folder):
    runs = pd.read_csv(folder / "all_stims.tsv", sep="\t")
    runs = runs[(runs["role"] != "rest") & ~runs["subject"].isin(DEVELOPMENT)]
    runs = runs.assign(role="model", file=[folder / name for name in runs["file"]])
    models = ["ridge", "ridge_tuned", "symbolic_ensemble"]
    within = means(fechner.regress(runs, models=models, permutations=0))[:, "within"]
    assert within["symbolic_ensemble"] > within[models[:2]].max() + 0.03
