"""A whole study from one file: its plan, its checks, its resumable run and its report."""
