"""The figures of `features`."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from fechner.results.figures.style import PAGE, new_figure, short
from fechner.results.result import Panel, Result

_MOST_PICTURED = 8
_PROPERTIES = {
    "field_size": ("Receptive-field size", "% of the input's width", 100),
    "invariance": ("Invariance to position", "% of the input's width", 100),
    "complexity": ("Complexity", "bits per pixel", 1),
}


def draw(result: Result) -> Iterator[Panel]:
    """The model's input, its layers' properties, and what they prefer."""
    yield _inputs(result.arrays["report:inputs"])
    layers = result.tables["layers"]
    if "report:preferred" in result.arrays:
        if len(layers) > 1:
            yield properties_panel(layers)
        pictures, maps = result.arrays["report:preferred"], result.arrays["report:maps"]
        yield preferred_panel(list(layers["layer"]), pictures, maps)


def properties_panel(layers: pd.DataFrame) -> Panel:
    """Receptive-field size, invariance and complexity, from the table of a `Profile`."""
    figure, row = new_figure(PAGE, 2.4, 1, len(_PROPERTIES))
    places = np.arange(len(layers))
    named = places[:: 1 + len(layers) // 13]
    for axes, (column, (title, unit, scale)) in zip(row, _PROPERTIES.items(), strict=True):
        axes.plot(places, scale * layers[column], "o-", clip_on=False)
        names = [short(name) for name in layers["layer"].iloc[named]]
        axes.set_xticks(named, names, rotation=45, ha="right", rotation_mode="anchor")
        axes.set(title=title, ylabel=unit, ylim=(0, None))
    caption = (
        "The layers from shallow to deep: how much of the image moves a unit's response, how far "
        "its preferred feature can shift before the response halves (full width), and how much "
        "detail the preferred patches hold."
    )
    return Panel("properties", figure, caption)


def preferred_panel(layers: list[str], pictures: np.ndarray, maps: np.ndarray) -> Panel:
    """The pictures and maps of a `Profile`, for up to eight layers."""
    shown = np.unique(np.linspace(0, len(layers) - 1, _MOST_PICTURED).round().astype(int))
    figure, grid = new_figure(PAGE, 1.3 * len(shown), len(shown), maps.shape[1], squeeze=False)
    for row, layer in zip(grid, shown, strict=True):
        for axes, patches, number in zip(row, pictures[layer], maps[layer], strict=True):
            axes.imshow(_mosaic(patches, 2))
            axes.set(xticks=[], yticks=[])
            axes.set_title(f"map {number + 1}", fontsize=7, pad=2)
            axes.spines[:].set_visible(False)
        row[0].set_ylabel(short(layers[layer]))
    caption = (
        "For six maps spread over each layer (counted from 1), the patches of the images that "
        "drive them most. A patch is twice as wide as the layer's receptive fields."
    )
    return Panel("preferred", figure, caption)


def _inputs(images: np.ndarray) -> Panel:
    figure, axes = new_figure(PAGE, 1.0)
    axes.imshow(_mosaic(images, len(images)))
    axes.set_axis_off()
    caption = "Some of the images, resized and cropped as the model receives them."
    return Panel("inputs", figure, caption)


def _mosaic(pictures: np.ndarray, columns: int) -> np.ndarray:
    """Pictures (count, side, side, 3) in rows, with white between them."""
    margins = ((0, -len(pictures) % columns), (1, 1), (1, 1), (0, 0))
    framed = np.pad(pictures, margins, constant_values=255)
    return np.vstack([np.hstack(row) for row in framed.reshape(-1, columns, *framed.shape[1:])])
