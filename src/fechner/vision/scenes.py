"""Synthetic scenes with some statistics of photographs: a creature or an artefact on clutter."""

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw

from fechner.vision.stimuli import Stimuli, check_request

CATEGORIES = ("animate", "inanimate")

_OVERSAMPLING = 2
_CIRCLE = np.exp(2j * np.pi * np.arange(24) / 24)
_SQUARE = np.array([-1 - 1j, 1 - 1j, 1 + 1j, -1 + 1j])
_Polygons = list[tuple[np.ndarray, np.ndarray]]
"""Corners as complex numbers (right + 1j × down), each with an RGB colour, from back to front."""


def scenes(count: int, *, size: int = 128, seed: int = 0) -> Stimuli:
    """Draw colour scenes, animate and inanimate in turn.

    The background is a dead-leaves pattern, whose power falls with frequency much as that of
    photographs does. On it stands a creature (rounded, with legs, eyes and spots) or an artefact
    (straight-edged, with panels). Place, size, tilt and colours are drawn alike for both.

    The table has the columns ``stim_file``, ``category``, and the object's ``x``, ``y`` and
    ``size`` as shares of the image's side, from the top left.
    """
    check_request(count, size)
    pixels, rows = [], []
    for number, random in enumerate(np.random.default_rng(seed).spawn(count)):
        x, y = random.uniform(0.3, 0.7, 2)
        reach, tilt = random.uniform(0.2, 0.36), np.exp(1j * random.normal(0, 0.25))
        coat = random.uniform(0.1, 0.9) + random.normal(0, 0.15, 3)
        figure = (_artefact if number % 2 else _creature)(random, coat)
        facing = random.choice([-1, 1])
        placed = [
            (complex(x, y) + reach * tilt * (facing * corners.real + 1j * corners.imag), colour)
            for corners, colour in figure
        ]
        pixels.append(_paint(_leaves(random) + placed, size))
        rows.append((f"scene{number + 1:04}.png", CATEGORIES[number % 2], x, y, 2 * reach))
    table = pd.DataFrame(rows, columns=["stim_file", "category", "x", "y", "size"])
    return Stimuli(np.stack(pixels), table)


def _paint(polygons: _Polygons, size: int) -> np.ndarray:
    side = size * _OVERSAMPLING
    canvas = Image.new("RGB", (side, side), (128, 128, 128))
    pen = ImageDraw.Draw(canvas)
    colours = (255 * np.array([colour for _, colour in polygons]).clip(0, 1)).astype(int).tolist()
    for (corners, _), colour in zip(polygons, colours, strict=True):
        pen.polygon((corners * side).view(float).tolist(), fill=tuple(colour))
    return np.asarray(canvas.reduce(_OVERSAMPLING))


def _leaves(random: np.random.Generator, count: int = 120) -> _Polygons:
    """Ellipses and slabs of all sizes. Their contrast, grain and slant vary over the scene."""
    radii = np.sort(random.uniform(0.015, 0.04) * random.uniform(0.003, 1, count) ** -0.5)[::-1]
    centres = random.uniform(0, 1, (count, 2)) @ [1, 1j]
    busy = random.uniform(0, 1, (3, 2)) @ [1, 1j]
    nearest = np.abs(centres[:, None] - busy).argmin(axis=1)
    slants = random.uniform(0, np.pi, 3)[nearest] + random.normal(0, 0.4, count)
    contrasts = random.uniform(0.03, 0.25, 3)[nearest, None]
    shades = random.normal(0, 1, (count, 1)) + random.normal(0, 0.3, (count, 3))
    colours = random.normal(0.5, 0.06, 3) + contrasts * shades
    lengths, round_ones = random.uniform(1, 2.5, count), random.random(count) < 0.5
    turns = radii * np.exp(1j * slants)
    return [
        (centres[i] + turns[i] * _stretch(_CIRCLE if is_round else _SQUARE, lengths[i], 0.7), shade)
        for i, (is_round, shade) in enumerate(zip(round_ones, colours, strict=True))
    ]


def _creature(random: np.random.Generator, coat: np.ndarray) -> _Polygons:
    length, girth = random.uniform(0.55, 0.8), random.uniform(0.3, 0.5)
    head = complex(length, -random.uniform(0.3, 0.65))
    limbs = [(complex(x * length, girth), random.normal(0, 0.3)) for x in (-0.7, -0.4, 0.4, 0.7)]
    limbs += [(complex(-length, -0.25), random.normal(-0.7, 0.3)), ((head + 0.4) / 2, 0.6)]
    polygons = [
        (at + np.exp(1j * swing) * _stretch(_CIRCLE, 0.09, 0.45), coat - 0.1) for at, swing in limbs
    ]
    polygons.append((_stretch(_CIRCLE, length, girth), coat))
    spots = _stretch(random.uniform(-0.6, 0.6, (14, 2)) @ [1, 1j], length, girth)
    polygons += [(spot + 0.06 * _CIRCLE, _marking(coat)) for spot in spots]
    for side in (-1, 1):
        polygons.append((head + complex(0.2 * side, -0.3) + 0.11 * _CIRCLE, coat - 0.1))
    polygons.append((head + 0.32 * _CIRCLE, coat))
    for eye in (head - 0.13, head + 0.13):
        polygons += [(eye + 0.1 * _CIRCLE, np.ones(3)), (eye + 0.055 * _CIRCLE, np.zeros(3))]
    return polygons


def _artefact(random: np.random.Generator, coat: np.ndarray) -> _Polygons:
    width, height = random.uniform(0.5, 0.85), random.uniform(0.35, 0.65)
    ridge = random.uniform(0, 0.8) * width
    roof = np.array([-width, -ridge - 0.35j, ridge - 0.35j, width]) - 1j * height
    polygons = [(roof, coat - 0.1), (_stretch(_SQUARE, width, height), coat)]
    across, down = random.integers(2, 5), random.integers(1, 4)
    panel = _stretch(_SQUARE, 0.55 * width / across, 0.55 * height / down)
    for column in (2 * np.arange(across) + 1) / across - 1:
        for row in (2 * np.arange(down) + 1) / down - 1:
            polygons.append((complex(column * width, row * height) + panel, _marking(coat)))
    return polygons


def _marking(coat: np.ndarray) -> np.ndarray:
    return coat - 0.35 * np.sign(coat.mean() - 0.5)


def _stretch(corners: np.ndarray, width: float, height: float) -> np.ndarray:
    return corners.real * width + 1j * corners.imag * height
