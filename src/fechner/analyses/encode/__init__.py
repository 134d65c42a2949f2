"""Encoding models: predicting each unit's responses from the layers of a model."""

from fechner.analyses.encode.analysis import encode

__all__ = ["encode"]
