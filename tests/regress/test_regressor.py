"""`SymbolicRegressor`, and the search behind it."""

import inspect
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.utils.estimator_checks import check_estimator

from fechner import InputError, SymbolicRegressor
from fechner.symbolic import PRESETS, Settings
from fechner.symbolic.buffers import ERROR
from fechner.symbolic.predictors import Predictors
from fechner.symbolic.restarts import Request
from fechner.symbolic.search import search

FORMULAS = [
    lambda a, b: a * np.exp(b),
    lambda a, b: np.cos(3 * a) - b,
    lambda a, b: (a - 0.5) / (b + 1),
    lambda a, b: np.sin(2 * a + 3 * b),
    lambda a, b, c: a * (b + 2 * c),
    lambda a, b, c: np.abs(a - 2 * b) - c,
    lambda a, b, c: np.tan(a) + b * c,
    lambda a, b, c: np.exp(-a * b) + c,
    lambda a, b, c, d: a * b + c / (d + 2),
    lambda a, b, c, d: np.sin(3 * a) * b + c - d,
]


def table(rows=340, columns=8, noise=0.1):
    generator = np.random.default_rng(0)
    x = generator.random((rows, columns))
    return x, x[:, 0] * x[:, 1] + np.sin(4 * x[:, 2]) + noise * generator.standard_normal(rows)


def quick(**options):
    return SymbolicRegressor(**{"preset": "quick", "restarts": 4, "random_state": 0} | options)


def test_planted_formulas_are_recovered_among_48_columns():
    recovered = 0
    for seed, formula in enumerate(FORMULAS):
        generator = np.random.default_rng(seed)
        x = generator.random((1340, 48))
        columns = generator.choice(48, formula.__code__.co_argcount, replace=False)
        y = formula(*x[:, columns].T)
        model = SymbolicRegressor(random_state=seed).fit(x[:340], y[:340])
        exact = model.score(x[340:], y[340:]) > 1 - 1e-6
        recovered += exact and model.equation_.columns == sorted(columns)
    assert recovered >= 8


def test_constants_reach_the_least_squares_solution_in_the_users_units():
    x = table()[0][:, :2]
    y = 3 * x[:, 0] - 2 * x[:, 1] + 0.1 * np.random.default_rng(1).standard_normal(len(x))
    x, y = x * [1e-4, 50] + [0, 10_000], 1e6 * y
    design = np.c_[(x - x.mean(axis=0)) / x.std(axis=0), np.ones(len(x))]
    expected = design @ np.linalg.lstsq(design, y)[0]
    np.testing.assert_allclose(quick(max_size=7).fit(x, y).predict(x), expected, atol=1e3)


def test_noise_is_not_predicted():
    x, _ = table(rows=3340)
    y = np.random.default_rng(1).standard_normal(len(x))
    predicted = quick(ensemble=True).fit(x[:340], y[:340]).predict(x[340:])
    assert abs(np.corrcoef(predicted, y[340:])[0, 1]) < 3 / np.sqrt(3000)


@pytest.mark.parametrize(
    ("settings", "rows"),
    [(PRESETS["quick"], 340), (PRESETS["quick"], 3001), (PRESETS["paper"].with_effort(0.01), 340)],
    ids=["guided", "guided with predictors", "paper"],
)
def test_compiled_errors_equal_numpys_on_all_the_rows(settings, rows):
    x, y = table(rows)
    problem = Request(x, y, tuple("abcdefgh"), settings, 1, 0, margin=1e6).problem()
    archive, _ = search(problem, settings, np.random.default_rng(0))
    sizes = np.flatnonzero(archive.scores[:, ERROR] < 2)
    errors = [np.mean((problem.equation(archive, size).predict(x) - y) ** 2) for size in sizes]
    unit = y.var() if settings.guided else 1
    assert len(sizes) > 5
    np.testing.assert_allclose(archive.scores[sizes, ERROR] * unit, errors, rtol=2e-3)


def test_the_papers_system_improves_with_effort():
    x, _ = table(columns=4)
    y = x[:, 0] * x[:, 1] + x[:, 2]
    short, long = (quick(preset="paper", effort=effort).fit(x, y) for effort in (0.001, 0.05))
    assert long.score(x, y) > short.score(x, y) + 0.1


def test_predictors_evolve_to_give_the_trainers_errors():
    generator = np.random.default_rng(0)
    squared = generator.standard_normal((8, 340)).astype("f4") ** 2
    predictors = Predictors(340, count=20, size=68, trainers=8, generator=generator)
    misses = []
    for _ in range(30):
        predictors.train(squared)
        sampled = squared[:, predictors.samples[0]].mean(axis=1)
        misses.append(np.abs(sampled - squared.mean(axis=1)).mean())
    assert np.all(np.diff(misses) < 1e-6) and misses[-1] < 0.7 * misses[0]
    assert predictors.trainers.shape == (8, 340)


def test_the_front_trades_size_for_error():
    x, y = table()
    frame = pd.DataFrame(x, columns=list("abcdefgh"))
    front = quick(max_size=20).fit(frame, y).front_
    assert np.all(np.diff(front["size"]) > 0) and np.all(np.diff(front["mse"]) < 0)
    assert front["mse"].iloc[0] == pytest.approx(y.var())
    assert front["size"].max() <= 20 and front["mse"].iloc[-1] < 0.012
    assert {"a", "b", "c"} <= set(map(str, front["equation"].iloc[-1].sympy().free_symbols))


def test_an_ensemble_is_the_mean_of_its_restarts():
    x, y = table()
    model = quick(preset="diverse", ensemble=True).fit(x, y)
    assert len(set(model.equations_)) == 4
    mean = np.mean([equation.predict(x) for equation in model.equations_], axis=0)
    np.testing.assert_allclose(model.predict(x), mean)


def test_one_seed_gives_one_answer_on_any_number_of_threads():
    x, y = table()
    first = quick(n_jobs=1).fit(x, y).equations_
    assert quick(n_jobs=4).fit(x, y).equations_ == first
    assert quick(random_state=1).fit(x, y).equations_ != first


def test_a_later_process_loads_the_compiled_code_and_gives_the_same_answer():
    """With an empty cache, as in CI, this compares freshly compiled code with loaded code."""
    found = quick(restarts=30).fit(*table()).equations_
    code = [
        "import numpy as np",
        "from fechner import SymbolicRegressor",
        "from fechner.symbolic.evolution import evolve",
        inspect.getsource(table),
        inspect.getsource(quick),
        "for found in quick(restarts=30).fit(*table()).equations_: print(found.to_json())",
        "print(len(evolve.stats.cache_hits), len(evolve.stats.cache_misses))",
    ]
    output = subprocess.check_output([sys.executable, "-c", "\n".join(code)], text=True)
    assert output.splitlines() == [*(equation.to_json() for equation in found), "1 0"]


@pytest.mark.parametrize(("preset", "effort"), [("quick", 1), ("paper", 0.003)])
@pytest.mark.parametrize("scale", [1e-200, 1, 1e90])
def test_constant_columns_zeros_and_extremes_give_finite_predictions(preset, effort, scale):
    x, y = table(100)
    x[:, 3], x[:, 4], x[::2, 5] = 0, 7, 0
    model = quick(preset=preset, effort=effort, ensemble=True).fit(x * scale, y * scale)
    predicted = model.predict(np.vstack([x * scale, 0 * x, 1e300 * x, -1e300 * x])) / scale
    assert np.all(np.abs(predicted - (y.min() + y.max()) / 2) <= np.ptp(y) * (1 + 1e-9))
    assert not {3, 4} & {column for found in model.equations_ for column in found.columns}


def test_without_variation_the_prediction_is_the_mean():
    x, y = table(50)
    np.testing.assert_allclose(quick().fit(0 * x, y).predict(x), y.mean())
    np.testing.assert_allclose(quick().fit(x, 0 * y + 0.1).predict(x), 0.1)


def test_scikit_learn_accepts_it():
    check_estimator(quick(restarts=1), on_skip=None)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"preset": "papre"}, "no preset 'papre'"),
        ({"restarts": 0}, "restarts is 0"),
        ({"restarts": 2.5}, "whole number"),
        ({"effort": float("nan")}, "effort is nan"),
        ({"max_size": 2}, "max_size is 2"),
        ({"random_state": -1}, "0 or more"),
        ({"preset": Settings(population=2, elites=2)}, "fewer elites"),
    ],
)
def test_bad_settings_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        quick(**options).fit(*table(20))
