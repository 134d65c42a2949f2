"""How the response to a whole relates to the responses to its parts."""

from fechner.analyses.parts.analysis import parts

__all__ = ["parts"]
