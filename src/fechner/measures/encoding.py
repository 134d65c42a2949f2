"""Cross-validated encoding models, among which each unit chooses on training data alone."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from fechner.design.stimuli import StimulusFolds
from fechner.kernels.banded import Bands
from fechner.kernels.correlation import unit_patterns
from fechner.kernels.ridge import RidgeFit, fit_ridge, loo_residuals

_PENALTIES = 20
_GROUPED_PENALTIES = 10
"""Fewer, since each costs a matrix product where whole groups are left out."""


@dataclass(frozen=True, eq=False)
class Offer:
    """One model of every unit, trained in one fold.

    Attributes
    ----------
    error : (units,) float
        The held-out error within the training samples, as a share of their variance.
    predict : callable
        From some units to their predictions for the test samples, shape (tests, units).
    residuals : callable
        From some units to their held-out errors in the training samples, shape (units, samples).
    """

    error: np.ndarray
    predict: Callable[[np.ndarray], np.ndarray]
    residuals: Callable[[np.ndarray], np.ndarray]


@dataclass(eq=False)
class Selection:
    """For one fold, the best model that each unit has been offered.

    Attributes
    ----------
    error : (units,) float
        As in `Offer`.
    choice : (units,) int
        The number of that model.
    predictions : (tests, units) float
        Without the training mean.
    followed : int
        How many of the best units keep their ``residuals``.
    """

    error: np.ndarray
    choice: np.ndarray
    predictions: np.ndarray
    followed: int = 0
    residuals: dict[int, np.ndarray] = field(default_factory=dict)

    @classmethod
    def for_folds(cls, folds: StimulusFolds, units: int, followed: int = 0) -> list[Self]:
        """An empty selection for each fold."""
        shapes = [(tests, units) for tests in folds.test.sum(axis=1)]
        return [
            cls(np.full(units, np.inf), np.zeros(units, int), np.zeros(shape, np.float32), followed)
            for shape in shapes
        ]

    @property
    def best(self) -> np.ndarray:
        """The followed units, from the lowest training error up."""
        return np.argsort(self.error, kind="stable")[: self.followed]

    def consider(self, offer: Offer, number: int) -> None:
        """Switch the units that the offer predicts better. Test responses play no part."""
        better = offer.error < self.error
        units = np.flatnonzero(better)
        self.error[units], self.choice[units] = offer.error[units], number
        self.predictions[:, units] = offer.predict(units)
        best = self.best
        if len(new := best[better[best]]):
            self.residuals.update(zip(new.tolist(), offer.residuals(new), strict=True))
        self.residuals = {unit: self.residuals[unit] for unit in best.tolist()}

    def as_offer(self) -> Offer:
        """The selected models as one, to compete with other selections."""
        return Offer(
            self.error,
            lambda units: self.predictions[:, units],
            lambda units: np.stack([self.residuals[unit] for unit in units.tolist()]),
        )


def offers(
    bands: Bands, weights: np.ndarray, responses: np.ndarray, folds: StimulusFolds
) -> Iterator[tuple[int, int, Offer]]:
    """The fold, the row of (candidates, bands) weights, and the ridge model that they give."""
    for fold, (train, test) in enumerate(zip(folds.train, folds.test, strict=True)):
        y = responses[train]
        variance = y.var(axis=0)
        for number, row in enumerate(weights):
            fit, inputs = fit_samples(bands, row, y, folds, train)
            error = np.divide(fit.error, variance, out=np.ones(len(variance)), where=variance > 0)
            yield fold, number, _offer(fit, error, inputs[test], y)


def fit_samples(
    bands: Bands, weights: np.ndarray, y: np.ndarray, folds: StimulusFolds, train: np.ndarray
) -> tuple[RidgeFit, np.ndarray]:
    """Ridge on the ``train`` samples, whose responses are ``y``; and every sample's inputs."""
    spectrum, inputs = bands.split(weights, train)
    groups = folds.groups_within(train)
    penalties = spectrum.penalties(_PENALTIES if groups is None else _GROUPED_PENALTIES)
    return fit_ridge(spectrum, y, penalties, groups=groups), inputs


def _offer(fit: RidgeFit, error: np.ndarray, tested: np.ndarray, y: np.ndarray) -> Offer:
    components = (tested - fit.spectrum.centre) @ fit.spectrum.loadings
    return Offer(
        error,
        lambda units: components @ fit.coefficients.take(units, axis=1),
        lambda units: loo_residuals(fit.spectrum, y[:, units], fit.penalty[units]).T.copy(),
    )


def correlations(predictions: np.ndarray, responses: np.ndarray) -> np.ndarray:
    """Pearson's r of each column of two (samples, units) arrays, or 0 where either is flat."""
    return np.einsum("su,su->u", standardised(predictions), standardised(responses))


def standardised(values: np.ndarray) -> np.ndarray:
    """(samples, units) values, centred and of length 1. A flat column becomes exactly 0."""
    return unit_patterns(values - values[0])


def held_out_r(
    selections: list[Selection], responses: np.ndarray, folds: StimulusFolds
) -> np.ndarray:
    """Each unit's r within each test fold, shape (folds, units)."""
    pairs = zip(selections, folds.test, strict=True)
    return np.array([correlations(found.predictions, responses[test]) for found, test in pairs])
