"""How the search is compiled.

Numba notices changes only in the file of an entry point. After editing an inner function, delete
this package's ``__pycache__``.
"""

from typing import Any

from numba import njit
from numba.extending import register_jitable

# Sums may be reordered, so that they vectorise, but NaN and infinity keep their meaning.
_ARITHMETIC: dict[str, Any] = {
    "fastmath": {"reassoc", "contract", "arcp", "nsz"},
    "error_model": "numpy",
}

entry = njit(cache=True, nogil=True, no_cfunc_wrapper=True, **_ARITHMETIC)
"""For functions that Python calls."""

inner = register_jitable(_nrt=False, **_ARITHMETIC)
"""For functions that only compiled code calls. They allocate nothing, so count no references."""
