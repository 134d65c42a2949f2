"""The study's own files: a report that links all results, and its table."""

import base64
from pathlib import Path

from fechner.errors import InputError, listing
from fechner.io.folders import beside, read_provenance, writing
from fechner.io.writers import write_table
from fechner.results.page import render
from fechner.study.outcome import Outcome
from fechner.study.plan import Job
from fechner.study.subjects import folder_name

_MARKER = ".fechner-study"
_REPORT, _TABLE = "report.html", "jobs.tsv"


def check_study_folder(folder: Path) -> None:
    """Refuse a folder that holds anything but a study's results."""
    remedy = "Set another out in the study file."
    if folder.is_file():
        raise InputError(f"{folder} is a file, where a folder is needed. {remedy}")
    present = sorted(path.name for path in folder.glob("[!.]*"))
    if present and not (folder / _MARKER).exists():
        raise InputError(f"{folder} holds files that are not ours: {listing(present, 3)}. {remedy}")


def retract_report(folder: Path) -> None:
    """Mark the folder as a study's. It has no report until every job has ended."""
    with writing(folder):
        folder.mkdir(exist_ok=True)
        (folder / _MARKER).touch()
        for name in (_REPORT, _TABLE):
            (folder / name).unlink(missing_ok=True)


def write_study_report(outcome: Outcome) -> None:
    """Write the table of jobs and then the report, each whole or not at all."""
    table, report = outcome.folder / _TABLE, outcome.folder / _REPORT
    page = render(
        "study.html",
        outcome=outcome,
        folder_name=folder_name,
        link=lambda job: (job.folder / _REPORT).relative_to(outcome.folder).as_posix(),
        picture=_first_figure,
    )
    with writing(outcome.folder):
        write_table(outcome.table, beside(table, "partial"))
        beside(report, "partial").write_text(page, encoding="utf-8")
        for path in (table, report):
            beside(path, "partial").replace(path)


def _first_figure(job: Job) -> str | None:
    for name in read_provenance(job.folder).get("figures", [])[:1]:
        return base64.b64encode((job.folder / "figures" / f"{name}.png").read_bytes()).decode()
    return None
