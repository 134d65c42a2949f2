"""Masks and atlases, matched to the data by world coordinates."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from fechner.data.columns import codes
from fechner.data.space import Space
from fechner.errors import InputError, counted
from fechner.io.files import expand, is_path, stem
from fechner.io.labels import title_of, values_at

_MOST_REGIONS = 20_000


def read_mask(source: Any, space: Space, locations: np.ndarray) -> np.ndarray:
    """Which of the locations the mask covers: those at which it is neither 0 nor NaN."""
    values = values_at(source, space, locations)
    if len(values) > 1:
        raise InputError(f"{title_of(source)} holds {len(values)} maps. A mask has one.")
    inside = values[0].astype(bool)
    if not inside.any():
        raise InputError(
            f"{title_of(source)} is empty, or covers none of the data's "
            f"{counted(len(locations), space.noun)}. Check that it has non-zero values and is in "
            "the same space as the data."
        )
    return inside


def read_regions(
    sources: Any, space: Space, locations: np.ndarray, names: Any = None
) -> dict[str, np.ndarray]:
    """For each region, the positions in ``locations`` that it covers, which may be none.

    ``sources`` is a label image, several masks (named after their files), a dictionary of masks,
    or an array with a label for each location of the space. ``names`` is an atlas's name table.
    """
    if isinstance(sources, Mapping):
        named = {str(name): source for name, source in sources.items()}
    elif (
        isinstance(sources, list | tuple)
        and len(sources) == space.size > 1
        and not (is_path(sources[0]) and Path(sources[0]).exists())
    ):
        named = {"region": np.asarray(sources)}
    else:
        named = _by_file_name(expand(sources))
    regions: dict[str, np.ndarray] = {}
    for name, source in named.items():
        values = values_at(source, space, locations)
        if len(values) > 1:
            raise InputError(
                f"{title_of(source)} holds {len(values)} maps. Give one map of labels, or one file "
                "for each region."
            )
        found = _labelled(values[0], source)
        if len(found) > 1 or (found and values.dtype.kind == "U"):
            prefix = f"{name}:" if len(named) > 1 else ""
            regions |= {prefix + label: members for label, members in found.items()}
        else:
            regions[name] = np.flatnonzero(values[0])
    return regions


def _by_file_name(sources: list[Any]) -> dict[str, Any]:
    names = [
        stem(source) if is_path(source) else f"region_{number}"
        for number, source in enumerate(sources, 1)
    ]
    if len(set(names)) < len(names):
        names = [str(source) for source in sources]
    return dict(zip(names, sources, strict=True))


def _labelled(values: np.ndarray, source: Any) -> dict[str, np.ndarray]:
    """The positions of each label. A map of fractions, such as probabilities, has no labels."""
    positions = np.flatnonzero(values)
    names = values[positions]
    if names.dtype.kind in "bf":
        if not np.allclose(names, np.rint(names), rtol=0, atol=1e-3):
            return {}
        names = np.rint(names).astype(int)
    levels, numbered = codes(names)
    if len(levels) > _MOST_REGIONS:
        raise InputError(
            f"{title_of(source)} has {len(levels):,} different values, and the limit is "
            f"{_MOST_REGIONS:,} regions. Is it an atlas?"
        )
    order = np.argsort(numbered, kind="stable")
    groups = np.split(positions[order], np.cumsum(np.bincount(numbered))[:-1])
    return dict(zip(map(str, levels), groups, strict=False))
