"""Inference: p-values, corrections and intervals."""
