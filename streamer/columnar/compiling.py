"""How Numba compiles this package's loops. They allocate nothing: callers bring the arrays."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import numba
from numba.extending import register_jitable
from xxhash import xxh3_64_hexdigest

# Without Numba's runtime, passing an array to a helper costs no reference count.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_SOURCES = xxh3_64_hexdigest(
    b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
)


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """A loop that Python calls. It is compiled on first use, and kept on disk if that can be."""
    # Numba's cache watches only the function's own file, and not the helpers that it uses.
    function.__qualname__ += f"_{_SOURCES}"
    try:
        return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # neither the package's folder nor the user's cache is writable
        return cast(Function, numba.njit(**_OPTIONS)(function))


def helper[Function: Callable[..., Any]](function: Function) -> Function:
    """A plain function that kernels may call too."""
    return register_jitable(**_OPTIONS)(function)
