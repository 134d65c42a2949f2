"""Results that were saved."""

import os
from pathlib import Path

from fechner.analyses.analysis import find_analysis
from fechner.results.folder import read_result
from fechner.results.result import Result


def load(folder: str | os.PathLike[str]) -> Result:
    """Read a result folder back into memory."""
    result = read_result(folder)
    result.draw = find_analysis(result.analysis).draw
    return result


def report(folder: str | os.PathLike[str], *, out: str | os.PathLike[str] | None = None) -> Path:
    """Draw a saved result's figures and report again, in place or as a copy in ``out``.

    Returns the path of ``report.html``.
    """
    return load(folder).save(out or folder) / "report.html"
