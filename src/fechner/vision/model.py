"""What every model of vision offers, and finding one by its name."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from importlib import import_module
from typing import Any

import numpy as np

from fechner.errors import InputError, alternatives
from fechner.io.images import Images
from fechner.vision.pixels import fit_square

MODELS = {
    "gabor": "gabor.GaborPyramid",
    "gabor-scales": "gabor.GaborScales",
    "gaborjet": "gabor.GaborJet",
    "hmax1999": "hmax.Hmax1999",
    "hmax2007": "hmax.Hmax2007",
    "hmax2007-learned": "hmax.ImprintedHmax",
    "learned": "learned.TopographicICA",
}
"""The models that need no download, and their classes in this package."""


class Model(ABC):
    """A function from images to the activations of its layers.

    Attributes
    ----------
    name : str
    description : str
        A phrase for the methods section of a report.
    layers : tuple of str
        From shallow to deep.
    size : int
        The side of the square input, in pixels.
    grid : int
        The side to which larger maps are averaged by default.
    batch : int
        How many images to give ``respond`` at once.
    """

    name: str
    description: str
    layers: tuple[str, ...]
    size: int
    grid: int = 8
    batch: int = 16

    @property
    def key(self) -> str:
        """Text that differs whenever the activations would. It names them in the cache."""
        return f"{type(self).__module__}.{type(self).__qualname__}/{self.name}/{self.size}"

    def fit(self, images: Images, *, seed: int = 0) -> "Model":
        """The model once it has learned from the images, if it learns. It sees no responses."""
        return self

    def prepare(self, image: np.ndarray) -> np.ndarray:
        """An RGB image of any size as the model sees it: (size, size, 3), from 0 to 1."""
        return fit_square(image, self.size)

    @abstractmethod
    def respond(self, batch: np.ndarray, layers: Sequence[str]) -> dict[str, np.ndarray]:
        """The activations of at least the given layers to prepared images.

        Each has shape (images, maps, height, width) or (images, units).
        """

    def extent(self, layer: str) -> tuple[float, float]:
        """Where a layer's maps begin and end, as fractions of the side of a square image."""
        return 0.0, 1.0

    def choose(self, layers: Sequence[str]) -> tuple[str, ...]:
        """The named layers from shallow to deep, or all if none is named."""
        return choose_layers(layers, self.layers, self.name)


def choose_layers(asked: Sequence[str], known: Sequence[str], owner: str) -> tuple[str, ...]:
    """The layers asked for in their known order, or all, or an error that names a wrong one."""
    for layer in asked:
        if layer not in known:
            raise InputError(f"{owner} has no layer {layer!r}. {alternatives(layer, known)}")
    return tuple(layer for layer in known if layer in asked or not asked)


def find_model(model: Any) -> Model:
    """A model from its name, the name of a timm network, a torch module, or itself."""
    if isinstance(model, Model):
        return model
    if isinstance(model, str) and model.lower() in MODELS:
        module, name = MODELS[model.lower()].split(".")
        return getattr(import_module(f"fechner.vision.{module}"), name)()
    return import_module("fechner.vision.networks").find_network(model)
