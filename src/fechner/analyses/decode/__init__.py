"""Decoding conditions from patterns."""

from fechner.analyses.decode.analysis import decode

__all__ = ["decode"]
