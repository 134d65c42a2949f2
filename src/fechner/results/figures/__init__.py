"""Figures that several analyses share. Importing any of them imports matplotlib."""
