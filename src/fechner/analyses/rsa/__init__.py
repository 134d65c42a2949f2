"""Representational similarity analysis."""

from fechner.analyses.rsa.analysis import rsa

__all__ = ["rsa"]
