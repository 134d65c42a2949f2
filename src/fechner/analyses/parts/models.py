"""Models of vision, run through the same analysis and ranked by their match to each region."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from fechner.analyses.parts.design import Group, used_samples
from fechner.analyses.parts.dominance import judge
from fechner.analyses.parts.findings import Findings
from fechner.analyses.parts.options import PartsOptions
from fechner.analyses.parts.subject import Subject
from fechner.analyses.parts.synthetic import decode_wholes, fixed_rules
from fechner.analyses.parts.tradeoff import trade_off
from fechner.data.columns import labels
from fechner.data.patterns import Patterns
from fechner.data.space import Columns
from fechner.design.neighbourhoods import everything
from fechner.errors import InputError

MATCHED = ("c_max", "c_min", "index", "transfer", "tradeoff")
"""What models are ranked by. Accuracies are not, since they depend on noise that models lack."""

MOST_UNITS = 2000

Layers = dict[tuple[str, str], Patterns]


def read_layers(patterns: Patterns, groups: list[Group], options: PartsOptions) -> Layers:
    """Each model's layers, as responses to the samples' images."""
    from fechner.vision.extract import extract

    used = used_samples(groups)
    names = labels(patterns.samples[used], "stim_file", complete=True)
    layers = {}
    for title, model in options.models.items():
        found = extract(options.images, model, seed=options.seed, compute=options.compute)
        rows = np.full(len(used), -1)
        rows[used] = found.positions(names)
        for layer in found.layers:
            shown = found.flat(layer)[rows[used]]
            units = np.flatnonzero(np.ptp(shown, axis=0) > 0)
            if len(units) < 2:
                raise InputError(
                    f"Layer {layer!r} of {title} responds alike to all the images. Check --images "
                    "and the column 'stim_file'."
                )
            units = np.sort(np.random.default_rng(options.seed).permutation(units)[:MOST_UNITS])
            values = found.flat(layer)[:, units][rows]
            layers[title, layer] = Patterns.at(Columns(units), np.arange(len(units)), values)
    return layers


def add_models(
    findings: Findings, brain: Subject, group: Group, layers: Layers, options: PartsOptions
) -> None:
    """The tables `outcomes` and `models`, and each layer's match as a statistic for `group`."""
    target = _outcome(brain)
    label = {"group": findings.group} if findings.group else {}
    outcomes = [target.assign(source=findings.regions, kind="region", **label)]
    mismatch = {}
    for (model, layer), subject in _subjects(brain, group, layers):
        outcome, source = _outcome(subject), f"{model} {layer}"
        if subject.layout.complete and (rules := fixed_rules(subject, options)):
            measure, predicted = decode_wholes(subject, rules)
            outcome = outcome.assign(
                **{f"accuracy_{name}": measure.accuracy(p) for name, p in predicted.items()}
            )
        outcomes.append(outcome.assign(source=source, kind="model", **label))
        shared = [name for name in MATCHED if name in outcome]
        squares = (target[shared] - outcome[shared].iloc[0]) ** 2
        mismatch[model, layer] = np.sqrt(squares.mean(axis=1).to_numpy(dtype=float))
        findings.effect(
            f"mismatch_{model}_{layer}", f"mismatch of {source}", mismatch[model, layer]
        )

    table = pd.concat(outcomes).set_index(["source", "kind", *label]).reset_index()
    findings.pieces.setdefault("outcomes", []).append(table)
    distances, names = np.column_stack(list(mismatch.values())), np.array(list(mismatch))
    for rank, chosen in enumerate(np.argsort(distances, axis=1).T, 1):
        found = distances[np.arange(len(chosen)), chosen]
        columns = {"rank": rank, "model": names[chosen, 0], "layer": names[chosen, 1]}
        findings.rows("models", columns | {"mismatch": found}, np.isfinite(found))


def _subjects(
    brain: Subject, group: Group, layers: Layers
) -> Iterator[tuple[tuple[str, str], Subject]]:
    for name, layer in layers.items():
        values, where = group.cells(layer.values), everything(layer)
        yield name, replace(brain, values=values, neighbourhoods=where, noiseless=True)


def _outcome(subject: Subject) -> pd.DataFrame:
    """A row for each region, with what the design gives."""
    columns: dict[str, np.ndarray] = {}
    if subject.layout.complete:
        c_max, c_min, _ = subject.weights.T
        columns |= {"c_max": c_max, "c_min": c_min, "tradeoff": trade_off(subject)[0]}
    if len(subject.comparing.cells):
        columns |= judge(subject)
    return pd.DataFrame(columns)
