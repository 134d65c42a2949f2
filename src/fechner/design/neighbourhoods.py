"""Which features are analysed together."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from fechner.data.patterns import Patterns
from fechner.data.space import Space
from fechner.errors import InputError


@dataclass(frozen=True, eq=False)
class Neighbourhoods:
    """Sets of features: regions, or searchlights around every feature.

    Attributes
    ----------
    members : (centres, features) sparse bool
    centres : DataFrame
        One row per neighbourhood: its ``region``, or a searchlight's ``location`` in ``space``.
    space : Space or None
        Where the results make a map. None for regions.
    """

    members: sparse.csr_array
    centres: pd.DataFrame
    space: Space | None = None

    def __len__(self) -> int:
        return len(self.centres)

    @property
    def sizes(self) -> np.ndarray:
        """The number of features in each neighbourhood."""
        return np.diff(self.members.indptr)

    def features(self, centre: int) -> np.ndarray:
        """The features of one neighbourhood."""
        return self.members.indices[slice(*self.members.indptr[centre : centre + 2])]

    def subset(self, centres: np.ndarray) -> Self:
        """Only the neighbourhoods at these positions."""
        table = self.centres.iloc[centres].reset_index(drop=True)
        return replace(self, members=self.members[centres], centres=table)


def everything(patterns: Patterns) -> Neighbourhoods:
    """One region, ``all``."""
    return regions(patterns, {"all": np.arange(len(patterns.features))})


def regions(patterns: Patterns, members: Mapping[str, np.ndarray]) -> Neighbourhoods:
    """Named sets of features, which may overlap. Empty ones are left out."""
    filled = {name: features for name, features in members.items() if len(features)}
    if not filled:
        raise InputError(f"No region holds a usable {patterns.space.noun}.")
    columns = np.concatenate(list(filled.values()))
    starts = np.cumsum([0, *map(len, filled.values())])
    matrix = sparse.csr_array(
        (np.ones(len(columns), dtype=bool), columns, starts),
        shape=(len(filled), len(patterns.features)),
    )
    return Neighbourhoods(matrix, pd.DataFrame({"region": list(filled)}))


def searchlights(patterns: Patterns, radius: float) -> Neighbourhoods:
    """Around every feature, the features within ``radius`` mm, edge included."""
    members = patterns.space.within(patterns.locations, radius)
    return Neighbourhoods(members, pd.DataFrame({"location": patterns.locations}), patterns.space)
