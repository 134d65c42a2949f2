"""Studies with known answers. Each simulation is a module with ``simulate(*, seed, ...)``."""

SHARED = ("brain", "study")
"""The modules here that are parts of simulations, and none themselves."""
