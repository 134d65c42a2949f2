"""The command that runs a study file."""

import sys
from inspect import Parameter as Argument
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from fechner.analyses.options import Options
from fechner.cli.analyses import declare
from fechner.study import runner


def run(study: Path, **options: Any) -> None:
    """Run the analyses of a study file for every subject, and then for the group.

    Results that are up to date are skipped. It exits with 1 if any job fails.

    Parameters
    ----------
    study
        A TOML file.
    dry_run
        Check everything, estimate time and memory, and write nothing.
    """
    outcome = runner.run(study, **options)
    print(outcome)
    if outcome.failures:
        sys.exit(1)


declare(
    run,
    Options,
    Argument("study", Argument.POSITIONAL_ONLY, annotation=Path),
    Argument(
        "dry_run",
        Argument.KEYWORD_ONLY,
        default=False,
        annotation=Annotated[bool, Parameter(negative=())],
    ),
)
