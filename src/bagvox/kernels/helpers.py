"""Decorators for the functions that kernels call. They only list them for `compiling`, so they need no numba."""

from collections.abc import Callable
from typing import Any, NamedTuple


class Helper(NamedTuple):
    """A function that kernels may call, and whether it is compiled into its callers."""

    function: Callable[..., Any]
    is_inline: bool


HELPERS: set[Helper] = set()


def helper[Function: Callable[..., Any]](function: Function) -> Function:
    """Let kernels call this function."""
    HELPERS.add(Helper(function, is_inline=False))
    return function


def inline[Function: Callable[..., Any]](function: Function) -> Function:
    """Let kernels call this function, and have it compiled into each of its callers."""
    HELPERS.add(Helper(function, is_inline=True))
    return function
