"""How Numba compiles this package's loops. They allocate nothing: callers bring the arrays."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from pickle import UnpicklingError
from typing import Any, cast

import numba
from numba.core.caching import FunctionCache
from numba.extending import register_jitable
from xxhash import xxh3_64_hexdigest

# Without Numba's runtime, passing an array to a helper costs no reference count.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_SOURCES = xxh3_64_hexdigest(
    b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
)


class _Cache(FunctionCache):
    """Numba's own fails for ever on a file that a power cut has left unfinished."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)  # type: ignore[no-untyped-call]
        except EOFError, UnpicklingError:
            self.flush()  # type: ignore[no-untyped-call]
            return None


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """A loop that Python calls. It is compiled on first use, and kept on disk if that can be."""
    # Numba's cache watches only the function's own file, and not the helpers that it uses.
    function.__qualname__ += f"_{_SOURCES}"
    compiled: Any = numba.njit(**_OPTIONS)(function)
    with suppress(RuntimeError):  # neither the package's folder nor the user's cache is writable
        compiled._cache = _Cache(function)  # type: ignore[no-untyped-call]
    return cast(Function, compiled)


def helper[Function: Callable[..., Any]](function: Function) -> Function:
    """A plain function that kernels may call too."""
    return register_jitable(**_OPTIONS)(function)
