"""Models of complex cells: the energy of Gabor wavelets."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from scipy import fft

from fechner.vision.model import Model
from fechner.vision.pixels import grey, stack_maps

ORIENTATIONS = 8
CYCLES = (32, 16, 8, 4, 2, 1)
"""The pyramid's spatial frequencies, in cycles per image."""

_ANGLES = np.arange(ORIENTATIONS) * np.pi / ORIENTATIONS
_ENVELOPE = 0.562
"""The envelope's standard deviation in wavelengths, for a bandwidth of one octave."""


class GaborScales(Model):
    """The Gabor pyramid with one layer per spatial frequency, from fine to coarse."""

    name = "gabor-scales"
    description = "a Gabor pyramid (Kay et al., 2008) with one layer per spatial frequency"
    layers = tuple(f"cycles{cycles}" for cycles in CYCLES)
    size = 128
    grid = 16

    def respond(self, batch: np.ndarray, layers: Sequence[str]) -> dict[str, np.ndarray]:
        images = grey(batch)
        return {name: gabor_energy(images, int(name.removeprefix("cycles"))) for name in layers}


class GaborPyramid(Model):
    """The 10,921 channels of Kay et al. (2008) as one layer of 49 maps on the finest grid.

    Maps run through the orientations of each frequency, from fine to coarse, and the last is the
    mean luminance. A coarse wavelet's value fills all the cells that it covers.
    """

    name = "gabor"
    description = "a Gabor pyramid of 6 frequencies and 8 orientations (Kay et al., 2008)"
    layers = ("pyramid",)
    size = 128
    grid = 16

    def respond(self, batch: np.ndarray, layers: Sequence[str]) -> dict[str, np.ndarray]:
        images = grey(batch)
        scales = [gabor_energy(images, cycles) for cycles in CYCLES]
        scales.append(images.mean(axis=(1, 2)).reshape(-1, 1, 1, 1))
        return {"pyramid": stack_maps(scales)}


def gabor_energy(images: np.ndarray, cycles: int) -> np.ndarray:
    """Contrast energy at one frequency, on a grid of one wavelet per cycle.

    Each wavelet has zero mean and unit norm within the image. A round envelope makes it the
    product of a row and a column, so the whole grid takes two matrix products.

    Parameters
    ----------
    images : (images, size, size)

    Returns
    -------
    (images, orientations, cycles, cycles)
        Orientation 0 prefers vertical stripes, and the others turn clockwise from it.
    """
    count, size, _ = images.shape
    rows, columns, means, norms = _wavelets(size, cycles)
    centred = images - images.mean(axis=(1, 2), keepdims=True)
    flat = columns.reshape(-1, size)
    interleaved = np.ascontiguousarray(flat.T).view(np.float32)
    across = (centred.reshape(-1, size) @ interleaved).view(np.complex64)
    sums = rows @ across.reshape(count, size, -1, cycles).transpose(0, 2, 1, 3)
    return np.abs(sums[:, :-1] - means * sums[:, -1:]) / norms


@cache
def _wavelets(size: int, cycles: int) -> tuple[np.ndarray, ...]:
    """Row and column factors (orientations + 1, cycles, size), the last being the bare envelope;
    and the share of the envelope to subtract, and the norm, (orientations, cycles, cycles)."""
    wavelength = size / cycles
    offsets = (np.arange(size) + 0.5) / wavelength - (np.arange(cycles)[:, None] + 0.5)
    envelope = np.exp(-0.5 * (offsets / _ENVELOPE) ** 2)
    rows, columns = (
        envelope * np.exp(2j * np.pi * np.append(wave(_ANGLES), 0)[:, None, None] * offsets)
        for wave in (np.sin, np.cos)
    )

    def total(weight: np.ndarray | float) -> np.ndarray:
        return (rows * weight).sum(2)[:, :, None] * (columns * weight).sum(2)[:, None, :]

    plain, weighted = total(1.0), total(envelope)
    means, power = plain[:-1] / plain[-1], weighted[-1].real
    norms = np.sqrt(power * (1 + np.abs(means) ** 2) - 2 * (means.conj() * weighted[:-1]).real)
    return *(a.astype(np.complex64) for a in (rows, columns, means)), norms.astype(np.float32)


class GaborJet(Model):
    """Magnitudes of 5 scales × 8 orientations at 10 × 10 places (Lades et al., 1993)."""

    name = "gaborjet"
    description = "the GaborJet model, 5 scales and 8 orientations at 10 × 10 places"
    layers = ("jets",)
    size = 256
    grid = 10
    batch = 8

    def respond(self, batch: np.ndarray, layers: Sequence[str]) -> dict[str, np.ndarray]:
        spectra = fft.fft2(grey(batch))
        filters, waves = _jet_filters(self.size)
        # The inverse transform is needed at only 10 × 10 places, which two thin products give.
        jets = [np.abs(waves @ (spectra * response) @ waves.T) for response in filters]
        return {"jets": np.stack(jets, axis=1)}

    def extent(self, layer: str) -> tuple[float, float]:
        return 29.5 / self.size, 229.5 / self.size


@cache
def _jet_filters(size: int) -> tuple[np.ndarray, np.ndarray]:
    """Frequency responses (40, size, size), and the inverse transform's rows at the places."""
    frequencies = 2 * np.pi * np.fft.fftfreq(size)
    down, across = frequencies[:, None], frequencies[None, :]
    filters = []
    for peak in np.pi / 2 * 2 ** (-np.arange(5) / 2):
        sharpness = (2 * np.pi / peak) ** 2 / 2
        constant = np.exp(-sharpness * (peak**2 + down**2 + across**2))
        for angle in _ANGLES:
            away = (across - peak * np.cos(angle)) ** 2 + (down - peak * np.sin(angle)) ** 2
            filters.append(2 * np.pi * (np.exp(-sharpness * away) - constant))
    responses = np.array(filters)
    responses[np.abs(responses) < 1e-12] = 0  # Subnormal numbers would slow the products.
    waves = np.exp(1j * np.arange(39, 220, 20)[:, None] * frequencies) / size
    return responses.astype(np.float32), waves.astype(np.complex64)
