"""Images × model → the activations of each layer, streamed through the cache."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fechner.engine.workers import Compute, run_tasks
from fechner.errors import InputError
from fechner.io.images import match_names, read_images
from fechner.vision.cache import Cache
from fechner.vision.model import Model, find_model
from fechner.vision.pixels import pool_maps

_BATCH_MEMORY = 400e6


@dataclass(frozen=True, eq=False)
class Activations:
    """A model's responses to named images.

    Attributes
    ----------
    names : tuple of str
        The images, in the order of each array's first axis.
    layers : mapping of str to array
        From shallow to deep, of shape (images, maps, height, width) or (images, units). They may
        be memory-mapped and read-only: slice them, and don't copy them whole.
    model : Model or None
        The model, having learned if it learns. None for precomputed arrays.
    extents : mapping of str to (float, float)
        Where each layer's maps begin and end, as fractions of the image's side.
    """

    names: tuple[str, ...]
    layers: Mapping[str, np.ndarray]
    model: Model | None = None
    extents: Mapping[str, tuple[float, float]] = field(default_factory=dict)

    def positions(self, names: Iterable[object], title: str = "The sample table") -> np.ndarray:
        """The row of each named image. A unique file name also matches inside subfolders."""
        return match_names(names, self.names, title)

    def flat(self, layer: str) -> np.ndarray:
        """A layer as a view of shape (images, units)."""
        return self.layers[layer].reshape(len(self.names), -1)

    def centres(self, layer: str) -> tuple[np.ndarray, np.ndarray]:
        """Where the rows and the columns of a layer's maps lie, from 0 (top, left) to 1."""
        start, stop = self.extents.get(layer, (0.0, 1.0))
        rows, columns = (
            start + (stop - start) * (np.arange(side) + 0.5) / side
            for side in self.layers[layer].shape[2:]
        )
        return rows, columns


def extract(
    images: Any,
    model: Any = "gabor",
    *,
    layers: Sequence[str] = (),
    pool: int | None = None,
    cache: str | os.PathLike[str] | None = None,
    seed: int = 0,
    compute: Compute | None = None,
) -> Activations:
    """Run images through a model, or find the activations in the cache.

    Parameters
    ----------
    images
        Whatever ``read_images`` takes.
    model
        Whatever ``find_model`` takes.
    layers
        The layers to keep. By default, all.
    pool
        Average larger maps down to pool × pool. 0 keeps them whole, and None takes ``model.grid``.
    cache
        The cache's folder. By default ``FECHNER_CACHE``, or the user's cache directory.
    seed
        For models that learn from the images.
    """
    stimuli, store, found = read_images(images), Cache(cache), find_model(model)
    chosen = found.choose(layers)
    fitted = found.fit(stimuli, seed=seed)
    grid = fitted.grid if pool is None else pool
    causes = fitted.key, stimuli.digest, grid
    paths = {layer: store.path(*causes, layer) for layer in chosen}
    arrays = {layer: a for layer, path in paths.items() if (a := store.read(path)) is not None}
    missing = {layer: path for layer, path in paths.items() if layer not in arrays}

    def respond(rows: range) -> dict[str, np.ndarray]:
        batch = np.stack([fitted.prepare(stimuli[row]) for row in rows])
        responses = fitted.respond(batch, list(missing))
        pooled = {layer: pool_maps(responses[layer], grid) for layer in missing}
        for layer, values in pooled.items():
            finite = np.isfinite(values).reshape(len(rows), -1).all(axis=1)
            if not finite.all():
                raise InputError(
                    f"Layer {layer!r} of {fitted.name} gives NaN or infinity for the image "
                    f"{stimuli.names[rows[finite.argmin()]]}. Check the model's weights."
                )
        return pooled

    if missing:
        every = range(len(stimuli))
        tasks = [every[start : start + fitted.batch] for start in every[:: fitted.batch]]
        batches = run_tasks(
            respond, tasks, compute or Compute(), title="Images", memory=_BATCH_MEMORY, weight=len
        )
        arrays |= store.write(missing, batches, len(stimuli))
        store.trim(keep=paths.values())
    extents = {layer: fitted.extent(layer) for layer in chosen}
    return Activations(stimuli.names, {layer: arrays[layer] for layer in chosen}, fitted, extents)
