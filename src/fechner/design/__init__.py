"""Neighbourhoods, folds and relabelings, and the checks on them."""
