"""MATLAB's files, as plain dictionaries and arrays."""

from typing import Any

import numpy as np

from fechner.errors import InputError
from fechner.io.files import reading


def is_hdf5(source: Any) -> bool:
    """Whether MATLAB saved the file with ``-v7.3``, which SciPy cannot read."""
    with reading(source) as path, path.open("rb") as file:
        return file.read(10) == b"MATLAB 7.3"


def read_variables(source: Any) -> dict[str, Any]:
    """A file's variables. A single struct is a dictionary, and arrays keep both of their axes."""
    from scipy.io.matlab import MatReadError, loadmat

    if is_hdf5(source):
        raise InputError(f"{source} is in MATLAB's format 7.3. Save it again with the flag -v7.")
    with reading(source) as path:
        try:
            found = loadmat(path, appendmat=False)
        except (MatReadError, TypeError, IndexError) as error:
            raise ValueError(error) from error
    return {name: _plain(value) for name, value in found.items() if not name.startswith("__")}


def text(value: Any) -> str:
    """A string, or a cell that holds one."""
    while isinstance(value, np.ndarray):
        value = value.flat[0] if value.size else ""
    return str(value).strip()


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray) and value.dtype.names and value.size == 1:
        return {name: _plain(value.flat[0][name]) for name in value.dtype.names}
    return value
