"""Ridge against symbolic regression, on the time series of regions."""

from fechner.analyses.regress.analysis import regress

__all__ = ["regress"]
