"""What smoothing does, and does not do, to the information in patterns."""

from fechner.analyses.smoothing.analysis import smoothing

__all__ = ["smoothing"]
