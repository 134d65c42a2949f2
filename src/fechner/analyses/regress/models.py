"""Fitting the models. Each sees its training run, and no other."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from fechner.analyses.regress.options import RegressOptions
from fechner.analyses.regress.runs import Run
from fechner.kernels.ridge import feature_spectrum, fit_ridge
from fechner.symbolic import PRESETS, Equation
from fechner.symbolic.restarts import Request, fulfil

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
    candidates: list[Equation] = field(default_factory=list)
    members: list[Equation] = field(default_factory=list)


def fit_runs(runs: list[Run], regions: list[str], options: RegressOptions) -> Iterator[Fit]:
    """Fit what the chosen models need, to each run in turn."""
    models, searches = options.chosen, {}
    if set(SELECTED) & set(models):
        searches["candidates"] = PRESETS[options.preset].with_effort(options.effort).checked()
    if "symbolic_ensemble" in models:
        searches["members"] = PRESETS["diverse"]
    requests = [
        Request(run.x, run.y, tuple(regions), settings, options.restarts, _seed(run, name, options))
        for run in runs
        for name, settings in searches.items()
    ]
    findings = fulfil(requests, options.compute)
    for run in runs:
        linear = {name: _ridge(run, tuned=name != "ridge") for name in models if "ridge" in name}
        yield Fit(linear, **{name: next(findings).equations for name in searches})
    next(findings, None)  # Lets the queue close.


def _seed(run: Run, search: str, options: RegressOptions) -> int:
    """It follows the run's name, so that other runs and models do not affect a fit."""
    return options.seed << 32 | zlib.crc32(f"{run.subject}/{run.name}/{search}".encode())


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
