"""Keeping freed memory at hand between batches."""

import ctypes
import platform
from functools import cache

_TRIM_THRESHOLD, _TOP_PAD, _MMAP_THRESHOLD = -1, -2, -3


@cache
def keep_freed_memory() -> None:
    """Stop glibc from returning each batch's arrays to the system, for the rest of the process.

    Otherwise every batch faults its pages in anew, which costs a searchlight a third of its time.
    The allocator then holds on to at most a few batches' worth for each thread.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_MMAP_THRESHOLD, 2**25)
        mallopt(_TOP_PAD, 2**26)
        mallopt(_TRIM_THRESHOLD, 2**27)
