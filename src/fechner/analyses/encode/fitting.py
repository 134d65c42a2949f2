"""One model per layer, and each unit's choice among them."""

from dataclasses import dataclass

import numpy as np

from fechner.analyses.encode.design import Design
from fechner.analyses.encode.options import EncodeOptions
from fechner.engine.workers import run_tasks
from fechner.measures.encoding import Selection, held_out_r, offers
from fechner.measures.stimulation import map_shape

DECODED_UNITS = 500
"""The most units that identification and category decoding use."""


@dataclass(frozen=True, eq=False)
class Fits:
    """The cross-validated models.

    Attributes
    ----------
    chosen : list of Selection
        For each fold, every unit's best layer by the training samples.
    layer_r : (layers, units) float
        The mean over folds of the test r.
    layer_error : (layers, units) float
        The mean over folds of the training error.
    """

    chosen: list[Selection]
    layer_r: np.ndarray
    layer_error: np.ndarray

    @property
    def layer(self) -> np.ndarray:
        """Each unit's layer, from 0. No reported r depends on it."""
        return self.layer_error.argmin(axis=0)

    @property
    def agreement(self) -> np.ndarray:
        """The share of the folds that chose that layer."""
        return np.mean([fold.choice == self.layer for fold in self.chosen], axis=0)


def fit_layers(design: Design, options: EncodeOptions) -> Fits:
    """Fit the layers one by one, and keep only each unit's best predictions."""
    responses, folds, stimulation = design.responses, design.folds, design.stimulation
    samples, units = responses.shape

    def fit(layer: np.ndarray) -> list[Selection]:
        best = Selection.for_folds(folds, units, DECODED_UNITS)
        bands, windows = stimulation.tiled(layer, options.windows)
        for fold, window, offer in offers(bands, windows, responses, folds):
            best[fold].consider(offer, window)
        return best

    layers = list(design.activations.layers.values())
    tiles = options.windows**2 if any(map_shape(layer) != (1, 1) for layer in layers) else 1
    side = min(samples, max(stimulation.width([layer]) for layer in layers))
    memory = 4 * samples * ((tiles + 6) * side + 5 * units) + 2e8
    chosen, r, errors = Selection.for_folds(folds, units, DECODED_UNITS), [], []
    for number, best in enumerate(
        run_tasks(fit, layers, options.compute, title="Fitting layers", memory=memory)
    ):
        r.append(held_out_r(best, responses, folds).mean(axis=0))
        errors.append(np.mean([fold.error for fold in best], axis=0))
        for overall, fold in zip(chosen, best, strict=True):
            overall.consider(fold.as_offer(), number)
    return Fits(chosen, np.array(r), np.array(errors))
