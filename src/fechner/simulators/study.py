"""What a simulation returns."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True, eq=False)
class Study:
    """Simulated data, ready for an analysis.

    Attributes
    ----------
    analysis : str
    description : str
        What was planted, and where.
    data
        The analysis's first argument.
    inputs : dict
        Its options that are images, tables or arrays, or lists or dictionaries of those.
    options : dict
        Its other options.
    truth : dict
        The known answers, as images, tables or arrays.
    """

    analysis: str
    description: str
    data: Any
    inputs: dict[str, Any] = field(default_factory=dict)
    options: dict[str, Any] = field(default_factory=dict)
    truth: dict[str, Any] = field(default_factory=dict)
