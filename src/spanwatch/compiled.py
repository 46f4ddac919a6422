"""Numba kernels that are cached, and that say when they are being compiled."""

import logging
from collections.abc import Callable
from typing import Any

import numba
from numba.core import event

_log = logging.getLogger(__name__)
_unannounced: set[Any] = set()

# Sums may be reordered and fused, but NaN and infinity keep their meaning.
_OPTIONS: dict[str, Any] = {"fastmath": {"contract", "reassoc", "nsz"}, "error_model": "numpy", "nogil": True}
# For indices in hot loops: the test for a negative index would stop a loop from being vectorised.
unsigned: Any = numba.uint64


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compiles `function` at its first call.

    Numba caches it beside the source or, where that folder is read-only, in the user's cache folder.
    """
    try:
        compiled = numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # Neither folder can be written.
        compiled = numba.njit(**_OPTIONS)(function)
    _unannounced.add(compiled)
    return compiled


class _Announcer(event.Listener):
    """Numba sends its compile event only when the cache cannot serve."""

    def on_start(self, started: event.Event) -> None:
        dispatcher = started.data["dispatcher"]
        if dispatcher in _unannounced:
            module = dispatcher.py_func.__module__
            _unannounced.difference_update([k for k in _unannounced if k.py_func.__module__ == module])
            _log.warning("Compiling the kernels of %s; later runs load them from a cache.", module)

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _Announcer())
