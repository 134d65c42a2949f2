"""Testing subjects' results as a group."""

from fechner.analyses.group.analysis import group

__all__ = ["group"]
