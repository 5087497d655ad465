"""How Numba compiles this package's loops. They allocate nothing: callers bring the arrays."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable
from xxhash import xxh3_64_hexdigest

Function = TypeVar("Function", bound=Callable[..., Any])

# Without Numba's runtime, passing an array to a helper costs no reference count.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_SOURCES = xxh3_64_hexdigest(
    b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
)


def kernel(function: Function) -> Function:
    """A loop that Python calls. It is compiled on first use, and kept on disk if that can be."""
    # Numba's cache watches only the function's own file, and not the helpers that it uses.
    function.__qualname__ += f"_{_SOURCES}"
    try:
        return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # neither the package's folder nor the user's cache is writable
        return cast(Function, numba.njit(**_OPTIONS)(function))


def helper(function: Function) -> Function:
    """A plain function that kernels may call too."""
    return cast(Function, register_jitable(**_OPTIONS)(function))
