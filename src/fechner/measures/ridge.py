"""Ridge regression with a penalty for each target, as scikit-learn estimators."""

from collections.abc import Sequence
from typing import Any, Literal, Self

import numpy as np
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from fechner.errors import InputError
from fechner.kernels.banded import Bands, band_weights, prefers_dual
from fechner.kernels.linalg import chain
from fechner.kernels.ridge import RidgeFit, Spectrum, feature_spectrum, fit_ridge, gram_spectrum

Validation = Literal["gcv", "loo"] | int
_FLOATS = [np.float64, np.float32]


class _Ridge(MultiOutputMixin, RegressorMixin, BaseEstimator):
    """What the two estimators share: checking the data, and choosing among penalties."""

    alphas: float | Sequence[float] | None
    cv: Validation

    def _training(self, x: Any, y: Any, groups: Any) -> tuple[np.ndarray, np.ndarray, Any]:
        """Centred features, (samples, targets) values, and the groups to leave out."""
        x, y = validate_data(
            self, x, y, dtype=_FLOATS, multi_output=True, y_numeric=True, ensure_min_samples=2
        )
        self._one_target, self._mean = y.ndim == 1, x.mean(axis=0)
        targets = y.reshape(len(y), -1).astype(x.dtype, copy=False)
        return x - self._mean, targets, self._held_out(len(x), groups)

    def _testing(self, x: Any) -> np.ndarray:
        check_is_fitted(self)
        return validate_data(self, x, dtype=_FLOATS, reset=False) - self._mean

    def _held_out(self, samples: int, groups: Any) -> np.ndarray | None:
        if self.cv not in ("gcv", "loo") and not (isinstance(self.cv, int) and self.cv >= 2):
            raise InputError(f"cv is {self.cv!r}. Give 'gcv', 'loo' or a number of folds from 2.")
        if groups is None:
            if self.cv == "gcv":
                return None
            groups = np.arange(samples)
        names, codes = np.unique(groups, return_inverse=True)
        if codes.shape != (samples,) or len(names) < 2:
            raise InputError(
                f"groups has shape {codes.shape} and {len(names)} distinct values. Give one for "
                f"each of the {samples} samples, with two or more groups."
            )
        return codes if isinstance(self.cv, str) else codes * self.cv // len(names)

    def _tuned(self, spectrum: Spectrum, y: np.ndarray, groups: np.ndarray | None) -> RidgeFit:
        if self.alphas is None:
            return fit_ridge(spectrum, y, spectrum.penalties(), groups=groups)
        penalties = np.asarray(self.alphas, dtype=y.dtype).ravel()
        if not (penalties.size and np.all(np.isfinite(penalties) & (penalties > 0))):
            raise InputError(f"alphas is {self.alphas!r}. Give one or more positive numbers.")
        return fit_ridge(spectrum, y, penalties, groups=groups)

    def _shaped(self, values: np.ndarray) -> np.ndarray:
        """Values whose last axis is the targets, without it if ``y`` had none."""
        return values[..., 0] if self._one_target else values


class VoxelRidge(_Ridge):
    """Ridge regression that chooses a penalty for each target.

    It works in the smaller of sample and feature space, in the precision of ``X``.

    Parameters
    ----------
    alphas : float or sequence of float, optional
        Penalties to choose from, as in ``sklearn.linear_model.Ridge``. By default, 20 that span
        the scale of the features.
    cv : "gcv", "loo" or int
        Generalised cross-validation, leave-one-out, or a number of folds of consecutive samples.
        With ``groups`` in `fit`, whole groups are left out: one at a time, or in so many folds.

    Attributes
    ----------
    alpha_ : (targets,) float
    error_ : (targets,) float
        The held-out mean squared error at that penalty.
    coef_ : (targets, features) float
        Computed on each use, since it can be far larger than the model.
    intercept_ : (targets,) float
    """

    def __init__(
        self, alphas: float | Sequence[float] | None = None, *, cv: Validation = "gcv"
    ) -> None:
        self.alphas, self.cv = alphas, cv

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Fit (samples, features) to (samples[, targets]). ``groups`` names dependent samples."""
        x, targets, held_out = self._training(X, y, groups)
        self._samples = x if prefers_dual(*x.shape) else None
        spectrum = feature_spectrum(x) if self._samples is None else gram_spectrum(x @ x.T)
        self._fit = self._tuned(spectrum, targets, held_out)
        self.alpha_, self.error_ = self._shaped(self._fit.penalty), self._shaped(self._fit.error)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Predictions, shape (samples[, targets])."""
        x = self._testing(X)
        return self._shaped(self._fit.predict(x if self._samples is None else x @ self._samples.T))

    @property
    def coef_(self) -> np.ndarray:
        weights = self._fit.weights()
        return self._shaped(weights if self._samples is None else self._samples.T @ weights).T

    @property
    def intercept_(self) -> np.ndarray:
        origin = -self._mean[None]
        inputs = origin if self._samples is None else origin @ self._samples.T
        return self._shaped(self._fit.predict(inputs)[0])


class BandedRidge(_Ridge):
    """Ridge regression that chooses a penalty for each target and each band of features.

    Parameters
    ----------
    bands : sequence of int, optional
        The number of columns in each band, in order. By default there is one band.
    alphas, cv
        As in `VoxelRidge`, for bands that are scaled to a total variance of 1.
    seed : int
        For the mixtures that are tried among three or more bands.

    Attributes
    ----------
    alpha_ : (bands, targets) float
        The penalties on the features as they were given. Infinite for a band that is left out.
    error_ : (targets,) float
    """

    def __init__(
        self,
        bands: Sequence[int] | None = None,
        *,
        alphas: float | Sequence[float] | None = None,
        cv: Validation = "gcv",
        seed: int = 0,
    ) -> None:
        self.bands, self.alphas, self.cv, self.seed = bands, alphas, cv, seed

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Fit (samples, features) to (samples[, targets]). ``groups`` names dependent samples."""
        x, targets, held_out = self._training(X, y, groups)
        self._samples, dual = self._split(x), prefers_dual(*x.shape)
        bands = Bands(tuple(part @ part.T if dual else part for part in self._samples), dual)
        error = np.full(targets.shape[1], np.inf)
        self._dual, self._offset = np.zeros_like(targets), targets.mean(axis=0)
        self._gains = np.zeros((len(bands.parts), len(error)), dtype=x.dtype)
        penalty = np.ones(len(error))
        for weights in band_weights(len(bands.parts), seed=self.seed) / bands.variances:
            fit = self._tuned(bands.split(weights, np.ones(len(x), bool))[0], targets, held_out)
            won = fit.error < error
            error[won], penalty[won] = fit.error[won], fit.penalty[won]
            self._dual[:, won] = fit.spectrum.vectors @ fit.coefficients[:, won]
            self._gains[:, won] = weights[:, None]
        with np.errstate(divide="ignore"):
            self.alpha_, self.error_ = self._shaped(penalty / self._gains), self._shaped(error)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Predictions, shape (samples[, targets])."""
        return self.predict_bands(X).sum(axis=0) + self._shaped(self._offset)

    def predict_bands(self, X: Any) -> np.ndarray:
        """What each band adds to the training mean, shape (bands, samples[, targets])."""
        parts = zip(self._split(self._testing(X)), self._samples, self._gains, strict=True)
        return self._shaped(np.stack([chain(new, old.T, self._dual) * g for new, old, g in parts]))

    def _split(self, x: np.ndarray) -> list[np.ndarray]:
        widths = [x.shape[1]] if self.bands is None else list(self.bands)
        if sum(widths) != x.shape[1] or min(widths) < 1:
            raise InputError(
                f"bands is {widths}, but X has {x.shape[1]} features. Give each band's number of "
                "columns, so that they add up."
            )
        return np.split(x, np.cumsum(widths)[:-1], axis=1)
