"""Measures: kernels bound to a design, ready for the engine."""
