"""Keeps a process that lives long from piling up memory that it has freed."""

from __future__ import annotations

import os
import sys

_M_ARENA_MAX = -8


def share_one_heap() -> None:
    """Call it before any thread starts. It holds for the whole process, so only a program's entry point may.

    glibc gives each thread a heap of its own, and each heap stays as large as its largest job. Work moves from one
    pooled thread to another, so memory would creep up for hundreds of runs. Python's threads take turns anyway.
    """
    if sys.platform == "linux" and "MALLOC_ARENA_MAX" not in os.environ:
        import ctypes

        if tune := getattr(ctypes.CDLL(None), "mallopt", None):  # musl has none, and no heap for each thread
            tune(_M_ARENA_MAX, 1)


def hand_back_free_memory() -> None:
    """By itself, glibc shrinks its heap only from the top, so one small object there keeps all that is free below."""
    if sys.platform == "linux":
        import ctypes

        if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
            trim(0)
