"""`parts`: from responses to parts and wholes, to the rule that relates them."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from fechner.analyses.analysis import analysis
from fechner.analyses.inputs import find_neighbourhoods, read_data
from fechner.analyses.parts import wording
from fechner.analyses.parts.design import make_groups
from fechner.analyses.parts.dominance import add_dominance
from fechner.analyses.parts.findings import Findings
from fechner.analyses.parts.models import add_models, read_layers
from fechner.analyses.parts.options import PartsOptions
from fechner.analyses.parts.ranking import add_published
from fechner.analyses.parts.subject import Subject
from fechner.analyses.parts.synthetic import add_synthetic, add_synthetic_maps, choose_rules
from fechner.analyses.parts.tradeoff import trade_off
from fechner.analyses.parts.weights import (
    add_contrasts,
    add_weight_effects,
    add_weights,
    check_identified,
)
from fechner.data.patterns import Patterns
from fechner.design.neighbourhoods import Neighbourhoods
from fechner.errors import InputError, listing
from fechner.measures.classifiers import find_classifier
from fechner.results.result import Result

_EXAMPLES = 400
_FIRST_TABLES = ("weights", "verdicts", "contrasts", "part_weights", "synthetic", "dominance")


@analysis(PartsOptions)
def parts(data: Any, options: PartsOptions) -> Result:
    """Find how the response to a whole relates to those to its parts.

    Parameters
    ----------
    data
        Images, epochs, a samples × features array or table, or a result of betas or features.
    """
    classifier = find_classifier(options.classifier)
    choose_rules(options, 2)
    named = [options.parts or "parts", options.position or "position", options.by or "parts"]
    patterns = read_data(data, options, [*named, "display", "item", "stim_file"])
    groups, notes = make_groups(patterns, options)
    where, dropped = find_neighbourhoods(patterns, options, least=classifier.least_features)
    subjects = {
        g.name: Subject(g.cells(patterns.values), g.layout, where, classifier, options.compute)
        for g in groups
    }
    for name, subject in subjects.items():
        _check(subject, name, options)
    layers = read_layers(patterns, groups, options) if options.models else {}

    findings = Findings(where, notes=[*patterns.notes, *dropped, *notes])
    for name, subject in subjects.items():
        _everywhere(findings.within(name), subject, options)
    add_contrasts(findings, _complete(subjects), effects=True)

    details = findings
    if not (first := subjects[groups[0].name]).by_region:
        features = where.features(_peak(first, findings))
        members = sparse.csr_array(np.ones((1, len(features)), dtype=bool))
        peak = Neighbourhoods(members, pd.DataFrame({"region": ["peak"]}))
        details = replace(findings, where=peak, effects={})
        subjects = {
            name: replace(each, values=each.values[features], neighbourhoods=peak)
            for name, each in subjects.items()
        }
    for group in groups:
        subject, view = subjects[group.name], details.within(group.name)
        _in_regions(view, subject, patterns, options, published=first.by_region)
        if layers:
            add_models(view, subject, group, layers, options)
    add_contrasts(details, _complete(subjects), effects=False)

    tables = findings.tables
    tables = {name: tables[name] for name in _FIRST_TABLES if name in tables} | tables
    return Result(
        summary=[*wording.on_maps(findings.effects), *wording.summary(tables)],
        methods=wording.methods(patterns, groups, where, classifier, tables, options),
        notes=findings.notes,
        tables=tables,
        maps=findings.maps,
        effects=findings.effects,
        arrays=_examples(_complete(subjects)),
    )


def _complete(subjects: dict[str, Subject]) -> dict[str, Subject]:
    return {name: subject for name, subject in subjects.items() if subject.layout.complete}


def _check(subject: Subject, group: str, options: PartsOptions) -> None:
    layout = subject.layout
    if layout.complete:
        check_identified(subject, group)
        return
    unshown = np.array(layout.parts)[layout.repeats[: len(layout.parts)] == 0]
    start = f"{listing(unshown)} was never shown alone, so there are no weights"
    if options.decoding == "never":
        raise InputError(f"{start}, and --decoding never leaves nothing to do. Leave it out.")
    if not len(subject.comparing.cells):
        raise InputError(
            f"{start}, and the design is too small to compare parts with wholes. Among "
            f"{listing(layout.wholes)}, two wholes must differ in just one part, and they and "
            f"those parts must each share {subject.classifier.least_samples + 1} runs or more."
        )


def _everywhere(findings: Findings, subject: Subject, options: PartsOptions) -> None:
    """What is found at every centre of a map. Regions get their decoding with their tables."""
    complete = subject.layout.complete
    if complete:
        add_weight_effects(findings, subject)
    if subject.by_region:
        return
    if complete and options.decoding in ("wholes", "always"):
        add_synthetic_maps(findings, subject, options)
    if (options.decoding == "always" or not complete) and len(subject.comparing.cells):
        add_dominance(findings, subject)


def _peak(subject: Subject, findings: Findings) -> int:
    """The one neighbourhood of a map in which the conditions differ most clearly."""
    if not subject.layout.complete:
        score = np.nanmean(subject.compared["accuracy"][:, ::3], axis=(1, 2))
    elif subject.responses.repeated:
        score = subject.fit["signal"] * np.sqrt(subject.neighbourhoods.sizes)
    else:
        spread = subject.responses.means[:, : len(subject.layout.parts)].var(axis=1)
        score = subject.neighbourhoods.members @ spread
    best = int(np.nanargmax(score))
    place = next(iter(findings.effects.values())).place(best)
    findings.note(
        f"The tables describe the peak, at {place}, where the conditions differ most clearly. "
        "That choice flatters its accuracies and can shrink its weights: confirm them in a region "
        "that was defined on other data."
    )
    return best


def _in_regions(
    findings: Findings,
    subject: Subject,
    patterns: Patterns,
    options: PartsOptions,
    *,
    published: bool,
) -> None:
    decoding = options.decoding != "never"
    if subject.layout.complete:
        add_weights(findings, subject)
        if decoding and published:
            add_published(findings, subject, patterns, options)
        if decoding:
            add_synthetic(findings, subject, options)
        rho, bins = trade_off(subject)
        if len(bins):
            columns = {str(name): column.to_numpy() for name, column in bins.items()}
            findings.rows("tradeoff", columns | {"rho": rho[bins.index]}, bins.index.to_numpy())
            findings.effect("tradeoff", "correlation of selectivity with non-linearity", rho)
    if decoding and len(subject.comparing.cells):
        add_dominance(findings, subject)


def _examples(subjects: dict[str, Subject]) -> dict[str, np.ndarray]:
    """For the figures, some of the first group's mean responses in its clearest region.

    ``examples`` has a row for a feature and a whole: the responses to the parts and to the whole.
    """
    for name, subject in subjects.items():
        layout, fit = subject.layout, subject.fit
        centre = int(np.argmax(np.nan_to_num(fit["signal"]) - 1e9 * np.isnan(fit["pooled"][:, 0])))
        features = subject.neighbourhoods.features(centre)
        total = len(features) * len(layout.wholes)
        chosen = np.sort(np.random.default_rng(0).choice(total, min(total, _EXAMPLES), False))
        whole, feature = np.divmod(chosen, len(features))
        conditions = np.c_[layout.members[whole], len(layout.parts) + whole]
        weights = fit["corrected" if np.isfinite(fit["corrected"][centre, 0]) else "pooled"]
        region = subject.neighbourhoods.centres["region"].iloc[centre]
        return {
            "examples": subject.responses.means[features[feature, None], conditions],
            "example_weights": weights[centre],
            "example_place": np.array([", ".join(filter(None, [str(region), name]))]),
        }
    return {}
