"""`regress`: from a table of runs to how well each kind of model generalises."""

from dataclasses import replace
from typing import Any

from fechner.analyses.analysis import analysis
from fechner.analyses.regress.comparisons import compare_models, compare_tests
from fechner.analyses.regress.equations import Catalogue
from fechner.analyses.regress.models import fit_runs
from fechner.analyses.regress.options import RegressOptions
from fechner.analyses.regress.runs import Run, read_runs
from fechner.analyses.regress.tally import Tally, same_series
from fechner.analyses.regress.transfer import transfer, which_test
from fechner.analyses.regress.wording import describe, note_limits, summarise
from fechner.errors import InputError
from fechner.results.result import Result


@analysis(RegressOptions)
def regress(data: Any, options: RegressOptions) -> Result:
    """Compare ridge and symbolic regression on region time series.

    Parameters
    ----------
    data
        A table of runs, with the columns `file`, `subject`, `run` and `role` (`model`, `withheld`
        or `rest`), and optionally `events`. A file is a table of regions, or a 4D image.
    """
    study, models = read_runs(data, options), options.chosen
    sources = [run for run in study.runs if run.role == "model"]
    _check_testable(sources, study.runs, models)

    sources += _resting(study.runs)
    tally, catalogue = Tally(), Catalogue(study.regions, models)
    for source, fit in zip(sources, fit_runs(sources, study.regions, options), strict=True):
        found = transfer(source, fit, study.runs, models)
        tally.add(found)
        catalogue.add(found)

    scores = tally.scores()
    tables = {
        "generalisation": tally.generalisation(study.runs, options.permutations, options.seed),
        "comparisons": compare_models(scores),
        "test_comparisons": compare_tests(scores),
        "scores": scores,
    } | catalogue.tables()
    return Result(
        summary=summarise(tables),
        methods=describe(study, options, set(scores["test"])),
        notes=[*study.notes, *note_limits(study, scores)],
        tables={name: table for name, table in tables.items() if len(table) or name == "equations"},
        arrays=tally.series(),
    )


def _resting(runs: list[Run]) -> list[Run]:
    """Each resting run with each task run's target, of the first subject who has that run."""
    donors: dict[str, Run] = {}
    for run in runs:
        if run.role == "model":
            donors.setdefault(run.name, run)
    paired: list[Run] = []
    for rest in (run for run in runs if run.role == "rest"):
        start = len(paired)
        for donor in donors.values():
            length = min(len(rest.y), len(donor.y))
            x, y = rest.x[:length], donor.y[:length]
            known = any(same_series(earlier.y, y) for earlier in paired[start:])
            if not known and y.min() < y.max() and (x != x[0]).any():
                paired.append(replace(rest, name=f"{rest.name} as {donor.name}", x=x, y=y))
    return paired


def _check_testable(sources: list[Run], runs: list[Run], models: list[str]) -> None:
    """Refuse a choice of models to which no test applies."""
    tests = [{which_test(source, run) for run in runs} for source in sources]
    between = {"pairwise", "withheld_pairwise"}
    possible = {
        "symbolic_transfer": any("within" in found and found & between for found in tests),
        "symbolic_oracle": any(found & {"within", "pairwise"} for found in tests),
    }
    if not any(possible.get(model, True) for model in models):
        raise InputError(
            f"These runs allow no test of {' or '.join(models)}. Add subjects with two runs each, "
            "or add another model."
        )
