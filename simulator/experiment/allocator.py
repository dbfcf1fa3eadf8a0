"""Keeps the C allocator from handing memory back to the system between rounds."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # from malloc.h
_MEBIBYTE = 2**20


@contextmanager
def reusing_memory() -> Iterator[None]:
    """A round frees all its tokens at once, and the next allocates as many again.

    By default glibc returns those pages and faults them back in, which takes a quarter of a run.
    """
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(_MMAP_THRESHOLD, 32 * _MEBIBYTE)
    libc.mallopt(_TRIM_THRESHOLD, 2047 * _MEBIBYTE)
    try:
        yield
    finally:
        libc.mallopt(_TRIM_THRESHOLD, 64 * _MEBIBYTE)  # where glibc's own tuning ends up
        libc.malloc_trim(0)
