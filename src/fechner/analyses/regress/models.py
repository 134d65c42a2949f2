"""Fitting the models to one run. Nothing here sees any other run."""

import zlib
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from fechner.analyses.regress.options import RegressOptions
from fechner.analyses.regress.runs import Run
from fechner.kernels.ridge import feature_spectrum, fit_ridge
from fechner.symbolic import Equation

FOLDS = 5
SELECTED = ("symbolic", "symbolic_transfer", "symbolic_oracle")
"""The models that choose one among the same candidate equations."""


class Linear(NamedTuple):
    """A ridge model: (regions,) weights, an intercept, and the penalty that gave them."""

    weights: np.ndarray
    intercept: float
    penalty: float


@dataclass(frozen=True, eq=False)
class Fit:
    """The ridge models by name, the candidate equations, and the members of the ensemble."""

    linear: dict[str, Linear]
    candidates: list[Equation]
    members: list[Equation]


def fit_run(run: Run, regions: list[str], models: list[str], options: RegressOptions) -> Fit:
    """Fit what the named models need."""
    linear = {name: _ridge(run, tuned=name != "ridge") for name in models if "ridge" in name}
    candidates, members = [], []
    if set(SELECTED) & set(models):
        candidates = _equations(run, regions, options.preset, options.effort, options)
    if "symbolic_ensemble" in models:
        members = _equations(run, regions, "diverse", 1.0, options)
    return Fit(linear, candidates, members)


def _ridge(run: Run, *, tuned: bool) -> Linear:
    """Tuning holds out contiguous blocks, since neighbouring time points share their noise."""
    varying = np.ptp(run.x, axis=0) > 0
    spectrum = feature_spectrum(run.x[:, varying])
    blocks = np.arange(len(run.y)) * FOLDS // len(run.y) if tuned else None
    penalties = spectrum.penalties(29) if tuned else np.ones(1)
    fit = fit_ridge(spectrum, run.y[:, None], penalties, groups=blocks)
    weights = np.zeros(len(varying))
    weights[varying] = fit.weights()[:, 0]
    intercept = run.y.mean() - run.x.mean(axis=0) @ weights
    return Linear(weights, float(intercept), float(fit.penalty[0]))


def _equations(
    run: Run, regions: list[str], preset: str, effort: float, options: RegressOptions
) -> list[Equation]:
    """Each restart's best. The seed follows the run's name, so other runs do not affect it."""
    from fechner.symbolic import SymbolicRegressor

    regressor = SymbolicRegressor(
        preset=preset,
        effort=effort,
        restarts=options.restarts,
        random_state=options.seed << 32 | zlib.crc32(f"{run.subject}/{run.name}".encode()),
        n_jobs=options.compute.threads,
    )
    return regressor.fit(pd.DataFrame(run.x, columns=regions), run.y).equations_
