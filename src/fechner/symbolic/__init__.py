"""Symbolic regression by genetic programming.

`SymbolicRegressor` loads when first used: saved equations need neither Numba nor scikit-learn.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fechner.symbolic.equation import Equation
from fechner.symbolic.settings import PRESETS, Settings

if TYPE_CHECKING:
    from fechner.symbolic.regressor import SymbolicRegressor

__all__ = ["PRESETS", "Equation", "Settings", "SymbolicRegressor"]


def __getattr__(name: str) -> Any:
    if name != "SymbolicRegressor":
        raise AttributeError(f"module 'fechner.symbolic' has no attribute {name!r}")
    return import_module("fechner.symbolic.regressor").SymbolicRegressor
