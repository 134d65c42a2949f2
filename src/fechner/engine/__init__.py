"""Applying a measure to every neighbourhood: batches, memory, threads and progress."""
