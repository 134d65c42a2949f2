"""Each unit's receptive field, from where the weights of its layer's model lie."""

import numpy as np

from fechner.analyses.encode.design import Design
from fechner.analyses.encode.findings import Findings
from fechner.engine.workers import run_tasks
from fechner.kernels.fields import fit_fields
from fechner.measures.encoding import fit_samples
from fechner.measures.stimulation import map_shape

_SMALLEST_MAP = 3
_UNITS_AT_ONCE = 512


def add_fields(found: Findings) -> None:
    """The position, size and eccentricity of kept units whose layer has maps."""
    design, scale = found.design, found.options.field_size
    tasks = [
        (name, units)
        for number, (name, layer) in enumerate(design.activations.layers.items())
        if min(map_shape(layer)) >= _SMALLEST_MAP
        and len(units := np.flatnonzero(found.kept & (found.fits.layer == number)))
    ]
    if not tasks:
        return
    samples, count = design.responses.shape
    fitted = run_tasks(
        lambda task: _fields(design, *task),
        tasks,
        found.options.compute,
        title="Receptive fields",
        memory=4 * samples * (6 * samples + 3 * count) + 3e8,
    )
    fields = np.full((count, 4), np.nan)
    for (_, units), values in zip(tasks, list(fitted), strict=True):
        fields[units] = values
    x, y = scale * (fields[:, 1] - 0.5), scale * (0.5 - fields[:, 0])
    found.add_units(
        rf_x=x,
        rf_y=y,
        rf_size=scale * fields[:, 2],
        rf_eccentricity=np.hypot(x, y),
        rf_fit=fields[:, 3],
    )
    found.tell(
        f"The receptive fields of {found.kept_units} are Gaussians fitted to the squared weights "
        "of their layer's model, trained on all samples and summed over feature maps."
    )


def _fields(design: Design, name: str, units: np.ndarray) -> np.ndarray:
    """The whole layer is fitted, since a window would draw the weights to its own centre."""
    layer, stimulation = design.activations.layers[name], design.stimulation
    everything = np.ones(stimulation.samples, dtype=bool)
    bands, weights = stimulation.tiled(layer, 1)
    fit = fit_samples(bands, weights[0], design.responses[:, units], design.folds, everything)[0]
    duals = fit.coefficients.T @ fit.spectrum.vectors.T
    duals /= np.maximum(np.abs(duals).max(axis=1, keepdims=True), np.finfo(duals.dtype).tiny)
    sides = map_shape(layer)
    energy, variance = np.zeros((len(units), *sides)), np.zeros(sides)
    for block in map(stimulation.delayed, stimulation.blocks(layer)):
        variance += np.einsum("smhw,smhw->hw", block, block)
        for start in range(0, len(units), _UNITS_AT_ONCE):
            part = slice(start, start + _UNITS_AT_ONCE)
            w = (duals[part] @ block.reshape(len(block), -1)).reshape(-1, *block.shape[1:])
            energy[part] += np.einsum("umhw,umhw->uhw", w, w)
    return fit_fields(energy, variance, *design.activations.centres(name))
