"""Generated images with the table that describes them."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from fechner.errors import InputError
from fechner.io.images import Images
from fechner.io.writers import write_table

MOST_PIXELS = 2_000_000_000
"""The most pixels in one generated set."""


@dataclass(frozen=True, eq=False)
class Stimuli:
    """Generated images.

    Attributes
    ----------
    pixels : uint8 array of shape (images, size, size[, 3])
    table : DataFrame
        A row per image, named in the column ``stim_file``.
    """

    pixels: np.ndarray
    table: pd.DataFrame

    @property
    def images(self) -> Images:
        """The images under their names, as models take them."""
        return Images(tuple(self.table["stim_file"]), tuple(self.pixels))

    def save(self, folder: str | os.PathLike[str]) -> Path:
        """Write the images as PNG files, and the table as ``stimuli.tsv``, in a new folder."""
        path = Path(folder).expanduser()
        if path.exists() and (path.is_file() or any(path.iterdir())):
            raise InputError(f"{path} is in use. Choose a new or empty folder for the images.")
        path.mkdir(parents=True, exist_ok=True)
        for name, pixels in zip(self.table["stim_file"], self.pixels, strict=True):
            Image.fromarray(pixels).save(path / name)
        write_table(self.table, path / "stimuli.tsv")
        return path


def check_request(count: int, size: int) -> None:
    """Refuse a set of images that is empty, too coarse to draw, or too large to hold."""
    if count < 1 or not 16 <= size <= 2048 or count * size**2 > MOST_PIXELS:
        raise InputError(
            f"{count:,} images of {size:,} pixels a side cannot be drawn. Ask for at least one, "
            f"of 16 to 2,048 pixels a side, and at most {MOST_PIXELS:,} pixels in all."
        )
