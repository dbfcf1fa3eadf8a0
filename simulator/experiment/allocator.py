"""Tunes Python's and the C library's memory management for the length of a run."""

import ctypes
import gc
import platform
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # from malloc.h
_MEBIBYTE = 2**20
_NEW_OBJECTS_BEFORE_COLLECTING = 200_000


@contextmanager
def reusing_memory() -> Iterator[None]:
    """A round frees all its tokens at once, and the next allocates as many again.

    By default Python searches them for cycles, and glibc returns their pages to the system and
    faults them back in. Each takes a fifth of a run or more.
    """
    with ExitStack() as afterwards:
        afterwards.callback(gc.set_threshold, *gc.get_threshold())
        gc.set_threshold(_NEW_OBJECTS_BEFORE_COLLECTING)
        if platform.libc_ver()[0] == "glibc":
            libc = ctypes.CDLL(None)
            libc.mallopt(_MMAP_THRESHOLD, 32 * _MEBIBYTE)
            libc.mallopt(_TRIM_THRESHOLD, 2047 * _MEBIBYTE)
            afterwards.callback(libc.malloc_trim, 0)
            # Where glibc's own tuning ends up.
            afterwards.callback(libc.mallopt, _TRIM_THRESHOLD, 64 * _MEBIBYTE)
        yield
