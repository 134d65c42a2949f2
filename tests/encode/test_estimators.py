"""The public estimators against scikit-learn and himalaya."""

import pickle

import numpy as np
import pytest
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.model_selection import KFold, LeaveOneGroupOut, cross_val_predict
from sklearn.utils.estimator_checks import check_estimator

from fechner import BandedRidge, InputError, VoxelRidge

ALPHAS = np.logspace(-1, 4, 8)


def problem(features, samples=60, targets=20):
    """Training features, targets of many noise levels, and test features."""
    generator = np.random.default_rng(0)
    x = generator.standard_normal((samples + 10, features)) + 3
    y = x[10:, :5] @ generator.standard_normal((5, targets))
    return x[10:], y + np.geomspace(0.1, 9, targets) * generator.standard_normal(y.shape), x[:10]


@pytest.mark.parametrize("features", [8, 200])
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-8), (np.float32, 2e-3)])
def test_a_fixed_penalty_equals_the_peers(features, dtype, tolerance):
    kernel_ridge = pytest.importorskip("himalaya.kernel_ridge")
    x, y, new = problem(features)
    ours, reference = VoxelRidge(7.0).fit(x.astype(dtype), y), Ridge(7.0).fit(x, y)
    mean = x.mean(axis=0)
    peer = kernel_ridge.KernelRidge(7.0, fit_intercept=True, warn=False).fit(x - mean, y)
    assert ours.predict(new).dtype == dtype
    for expected in (reference.predict(new), peer.predict(new - mean)):
        np.testing.assert_allclose(ours.predict(new), expected, atol=tolerance)
    np.testing.assert_allclose(ours.coef_, reference.coef_, atol=tolerance)
    np.testing.assert_allclose(ours.intercept_, reference.intercept_, atol=tolerance)


@pytest.mark.parametrize("features", [8, 200])
def test_leaving_one_out_chooses_as_scikit_learn_does(features):
    x, y, new = problem(features)
    ours, reference = VoxelRidge(ALPHAS, cv="loo"), RidgeCV(ALPHAS, alpha_per_target=True)
    np.testing.assert_allclose(ours.fit(x, y).predict(new), reference.fit(x, y).predict(new))
    assert len(set(ours.alpha_)) > 1
    np.testing.assert_array_equal(ours.alpha_, reference.alpha_)


@pytest.mark.parametrize("groups", [None, np.array(list("abc") * 20)])
def test_folds_and_groups_equal_refitting(groups):
    x, y, _ = problem(50)
    cv = KFold(5) if groups is None else LeaveOneGroupOut()
    refits = [cross_val_predict(Ridge(alpha), x, y, cv=cv, groups=groups) for alpha in ALPHAS]
    errors = np.mean((np.array(refits) - y) ** 2, axis=1)
    ours = VoxelRidge(ALPHAS, cv=5 if groups is None else "gcv").fit(x, y, groups)
    np.testing.assert_allclose(ours.error_, errors.min(axis=0))
    np.testing.assert_array_equal(ours.alpha_, ALPHAS[errors.argmin(axis=0)])


@pytest.mark.parametrize("bands", [(5, 10), (5, 100), (5, 40, 40)])
def test_bands_equal_ridge_on_rescaled_features(bands):
    x, y, new = problem(sum(bands))
    model = BandedRidge(bands).fit(x, y)
    for target, alphas in enumerate(model.alpha_.T):
        scale = np.repeat(alphas**-0.5, bands)
        expected = Ridge(1.0).fit(x * scale, y[:, target]).predict(new * scale)
        np.testing.assert_allclose(model.predict(new)[:, target], expected, atol=1e-6)
    assert (model.alpha_[0, :10] < model.alpha_[1:, :10]).all()
    assert (model.error_[:10] < VoxelRidge().fit(x, y).error_[:10]).all()


@pytest.mark.parametrize("features", [10, 100])
@pytest.mark.parametrize("cv", ["gcv", 4])
def test_torch_gives_the_same(features, cv):
    pytest.importorskip("torch")
    x, y, new = problem(features)
    for model in (VoxelRidge(cv=cv), BandedRidge([5, features - 5], cv=cv)):
        expected = model.fit(x, y).predict(new)
        model.set_params(device="torch").fit(x, y)
        np.testing.assert_allclose(model.predict(new), expected, atol=1e-6)


@pytest.mark.parametrize("model", [VoxelRidge(), BandedRidge()], ids=repr)
def test_scikit_learns_conventions(model):
    check_estimator(model, on_skip=None)


def test_a_wide_model_holds_no_weights():
    x, y, _ = problem(3000, samples=20, targets=3000)
    assert len(pickle.dumps(VoxelRidge().fit(x, y))) < 1.5 * (x.nbytes + y.nbytes)


@pytest.mark.parametrize(
    ("model", "groups", "message"),
    [
        (VoxelRidge([1, 0]), None, "positive numbers"),
        (VoxelRidge(cv=1), None, "cv is 1"),
        (VoxelRidge(), np.zeros(60), "two or more groups"),
        (VoxelRidge(device="gpu"), None, "cpu, cuda"),
        (BandedRidge([4, 5]), None, "X has 8 features"),
    ],
)
def test_bad_settings(model, groups, message):
    with pytest.raises(InputError, match=message):
        model.fit(*problem(8)[:2], groups)
