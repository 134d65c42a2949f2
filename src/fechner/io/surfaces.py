"""GIFTI data, and meshes from GIFTI or FreeSurfer."""

import math
import re
from typing import Any
from xml.parsers.expat import ExpatError

import nibabel as nib
import numpy as np

from fechner.data.patterns import Patterns
from fechner.data.surface import Surface
from fechner.errors import InputError
from fechner.io.files import check_size, ends_with, is_path, reading, stem

_HEMISPHERES = {
    "CortexLeft": r"(^|[._-])(lh|left|hemi-l|l)([._-]|$)",
    "CortexRight": r"(^|[._-])(rh|right|hemi-r|r)([._-]|$)",
}


def is_gifti(source: Any) -> bool:
    """Whether the source is a GIFTI image or file."""
    return isinstance(source, nib.GiftiImage) or ends_with(source, ".gii")


def load_gifti(source: Any) -> nib.GiftiImage:
    """A GIFTI image from memory or a file."""
    if not is_path(source):
        return source
    with reading(source) as path:
        tags = re.findall(rb"<DataArray [^>]*", path.read_bytes())
        shapes = [re.findall(rb'Dim\d="(\d+)"', tag) for tag in tags]
        check_size(sum(math.prod(map(int, shape)) for shape in shapes), path)
        try:
            return nib.GiftiImage.from_filename(path)
        except (ExpatError, LookupError) as error:
            raise ValueError(error) from error


def read_gifti(source: Any) -> Patterns:
    """Patterns from a GIFTI file of one array per sample, or of one vertices × samples array."""
    image = load_gifti(source)
    arrays = [array.data.reshape(len(array.data), -1).T for array in image.darrays]
    if image.get_arrays_from_intent("triangle") or len({array.shape[1] for array in arrays}) != 1:
        raise InputError(
            f"{source if is_path(source) else 'The image'} does not hold values for each vertex. "
            "If it is a mesh, give it as --surface."
        )
    values = np.concatenate(arrays)
    points = np.full((values.shape[1], 3), np.nan, dtype=np.float32)
    space = Surface(points, np.empty((0, 3), dtype=np.int32), np.array(_structure(image, source)))
    return Patterns.at(space, np.arange(space.size), values)


def read_mesh(source: Any) -> Surface:
    """A mesh from GIFTI, FreeSurfer, nilearn, or a pair of points and faces."""
    image = None
    if is_gifti(source):
        image = load_gifti(source)
        points, faces = image.agg_data(("pointset", "triangle"))
    elif is_path(source):
        with reading(source) as path:
            points, faces = nib.freesurfer.read_geometry(path)
    else:
        points, faces = (source.coordinates, source.faces) if hasattr(source, "faces") else source
    points, faces = np.asarray(points, dtype=np.float32), np.asarray(faces, dtype=np.int32)
    if points.shape[1:] != (3,) or faces.shape[1:] != (3,) or faces.max() >= len(points):
        raise InputError(
            f"{source if is_path(source) else 'The surface'} is no mesh of points and triangles. "
            "Give a file such as the midthickness .surf.gii."
        )
    return Surface(points, faces, np.array(_structure(image, source)))


def _structure(image: nib.GiftiImage | None, source: Any) -> str:
    """The hemisphere that the metadata or else the file name give, or nothing."""
    for holder in [image, *image.darrays[:1]] if image is not None else []:
        if (name := holder.meta.get("AnatomicalStructurePrimary", "")) not in ("", "Invalid"):
            return name
    name = stem(source).lower() if is_path(source) else ""
    return next((side for side, marks in _HEMISPHERES.items() if re.search(marks, name)), "")
