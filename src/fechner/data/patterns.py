"""The one container for data."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from fechner.data.space import Space
from fechner.errors import InputError, counted


@dataclass(frozen=True, eq=False)
class Patterns:
    """Responses of many features to many samples.

    Attributes
    ----------
    values : (samples, features) float
    samples : DataFrame
        One row per sample. The index is the sample's position in the input, from 0.
    features : DataFrame
        One row per feature. The column ``location`` places it in ``space``.
    space : Space
    notes : tuple of str
        What was dropped or assumed so far, for the report.
    """

    values: np.ndarray
    samples: pd.DataFrame
    features: pd.DataFrame
    space: Space
    notes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.values.shape != (len(self.samples), len(self.features)):
            raise InputError(
                f"The values have shape {self.values.shape}, but the tables describe "
                f"{counted(len(self.samples), 'sample')} and "
                f"{counted(len(self.features), 'feature')}."
            )

    @classmethod
    def at(
        cls,
        space: Space,
        locations: np.ndarray,
        values: np.ndarray,
        samples: pd.DataFrame | None = None,
    ) -> Self:
        """Patterns from (samples, locations) values, stored in float32 unless they need more."""
        values = values.astype(np.result_type(values.dtype, np.float32), copy=False)
        if samples is None:
            samples = pd.DataFrame(index=range(len(values)))
        return cls(values, samples, pd.DataFrame({"location": locations}), space)

    @property
    def locations(self) -> np.ndarray:
        """Where each feature lies in the space."""
        return self.features["location"].to_numpy()

    def with_samples(self, keep: np.ndarray) -> Self:
        """Only the samples at which the boolean ``keep`` is true."""
        if keep.all():
            return self
        return replace(self, values=self.values[keep], samples=self.samples[keep])

    def with_features(self, keep: np.ndarray) -> Self:
        """Only the features at which the boolean ``keep`` is true."""
        if keep.all():
            return self
        features = self.features[keep].reset_index(drop=True)
        return replace(self, values=self.values[:, keep], features=features)

    def noting(self, *notes: str) -> Self:
        """The same patterns, with more to tell in the report."""
        return replace(self, notes=(*self.notes, *notes))

    def __repr__(self) -> str:
        samples, features = self.values.shape
        return f"<Patterns: {counted(samples, 'sample')} × {counted(features, self.space.noun)}>"
