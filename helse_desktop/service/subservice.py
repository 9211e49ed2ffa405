"""What the service of each subject is made from."""

from __future__ import annotations

import asyncio
import functools
from collections.abc import Callable, Coroutine
from typing import Any, ParamSpec, TypeVar

from helse_desktop.runs.parts import Parts

P = ParamSpec("P")
T = TypeVar("T")


class SubService:
    def __init__(self, parts: Parts) -> None:
        self._parts = parts


def in_thread(blocking: Callable[P, T]) -> Callable[P, Coroutine[Any, Any, T]]:
    """Make a blocking method one to await, so that the loop which paints the window stays free."""

    @functools.wraps(blocking)
    async def awaited(*args: P.args, **kwargs: P.kwargs) -> T:
        return await asyncio.to_thread(blocking, *args, **kwargs)

    return awaited
