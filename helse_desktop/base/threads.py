"""Awaiting blocking work, and what cancelling does to it: wait for its end, ask it to stop, or leave it behind."""

from __future__ import annotations

import asyncio
import concurrent.futures
import contextlib
import contextvars
import functools
import threading
from collections.abc import Awaitable, Callable
from typing import ParamSpec, TypeVar

T = TypeVar("T")
P = ParamSpec("P")

_MOMENT_S = 0.003


class AbandonedError(Exception):
    """Raised by blocking work that saw its cancel flag."""


def abandon_if_set(cancel: threading.Event | None) -> None:
    if cancel and cancel.is_set():
        raise AbandonedError


async def briefly(work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """As `asyncio.to_thread`, for work that every run does and that is usually over at once.

    Being woken by a thread costs the loop more than such work takes, so the loop stands still for a moment first.
    """
    context = contextvars.copy_context()
    outcome = _pool().submit(lambda: context.run(work, *args, **kwargs))
    with contextlib.suppress(TimeoutError):
        outcome.exception(_MOMENT_S)
    return await asyncio.wrap_future(outcome)  # Even if it is done, so that what it has sent the loop comes first.


@functools.cache
def _pool() -> concurrent.futures.ThreadPoolExecutor:
    return concurrent.futures.ThreadPoolExecutor(max_workers=32, thread_name_prefix="briefly")


async def uncancellable(work: Awaitable[T]) -> T:
    """Await `work` to its end even if the caller is cancelled meanwhile; the cancellation is raised afterwards."""
    task = asyncio.ensure_future(work)
    cancellation = None
    while not task.done():
        try:
            await asyncio.wait([task])
        except asyncio.CancelledError as error:
            cancellation = error
    if cancellation is None:
        return task.result()
    if not task.cancelled():
        task.exception()  # The cancellation takes its place, so mark it as seen.
    raise cancellation


async def cancellable(work: Callable[[threading.Event], T]) -> T:
    """Run `work` in a thread. On cancellation, set the flag that it was given and wait until it has returned."""
    cancel = threading.Event()
    task = asyncio.ensure_future(briefly(work, cancel))
    try:
        await asyncio.wait([task])
    except asyncio.CancelledError:
        cancel.set()
        await uncancellable(asyncio.gather(task, return_exceptions=True))
        raise
    return task.result()


def detached(work: Callable[[], T]) -> asyncio.Future[T]:
    """Run `work` in a thread that neither Stop nor the end of the program waits for."""
    outcome: concurrent.futures.Future[T] = concurrent.futures.Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result(work())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return asyncio.wrap_future(outcome)
