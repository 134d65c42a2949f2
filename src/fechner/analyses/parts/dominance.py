"""Whether parts or wholes dominate: what a shared context does to the difference between parts."""

import numpy as np

from fechner.analyses.parts.findings import Findings
from fechner.analyses.parts.subject import Subject
from fechner.design.wholes import MOST_COMPARISONS
from fechner.measures.dominance import DIRECTIONS
from fechner.stats.runwise import Estimate, bonferroni

_CEILING = 0.95


def geometry(subject: Subject) -> dict[str, np.ndarray]:
    """Two summaries of cross-validated distances, which noise leaves as they are on average.

    ``index`` is (wholes − parts) / (wholes + parts) of the squared distances. ``transfer`` is the
    cosine between the difference of two parts and that of their wholes.
    """
    inner = _inner(subject)
    parts, wholes = np.maximum(inner[:, 0, 0], 0), np.maximum(inner[:, 1, 1], 0)
    total, scale = parts + wholes, np.sqrt(parts * wholes)
    return {
        "index": (wholes - parts) / np.where(total > 0, total, np.nan),
        "transfer": np.clip(inner[:, 0, 1] / np.where(scale > 0, scale, np.nan), -1, 1),
    }


def accuracies(subject: Subject) -> dict[str, np.ndarray]:
    """The mean pairwise accuracy in each direction."""
    return dict(zip(DIRECTIONS, np.nanmean(subject.compared["accuracy"], axis=2).T, strict=True))


def add_dominance(findings: Findings, subject: Subject) -> None:
    """The statistics for `group` and, for regions, the table `dominance`."""
    count, means = len(subject.comparing.cells), accuracies(subject)
    by_run = subject.compared["accuracy"]
    advantage = Estimate.of_folds(by_run[:, ::3], np.array([-1, 1]), floor=0.5 / count)
    shape = geometry(subject)
    findings.effect("dominance", "accuracy for wholes less that for parts", advantage)
    findings.effect("distance_index", "index of distances, wholes against parts", shape["index"])
    for name, mean in means.items():
        label = f"pairwise accuracy, {name.replace('_', ' ')}"
        findings.effect(f"pairwise_{name}", label, mean, baseline=0.5, sign=1)
    if not subject.by_region:
        return

    at_ceiling = np.minimum(means["parts"], means["wholes"]) >= _CEILING
    distance = _distance_advantage(subject)
    p = np.where(at_ceiling, distance.p(), advantage.p())
    wholes_lead = np.where(at_ceiling, distance.value, advantage.value) > 0
    leader = np.where(wholes_lead, "wholes dominate", "parts dominate")
    errors = Estimate.of_folds(by_run[:, :, None], np.ones(1)).error.T
    columns = {
        "verdict": np.where(bonferroni(p) <= 0.05, leader, "undecided"),
        **{name: means[name] for name in sorted(means, key=len)},
        "p": p,
        "p_fwe": bonferroni(p),
        "tested": np.where(at_ceiling, "distance", "accuracy"),
        **shape,
        "comparisons": count,
        **{f"{name}_error": error for name, error in zip(DIRECTIONS, errors, strict=True)},
    }
    findings.rows("dominance", columns)
    if count == MOST_COMPARISONS:
        findings.note(f"Parts were compared with wholes in {count} evenly spaced pairs, not all.")


def _inner(subject: Subject, without: int | None = None) -> np.ndarray:
    """(centres, 2, 2) mean products of differences from different runs, for parts and wholes."""
    products = subject.compared["products"]
    apart = 1 - np.eye(products.shape[-1])
    if without is not None:
        apart[without] = apart[:, without] = 0
    counts = np.einsum("arbs,rs->ab", subject.comparing.counts, apart)
    return np.einsum("carbs,rs->cab", products, apart) / np.where(counts, counts, np.nan)


def _distance_advantage(subject: Subject) -> Estimate:
    """The squared distance between wholes less that between parts, as a share of both."""
    runs = np.flatnonzero(subject.comparing.present.any(axis=(0, 1))).tolist()
    distances = np.linalg.diagonal(np.stack([_inner(subject, run) for run in (None, *runs)]))
    shares = distances @ [-1, 1] / np.maximum(np.abs(distances[0]).sum(axis=1), 1e-300)
    return Estimate.jackknife(shares[0], shares[1:])
