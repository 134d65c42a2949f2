"""Studies with known answers. Each simulation is a module with ``simulate(*, seed, ...)``."""
