"""Optional dependencies."""

from importlib import import_module
from typing import Any

from fechner.errors import InputError


def require(module: str, extra: str, purpose: str) -> Any:
    """Import an optional module, or say how to install it. ``purpose`` is a plural noun phrase."""
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(
            f"{purpose} need {module}, which is not installed. In fechner's source folder, run: "
            f'pip install ".[{extra}]"'
        ) from error
