"""Running a whole study from one file."""
