"""What the report of `regress` says in words."""

from collections import Counter

import pandas as pd

from fechner.analyses.regress.models import FOLDS, SELECTED
from fechner.analyses.regress.options import RegressOptions
from fechner.analyses.regress.runs import Runs
from fechner.errors import counted, listing

PLACES = {
    "self": "on the training run",
    "within": "on the same subject's other runs",
    "pairwise": "on each other subject",
    "average": "averaged, on the left-out subject",
    "withheld_pairwise": "on each withheld subject",
    "withheld_average": "averaged, on the withheld subjects",
    "rest": "fitted to a resting run",
}

_MODELS = {
    "ridge": "ridge regression with a penalty of 1",
    "ridge_tuned": f"ridge regression with a penalty chosen by {FOLDS} contiguous folds of the run",
    "symbolic": "the equation with the lowest training error",
    "symbolic_transfer": "the equation that did best on the subject's other runs",
    "symbolic_oracle": "the equation that did best on the test data, as a biased upper bound",
    "symbolic_ensemble": "the mean of equations from short searches with little choice of regions",
}
_NAMED = 3


def summarise(tables: dict[str, pd.DataFrame]) -> list[str]:
    """The main test's scores, the ensemble against ridge, the resting fit and the regions."""
    table = tables["generalisation"]
    order = ("within", "average", "withheld_average", "self")
    test = next(name for name in order if name in set(table["test"]))
    sentences = [f"Mean r {PLACES[test].removeprefix('averaged, ')}: {_scores(table, test)}."]
    compared = tables["comparisons"]
    for row in compared[(compared["test"] == test) & compared["p"].notna()].to_dict("records"):
        if (row["a"], row["b"]) == ("symbolic_ensemble", "ridge") and test != "self":
            sentences.append(
                f"symbolic_ensemble differs from ridge by {row['difference']:+.3f} (95% interval "
                f"{row['low']:+.3f} to {row['high']:+.3f} over subjects, p = {row['p']:.2g})."
            )
    if "rest" in set(table["test"]):
        sentences.append(
            f"Fitting a resting run to an unrelated target gives {_scores(table, 'rest')}."
        )
    if "regions" in tables:
        model = tables["regions"]["model"].iloc[0]
        most = tables["regions"][tables["regions"]["model"] == model].head(_NAMED)
        shares = (f"{name} ({share:.0%})" for name, share in most[["region", "share"]].to_numpy())
        sentences.append(f"The regions in most equations of {model} are {', '.join(shares)}.")
    return sentences


def _scores(table: pd.DataFrame, test: str) -> str:
    return ", ".join(
        f"{model} {r:.3f}" + " (chosen on the test data)" * (model == "symbolic_oracle")
        for model, r in table.loc[table["test"] == test, ["model", "mean_r"]].to_numpy()
    )


def note_limits(study: Runs, scores: pd.DataFrame) -> list[str]:
    """The target, which tests the runs did not allow, and which scores mislead."""
    runs = Counter(run.subject for run in study.runs if run.role == "model")
    tests, notes = set(scores["test"]), [f"The target is {study.target}."]
    if single := [subject for subject, count in runs.items() if count == 1]:
        notes.append(
            f"The subjects {listing(single)} have one run, and so no within-subject test and no "
            "symbolic_transfer model."
        )
    names = Counter(run.name for run in study.runs if run.role == "model")
    lone = [
        f"{run.subject} {run.name}"
        for run in study.runs
        if run.role != "rest" and names[run.name] <= (run.role == "model")
    ]
    if len({run.subject for run in study.runs if run.role != "rest"}) == 1:
        notes.append("There is one subject, and so no between-subject test.")
    elif lone:
        notes.append(
            f"No other subject's model was tested on {listing(lone)}: between subjects, models go "
            "to the run of the same name."
        )
    if tests <= {"self", "rest"}:
        notes.append("No model was tested on new data. Training fits say little about that.")
    if "symbolic_oracle" in set(scores["model"]):
        notes.append(
            "symbolic_oracle is chosen on the test data. It shows what the best candidate could "
            "reach, and is above zero even for noise."
        )
    if flat := int((scores["r"] == 0).sum()):
        notes.append(f"A constant prediction counts as r = 0 ({counted(flat, 'score')}).")
    return notes


def describe(study: Runs, options: RegressOptions, tests: set[str]) -> str:
    """The methods' paragraph."""
    modelled = [run for run in study.runs if run.role == "model"]
    subjects = counted(len({run.subject for run in modelled}), "subject")
    scaled = options.scale == "range" or (options.scale == "auto" and options.regions is not None)
    sentences = [
        f"For each of {counted(len(modelled), 'run')} of {subjects}, we predicted {study.target} "
        f"from {counted(len(study.regions), 'region')}, one time point at a time.",
        f"Drift up to {options.high_pass:g} Hz was removed." * bool(options.high_pass),
        "Each series was scaled to [0, 1] within its run." * scaled,
        f"The models were {'; '.join(f'{_MODELS[name]} ({name})' for name in options.chosen)}.",
    ]
    if any("symbolic" in name for name in options.chosen):
        selected = set(SELECTED) & set(options.chosen)
        sentences.append(
            f"Equations came from {counted(options.restarts, 'restart')} of genetic programming on "
            "acyclic graphs"
            + f" (preset {options.preset}, effort {options.effort:g})" * bool(selected)
            + "."
        )
    places = "; ".join(f"{place} ({test})" for test, place in PLACES.items() if test in tests)
    sentences.append(f"Models were scored by Pearson's r: {places}.")
    if options.permutations:
        sentences.append(
            f"One-sided p-values come from {options.permutations:,} circular shifts of each test "
            "run's target, with the null widened by √2 where runs test each other's models."
        )
    if len(options.chosen) > 1:
        sentences.append("Models were compared by a two-sided jackknife t-test over subjects.")
    return " ".join(filter(None, sentences))
