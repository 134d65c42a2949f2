"""Timings beside the peers. Each module but ``harness`` offers ``CASES``."""
