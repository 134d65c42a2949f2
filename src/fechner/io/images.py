"""Stimulus images, from folders, zip archives, lists of files or arrays, read one at a time."""

import hashlib
import threading
import zipfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from io import BytesIO
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from fechner.data.columns import natural
from fechner.errors import InputError
from fechner.io.files import ends_with, expand, is_path, reading
from fechner.io.samples import match_files

ENDINGS = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".gif", ".webp", ".pgm", ".ppm")
MOST_PIXELS = 80_000_000
MOST_BYTES = 500_000_000
BACKGROUND = 0.5
"""The grey that shows through transparent pixels and surrounds images that are not square."""

_FORMATS = ("PNG", "JPEG", "BMP", "TIFF", "GIF", "WEBP", "PPM")
_Content = Callable[[], bytes] | np.ndarray


@dataclass(frozen=True, eq=False)
class Images:
    """Named images. Files are decoded only when they are asked for.

    ``images[i]`` is float32 of shape (height, width, 3), from 0 to 1, whatever the file holds.

    Attributes
    ----------
    names : tuple of str
        Paths within the folder or archive. The images of an array are named ``1``, ``2``, ...
    """

    names: tuple[str, ...]
    contents: tuple[_Content, ...]

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, position: int) -> np.ndarray:
        name, content = self.names[position], self.contents[position]
        return _as_rgb(_decode(content(), name) if callable(content) else content, name)

    def positions(self, names: Iterable[object], title: str = "The sample table") -> np.ndarray:
        """The position of each named image. A unique file name also matches inside subfolders."""
        return match_names(names, self.names, title)

    def take(self, positions: Iterable[int]) -> "Images":
        """The images at these positions, in this order."""
        kept = list(positions)
        return Images(tuple(self.names[i] for i in kept), tuple(self.contents[i] for i in kept))

    @cached_property
    def digest(self) -> str:
        """A hash of the images' contents and order. Names do not count."""
        whole = hashlib.sha256()
        for content in self.contents:
            if callable(content):
                whole.update(hashlib.sha256(content()).digest())
            else:
                whole.update(f"{content.shape}{content.dtype}".encode())
                whole.update(content.tobytes())
        return whole.hexdigest()


def match_names(names: Iterable[object], known: Sequence[str], title: str) -> np.ndarray:
    """The position among ``known`` of each name, or an error that names the missing image."""
    exact = {name: position for position, name in enumerate(known)}
    asked = [str(name) for name in names]
    others = [name for name in dict.fromkeys(asked) if name not in exact]
    try:
        found = match_files(others, [Path(name) for name in known], title)
    except InputError as error:
        raise InputError(f"{error} Add the image, or correct its name or subfolder.") from None
    exact |= dict(zip(others, found, strict=True))
    return np.array([exact[name] for name in asked], dtype=int)


def read_images(source: Any) -> Images:
    """Find the images in a source, without decoding them.

    Parameters
    ----------
    source
        A folder or zip archive (with subfolders), image files or a pattern, a mapping from names to
        arrays, or an array or ``.npy`` file of shape (images, height, width[, 3 or 4]). Unsigned
        integers span their type's range, and other numbers 0 to 1.
    """
    if isinstance(source, Images):
        return source
    if isinstance(source, Mapping):
        found: list[tuple[str, _Content]] = [(str(k), np.asarray(v)) for k, v in source.items()]
    else:
        found = []
        for item in expand(source):
            if is_path(item):
                found += _in_path(item)
                continue
            array = np.asarray(item)
            alone = isinstance(source, list | tuple) or array.ndim < 3
            for image in [array] if alone else array:
                found.append((str(len(found) + 1), image))
    if not found:
        where = source if is_path(source) else "The input"
        raise InputError(f"{where} holds no images. Give files that end in {', '.join(ENDINGS)}.")
    names, contents = zip(*found, strict=True)
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise InputError(f"Two images are named {twice!r}. Give the folder that holds them both.")
    return Images(names, contents)


def _in_path(source: Path) -> list[tuple[str, _Content]]:
    with reading(source) as path:
        if path.is_dir():
            inside = (file.relative_to(path).as_posix() for file in path.rglob("*"))
            return [(name, _file(path / name)) for name in _pictures(inside)]
        if ends_with(path, ".npy"):
            stack = read_images(np.lib.format.open_memmap(path, mode="r"))
            return list(zip(stack.names, stack.contents, strict=True))
        if not ends_with(path, ".zip"):
            return [(path.as_posix(), _file(path))]
        archive = _Archive(path)
        return [(name, partial(archive.read, name)) for name in _pictures(archive.names)]


def _pictures(names: Iterable[str]) -> list[str]:
    """The names of image files in natural order, without the hidden ones that systems add."""

    def wanted(name: str) -> bool:
        hidden = any(part.startswith((".", "__MACOSX")) for part in PurePosixPath(name).parts)
        return name.lower().endswith(ENDINGS) and not hidden

    return sorted(filter(wanted, names), key=natural)


def _file(path: Path) -> _Content:
    def read() -> bytes:
        with reading(path):
            _check_bytes(path.stat().st_size, path)
            return path.read_bytes()

    return read


class _Archive:
    """A zip archive that stays open, so that its index is read once."""

    def __init__(self, path: Path) -> None:
        self.path, self.lock, self.zip = path, threading.Lock(), zipfile.ZipFile(path)
        self.names = self.zip.namelist()

    def read(self, name: str) -> bytes:
        _check_bytes(self.zip.getinfo(name).file_size, name)
        with self.lock, reading(self.path):
            try:
                return self.zip.read(name)
            except (RuntimeError, NotImplementedError) as error:
                raise InputError(
                    f"{name} cannot be read from {self.path} ({error}). Unpack the archive, and "
                    "give the folder."
                ) from error


def _check_bytes(size: int, name: object) -> None:
    if size > MOST_BYTES:
        raise InputError(f"{name} has {size:,} bytes, and the limit is {MOST_BYTES:,}. Shrink it.")


def _decode(content: bytes, name: str) -> np.ndarray:
    try:
        image = Image.open(BytesIO(content), formats=_FORMATS)
        if image.width * image.height > MOST_PIXELS:
            raise Image.DecompressionBombError
        upright = ImageOps.exif_transpose(image)
        if upright.mode.startswith("I"):
            return np.asarray(upright).astype(np.uint16)
        if upright.mode == "F":
            return np.asarray(upright)
        return np.asarray(upright.convert("RGBA" if upright.has_transparency_data else "RGB"))
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise InputError(f"{name} has more than {MOST_PIXELS:,} pixels. Shrink it.") from None
    except (OSError, ValueError, SyntaxError, EOFError) as error:
        raise InputError(
            f"The image {name} cannot be read: it is truncated, damaged or in another format. "
            "Export it again as PNG or JPEG, or remove it."
        ) from error


def _as_rgb(pixels: np.ndarray, name: str) -> np.ndarray:
    shape, kind = pixels.shape, pixels.dtype.kind
    if pixels.ndim == 2:
        pixels = pixels[..., None]
    if pixels.ndim != 3 or pixels.shape[2] > 4 or not pixels.size or kind not in "buif":
        raise InputError(
            f"Image {name} has shape {shape} and type {pixels.dtype}. Give numbers of shape "
            "(height, width), or (height, width, 3 or 4) with the colours last."
        )
    top = np.iinfo(pixels.dtype).max if kind == "u" and pixels.itemsize <= 2 else 1
    values = pixels.astype(np.float32) / np.float32(top)
    if top == 1 and not (values.min() >= -1e-6 and values.max() <= 1 + 1e-6):
        raise InputError(
            f"Image {name} has values from {values.min():g} to {values.max():g}. Scale them to lie "
            "from 0 to 1, or give 0 to 255 as uint8."
        )
    if values.shape[2] in (2, 4):
        values = BACKGROUND + (values[..., :-1] - BACKGROUND) * values[..., -1:]
    return values if values.shape[2] == 3 else np.repeat(values, 3, axis=2)
