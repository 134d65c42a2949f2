"""Zip archives, whose members are read in memory and only if their sizes are credible."""

import threading
import zipfile
import zlib
from collections.abc import Iterable
from pathlib import Path

from fechner.errors import InputError
from fechner.io.files import reading

_ALWAYS_UNPACKED = 2_000_000_000
_MOST_EXPANSION = 100
_BOUNDED_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
"""With other methods, zipfile unpacks all that a member holds, whatever size it declares."""


class Archive:
    """An archive that stays open, so that its index is read once. Threads may share it."""

    def __init__(self, path: Path) -> None:
        self.path, self._lock, self._zip = path, threading.Lock(), zipfile.ZipFile(path)
        self.names = self._zip.namelist()

    def check(self, names: Iterable[str], most_bytes: int) -> None:
        """Refuse members that cannot be read, or that claim too many bytes, from the index."""
        members = [self._zip.getinfo(name) for name in names]
        for member in members:
            title = f"{member.filename} in {self.path}"
            if member.file_size > most_bytes:
                raise InputError(
                    f"{title} claims {member.file_size:,} bytes, over {most_bytes:,}. Shrink it, "
                    "or check that the archive is intact."
                )
            if member.flag_bits & 1 or member.compress_type not in _BOUNDED_METHODS:
                raise InputError(
                    f"{title} is encrypted, or compressed by another method than deflate. "
                    "Unpack the archive, and give its contents."
                )
        total, packed = sum(member.file_size for member in members), self.path.stat().st_size
        if total > max(_ALWAYS_UNPACKED, _MOST_EXPANSION * packed):
            raise InputError(
                f"{self.path} has {packed:,} bytes and claims to hold {total:,}. If you trust it, "
                "unpack it and give its contents."
            )

    def read(self, name: str) -> bytes:
        """A member's bytes: no more than it declares."""
        member = self._zip.getinfo(name)
        with self._lock, reading(self.path):
            try:
                with self._zip.open(member) as file:
                    return file.read(member.file_size)
            except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
                raise InputError(
                    f"{name} in {self.path} is damaged ({error}). Copy or pack the archive again."
                ) from error
