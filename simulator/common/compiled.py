"""One way to compile a kernel."""

from collections.abc import Callable
from functools import partial
from typing import ParamSpec, TypeVar, cast

import numba

from simulator.common.fingerprints import KERNELS_DIGEST

_Arguments = ParamSpec("_Arguments")
_Returned = TypeVar("_Returned")

# Enough to vectorise sums. Full fast-math would also assume away NaN, and hide divergence.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz"}


def compiled(function: Callable[_Arguments, _Returned]) -> Callable[_Arguments, _Returned]:
    """Compile with numba on first use, and cache the machine code on disk if that is possible."""
    return _compile(function, _FAST_MATH)


def compiled_as_written(
    function: Callable[_Arguments, _Returned],
) -> Callable[_Arguments, _Returned]:
    """The same, but the compiler may not reorder its arithmetic."""
    return _compile(function, False)


def _compile(
    function: Callable[_Arguments, _Returned], fast_math: set[str] | bool
) -> Callable[_Arguments, _Returned]:
    # numba watches only a kernel's own file, and not those of the kernels that it calls.
    function.__qualname__ += f"_{KERNELS_DIGEST[:12]}"
    jit = partial(
        numba.njit, function, fastmath=fast_math, error_model="numpy", no_cfunc_wrapper=True
    )
    try:
        kernel = jit(cache=True)
    except RuntimeError:  # numba found no folder that it can write to
        kernel = jit(cache=False)
    return cast(Callable[_Arguments, _Returned], kernel)
