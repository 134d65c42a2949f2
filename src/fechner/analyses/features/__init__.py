"""Images as the activations of a model of vision."""

from fechner.analyses.features.analysis import features

__all__ = ["features"]
