"""Planted effects are found, and confounds are not."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr
from support import assert_error_rate

import fechner
from fechner.simulators.boundary import BOUND, NON_DECISION, SCALE

QUICK = {"rivals": False, "accumulator": False, "permutations": 199}


def null_study(kind, seed):
    """Patterns and times that are unrelated, but for a confound of this kind."""
    generator = np.random.default_rng(seed)
    run = np.arange(6).repeat(24)
    item = generator.permuted(np.tile(np.arange(24), (6, 1)), axis=1).ravel()
    if kind == "items within runs":
        item = item % 8 + 8 * run
    elif kind == "items spread unevenly over runs":
        item = item % 12 + 4 * run
    code, progress = item % 2, np.linspace(0, 1, len(run))
    strength, slowness = 1.0 + code, 0.15 * code
    if kind == "items":
        strength = strength + generator.uniform(0, 3, 24)[item]
        slowness = slowness + generator.uniform(0, 0.3, 24)[item]
    elif kind != "classes":
        strength, slowness = strength + 3 * (1 - progress), slowness + 0.3 * progress
    values = generator.standard_normal((len(run), 6))
    values[:, 0] += (2 * code - 1) * strength
    times = 0.3 + slowness + generator.gamma(4, 0.03, len(run))
    samples = pd.DataFrame({"condition": code, "response_time": times, "run": run, "item": item})
    dropped = ["item"] * ("items" not in kind) + ["run"] * (kind == "drift without runs")
    return values, samples.drop(columns=dropped)


@pytest.mark.parametrize(
    ("kind", "studies"),
    [
        ("classes", 100),
        ("drift", 100),
        ("drift without runs", 50),
        ("items within runs", 40),
        ("items spread unevenly over runs", 40),
        ("items", 40),
    ],
)
def test_confounds_give_five_percent_false_positives(kind, studies):
    options = QUICK | ({"per": "trial"} if kind == "items" else {})
    tables = []
    for seed in range(studies):
        values, samples = null_study(kind, seed)
        tables.append(fechner.boundary(values, samples=samples, **options).tables["correlations"])
    table = pd.concat(tables)
    assert_error_rate(table["p"])
    assert_error_rate([each["p_fwe"].min() for each in tables])
    if kind not in ("classes", "items", "items spread unevenly over runs"):
        assert table["plain_rho"].mean() < -0.3  # The confound is there to be found.


def test_pooling_the_classes_would_invent_an_effect():
    values, samples = null_study("classes", 0)
    values[:, 1] *= 1 + 3 * samples["condition"]
    samples["condition"] = samples["condition"].map({0: "a", 1: "b"})
    result = fechner.boundary(values, samples=samples, **QUICK)
    decisions = result.tables["distances"]
    assert spearmanr(decisions["decision"], decisions["response_time"]).statistic > 0.5
    assert result.tables["correlations"]["rho"].abs().max() < 0.3


def test_a_covariate_that_drives_both_is_removed():
    generator = np.random.default_rng(0)
    code, size = np.arange(300) % 2, generator.uniform(1, 4, 300)
    values = generator.standard_normal((300, 4))
    values[:, 0] += (2 * code - 1) * size
    times = 0.8 - 0.1 * size + 0.03 * generator.standard_normal(300)
    samples = {"condition": code, "rt": times, "size": size, "band": [f"b{s:.1f}" for s in size]}
    for covariate in ("size", "band"):
        table = fechner.boundary(values, samples=samples, covariates=covariate, **QUICK)
        assert table.tables["correlations"]["plain_rho"].max() < -0.5
        assert table.tables["correlations"]["rho"].abs().max() < 0.2


def test_the_searchlight_finds_the_region_that_is_read_and_not_its_decoy():
    study = fechner.simulate("boundary", voxel_size=8)
    result = fechner.boundary(study.data, **study.inputs, radius=8, **QUICK)
    region, ignored = (study.truth[name].get_fdata() > 0 for name in ("region", "ignored"))
    assert result.maps["accuracy"].get_fdata()[ignored].mean() > 0.7
    for name in ("animate", "inanimate"):
        significant = result.maps[f"p_fwe_{name}"].get_fdata() <= 0.05
        assert significant[region].mean() > 0.4
        assert not significant[ignored].any()
        assert region.flat[np.nanargmin(result.maps[f"rho_{name}"].get_fdata())]


def test_the_time_course_finds_the_planted_window():
    result = fechner.demo("boundary_meg", **QUICK)
    table, peaks = result.tables["correlations"], result.tables["peak_decoding"]
    significant = table[table["p_fwe"] <= 0.05]
    assert significant["condition"].nunique() == 2
    assert significant["time"].between(0.12, 0.28).all()
    assert (peaks["start"].between(0.13, 0.19) & peaks["stop"].between(0.21, 0.27)).all()
    assert (peaks[["p", "courses_p"]] < 0.05).all(axis=None)
    assert "courses" in result.figures()


def test_the_accumulator_is_recovered_from_patterns():
    study = fechner.simulate("boundary", voxel_size=8, noise=0.3, observers=50)
    inputs = study.inputs | {"mask": study.truth["region"]}
    result = fechner.boundary(study.data, **inputs, rivals=False)
    fit = result.tables["accumulator"].set_index("model").loc["distance"]
    found = fit[["scale", "bound", "non_decision"]].to_numpy(dtype=float)
    np.testing.assert_allclose(found, [SCALE, BOUND, NON_DECISION], rtol=0.12)
    assert fit["gain"] > 3 * fit["gain_se"]
    simulated = result.tables["simulated"]
    assert simulated["decision_time"].corr(simulated["response_time"]) > 0.85
    assert simulated["simulated_accuracy"].corr(simulated["accuracy"]) > 0.7
    assert result.tables["correlations"]["ceiling"].between(0.85, 1).all()

    inputs["mask"] = study.truth["ignored"]
    fits = fechner.boundary(study.data, **inputs, rivals=False).tables["accumulator"]
    assert (fits["gain"] <= 2 * fits["gain_se"]).all()


def test_the_classifiers_d_prime_is_the_mahalanobis_distance():
    code = np.arange(8000) % 2
    generator = np.random.default_rng(0)
    values = generator.standard_normal((8000, 4)) + np.outer(code, [0.9, 1.2, 0, 0])
    samples = {"condition": code, "rt": generator.uniform(0.3, 0.6, 8000)}
    result = fechner.boundary(values, samples=samples, **QUICK | {"permutations": 0})
    found = result.tables["detection"].iloc[0]
    assert found["d_prime"] == pytest.approx(1.5, abs=0.08)
    assert found["criterion"] == pytest.approx(0, abs=0.04)
    assert found["auc"] == pytest.approx(0.8556, abs=0.012)  # Φ(d′ / √2)


def test_non_linear_models_win_where_no_plane_separates_the_classes():
    generator = np.random.default_rng(0)
    values = generator.uniform(-1, 1, (200, 2))
    times = 0.8 - 0.4 * np.abs(values).min(axis=1) + 0.02 * generator.standard_normal(200)
    samples = {"condition": values.prod(axis=1) > 0, "rt": times, "item": np.arange(200)}
    result = fechner.boundary(values, samples=samples, accumulator=False)
    models = result.tables["models"].set_index("model")
    assert (models.loc[["exemplar", "non-linear boundary"], "high"] < -0.3).all()
    assert (models.loc["prototype", "rho"] > -0.3).all()
    assert "better than the boundary (95% interval): exemplar" in result.summary[-1]


def test_group_combines_subjects():
    results = []
    for seed in range(6):
        study = fechner.simulate("boundary_meg", seed=seed, items=12, runs=4, channels=8, noise=1)
        results.append(fechner.boundary(study.data, step=0.05, **QUICK))
    scores = fechner.group(results, effect="rho_inanimate").tables["scores"].set_index("time")
    assert scores.loc[0.2, "mean"] < -0.3
    assert scores.loc[0.2, "p_fwe"] < 0.05
    assert (scores.loc[0.4:, "p_fwe"] > 0.05).all()
