"""A brain-shaped mask in MNI-like coordinates, and noise like that of fMRI."""

from dataclasses import dataclass
from typing import Self

import nibabel as nib
import numpy as np
from scipy.ndimage import gaussian_filter

from fechner.data.volume import Volume

_BOX = np.array([[-72, -106, -50], [72, 72, 78]])
_LOBES = [  # Each is an ellipsoid, as centre and half-axes in mm, mirrored left to right.
    ((26, 20, 20), (30, 46, 42)),
    ((30, -38, 28), (34, 54, 44)),
    ((20, -72, 8), (28, 30, 28)),
    ((44, -22, -12), (22, 46, 24)),
    ((18, -62, -30), (30, 24, 17)),
    ((0, -22, -6), (24, 28, 30)),
]


@dataclass(frozen=True, eq=False)
class Brain:
    """The voxels of a schematic brain."""

    space: Volume
    locations: np.ndarray

    @classmethod
    def of(cls, voxel_size: float = 4.0) -> Self:
        """A brain in voxels of this many mm."""
        affine = nib.affines.from_matvec(voxel_size * np.eye(3), _BOX[0])
        space = Volume((np.diff(_BOX, axis=0)[0] // voxel_size + 1).astype(int), affine)
        points = space.coordinates(np.arange(space.size))
        points[:, 0] = np.abs(points[:, 0])
        inside = [np.linalg.norm((points - centre) / axes, axis=1) <= 1 for centre, axes in _LOBES]
        return cls(space, np.flatnonzero(np.any(inside, axis=0)))

    def ball(self, centre: tuple[float, float, float], radius: float) -> np.ndarray:
        """Whether each voxel lies within ``radius`` mm of a point."""
        return np.linalg.norm(self.space.coordinates(self.locations) - centre, axis=1) <= radius

    def noise(
        self, generator: np.random.Generator, samples: int, *, smoothness: float = 0.6
    ) -> np.ndarray:
        """(samples, voxels) noise of SD 1, smoothed by a Gaussian whose SD is in voxels."""
        white = generator.standard_normal((samples, *self.space.shape[::-1]), dtype=np.float32)
        smooth = gaussian_filter(white, smoothness, axes=(1, 2, 3), mode="wrap")
        values = smooth.reshape(samples, -1)[:, self.locations]
        return values / values.std()

    def image(self, values: np.ndarray | None = None) -> nib.Nifti1Image:
        """(voxels,) or (samples, voxels) values as an image, 0 outside. By default, the mask."""
        image = self.space.to_map(
            self.locations, np.ones(len(self.locations)) if values is None else values
        )
        np.nan_to_num(np.asarray(image.dataobj), copy=False)
        return image
