"""The ridge kernel against refitting with scikit-learn."""

import array_api_strict as strict
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Ridge

from fechner.kernels.ridge import feature_spectrum, fit_ridge, gram_spectrum, loo_residuals


def problem(samples, features, seed=0, targets=3):
    generator = np.random.default_rng(seed)
    x = generator.standard_normal((samples, features)) + 2
    noise = generator.standard_normal((samples, targets))
    return x, x @ generator.standard_normal((features, targets)) + noise + 5


def refitted_errors(x, y, penalty, groups):
    errors = np.empty_like(y)
    for group in np.unique(groups):
        held = groups == group
        errors[held] = y[held] - Ridge(penalty).fit(x[~held], y[~held]).predict(x[held])
    return errors


@given(st.integers(6, 20), st.integers(1, 30), st.floats(0.01, 1000), st.integers(2, 6))
def test_both_forms_equal_refitting(samples, features, penalty, count):
    x, y = problem(samples, features)
    new = problem(4, features, seed=1)[0]
    groups = np.random.default_rng(samples).permutation(samples) % count
    errors = np.mean(refitted_errors(x, y, penalty, groups) ** 2, axis=0)
    for spectrum, inputs in ((feature_spectrum(x), new), (gram_spectrum(x @ x.T), new @ x.T)):
        fit = fit_ridge(spectrum, y, np.array([penalty]), groups=groups)
        np.testing.assert_allclose(fit.predict(inputs), Ridge(penalty).fit(x, y).predict(new), 1e-6)
        np.testing.assert_allclose(fit.error, errors, 1e-6)


@pytest.mark.parametrize("features", [4, 40])
def test_leaving_one_out_and_its_generalised_form(features):
    x, y = problem(15, features)
    spectrum, penalty = feature_spectrum(x), np.array([3.0])
    errors = refitted_errors(x, y, 3.0, np.arange(15))
    np.testing.assert_allclose(loo_residuals(spectrum, y, penalty.repeat(3)), errors)
    single = fit_ridge(spectrum, y, penalty, groups=np.arange(15))
    np.testing.assert_allclose(single.error, np.mean(errors**2, axis=0))
    hat = Ridge(3.0).fit(x, np.eye(15)).predict(x)
    expected = np.mean((y - hat @ y) ** 2, axis=0) / (1 - np.trace(hat) / 15) ** 2
    np.testing.assert_allclose(fit_ridge(spectrum, y, penalty).error, expected)


def test_noisier_targets_get_larger_penalties():
    x, y = problem(200, 50, targets=600)
    y[:, 300:] += 20 * np.random.default_rng(1).standard_normal((200, 300))
    spectrum = feature_spectrum(x)
    penalty = fit_ridge(spectrum, y, spectrum.penalties()).penalty
    assert np.median(penalty[:300]) < 3 < 100 < np.median(penalty[300:])


@pytest.mark.parametrize("groups", [None, np.arange(12) % 3])
def test_constant_features_predict_the_mean(groups):
    x, y = np.ones((12, 3)), problem(12, 3)[1]
    for spectrum, inputs in ((feature_spectrum(x), x), (gram_spectrum(x @ x.T), x @ x.T)):
        fit = fit_ridge(spectrum, y, spectrum.penalties(), groups=groups)
        np.testing.assert_allclose(fit.predict(inputs), np.tile(y.mean(axis=0), (12, 1)))


@pytest.mark.parametrize("groups", [None, np.arange(20) % 3, np.arange(20) // 2])
@pytest.mark.parametrize("dual", [False, True])
def test_any_array_library_gives_the_same(groups, dual):
    def run(x, y):
        spectrum = gram_spectrum(x @ x.mT) if dual else feature_spectrum(x)
        fit = fit_ridge(spectrum, y, spectrum.penalties(5), groups=groups)
        return fit.predict(x @ x.mT if dual else x) + loo_residuals(spectrum, y, fit.penalty)

    x, y = problem(20, 30 if dual else 4)
    np.testing.assert_allclose(np.asarray(run(strict.asarray(x), strict.asarray(y))), run(x, y))
