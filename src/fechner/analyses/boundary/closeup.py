"""A close look at a few places: the distance of every trial and item."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fechner.analyses.boundary.correlations import Correlations
from fechner.analyses.boundary.design import Design
from fechner.design.neighbourhoods import Neighbourhoods
from fechner.engine.compute import Compute
from fechner.engine.scan import collect, scan

_POWER_STEPS = 8


@dataclass(frozen=True, eq=False)
class CloseUp:
    """One place.

    Attributes
    ----------
    name : str
    features : (features,) int
    distances, held_out : (samples,) float
        Positive on the side of the sample's own class. They differ under ``--in-sample``.
    """

    name: str
    features: np.ndarray
    distances: np.ndarray
    held_out: np.ndarray


def look_closely(
    values: np.ndarray, places: Neighbourhoods, found: Correlations, compute: Compute
) -> tuple[list[CloseUp], list[str]]:
    """Every region, or the peaks of a map or time course, the strongest first; and notes."""
    names, notes = _choose(places, found)
    centres = sorted(names, key=lambda centre: -found.evidence[centre])
    measure = replace(found.measure, correlators=(), pooled=False)
    quiet = replace(compute, progress=False)
    results = collect(scan(values, places.subset(np.array(centres)), measure, quiet), len(centres))
    pairs = zip(centres, results["distances"], results["held_out"], strict=True)
    return [
        CloseUp(names[centre], places.features(centre), own.astype(float), held.astype(float))
        for centre, own, held in pairs
    ], notes


def _choose(places: Neighbourhoods, found: Correlations) -> tuple[dict[int, str], list[str]]:
    """Centres with their names. A correlation chooses one only if decoding's choice misses it."""
    centres, accuracy = places.centres, found.accuracy
    if list(centres) == ["region"]:
        return dict(enumerate(centres["region"])), []
    if "region" in centres and centres["region"].nunique() > 1:
        best = pd.Series(accuracy.observed).groupby(centres["region"], sort=False).idxmax()
        names = {int(centre): f"{region}, peak decoding" for region, centre in best.items()}
        notes = ["The closer looks describe each region at its time of peak decoding."]
    else:
        names = {accuracy.peak: "peak decoding"}
        notes = [
            f"The closer look called 'peak decoding' is {found.place(accuracy.peak)}. Its "
            "accuracy and d′ are optimistic, but its choice owes nothing to the reaction times."
        ]
    if found.significant.any() and not found.significant[list(names)].any():
        strongest = int(np.argmax(found.evidence))
        names[strongest] = "peak correlation"
        notes.append(
            f"The closer look called 'peak correlation' is {found.place(strongest)}. It was "
            "chosen for its correlation, so all its fits to the reaction times are optimistic."
        )
    return names, notes


def distance_table(design: Design, looks: list[CloseUp], values: np.ndarray) -> pd.DataFrame:
    """A row for each sample in each place, with its own reaction time or else its item's median."""
    items, codes = design.items, design.classes.codes
    own = design.behaviour.table is design.patterns.samples
    shared = {
        "sample": design.patterns.samples.index.to_numpy() + 1,
        **({"item": items.names[items.codes]} if items.column else {}),
        "condition": np.array(design.classes.names)[codes],
        "fold": design.folds.test + 1,
    }
    return pd.concat(
        (
            pd.DataFrame({"region": look.name, **shared}).assign(
                distance=look.distances,
                response_time=design.behaviour.correct_times if own else design.times,
                decision=(decision := look.distances * (2 * codes - 1)),
                component=_largest_other_component(values[look.features], decision),
            )
            for look in looks
        ),
        ignore_index=True,
    )


def item_table(design: Design, distances: pd.DataFrame) -> pd.DataFrame:
    """A row for each item in each place: its samples' means, and its median reaction time."""
    times = np.tile(design.times, distances["region"].nunique())
    groups = distances.assign(response_time=times).groupby(
        ["region", "item", "condition"], sort=False
    )
    return groups.agg(
        samples=("distance", "size"),
        distance=("distance", "mean"),
        response_time=("response_time", "median"),
        decision=("decision", "mean"),
        component=("component", "mean"),
    ).reset_index()


def _largest_other_component(x: np.ndarray, decision: np.ndarray) -> np.ndarray:
    """Scores on about the first principal component of what the decision leaves of x (features,
    samples): a second axis on which to draw the activation space."""
    known = np.linalg.qr(np.column_stack([np.ones_like(decision), decision]))[0]
    x = x - (x @ known) @ known.T
    scores = x[np.argmax(np.vecdot(x, x))]
    for _ in range(_POWER_STEPS):
        direction = x @ scores
        scores = direction @ x / (np.linalg.norm(direction) or 1.0)
    return scores
