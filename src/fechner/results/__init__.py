"""Results: in memory, as a folder, and as a report."""
