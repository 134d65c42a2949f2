"""Reaction times from distances to a decision boundary."""

from fechner.analyses.boundary.analysis import boundary

__all__ = ["boundary"]
