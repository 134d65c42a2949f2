"""Estimating responses from BOLD series and events."""

from fechner.analyses.betas.analysis import betas

__all__ = ["betas"]
