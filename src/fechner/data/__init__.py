"""Patterns, and the spaces in which their features lie."""
