"""Models of vision, and stimuli."""
