"""The levels that tests run on, and skipping one that this machine lacks."""

import asyncio
import functools
import os
import tempfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from helse_desktop.runs.plan import Request
from helse_desktop.service.core import Service

LOCAL_ISOLATED_LEVELS = ("bwrap", "nsjail", "docker")
LOCAL_LEVELS = ("host", *LOCAL_ISOLATED_LEVELS)
ISOLATED_LEVELS = (*LOCAL_ISOLATED_LEVELS, "e2b")
LEVELS = ("host", *ISOLATED_LEVELS)


def require_level(level):
    if level != "e2b" and (reason := _why_missing(level)):  # The stand-in's fixture requires what it needs.
        pytest.skip(f"{level}: {reason}")
    return level


@functools.cache
def _why_missing(level):
    async def prepare():
        with tempfile.TemporaryDirectory() as home:
            async with Service({**os.environ, "HELSE_HOME": home}) as service:
                return await service.prepare(Request("print(1)", options={"level": level}))

    with ThreadPoolExecutor(1) as thread:  # The caller may be inside a running loop.
        plan = thread.submit(asyncio.run, prepare()).result()
    if not plan.probe.available:
        hint = " The tests use only the engine that DOCKER_HOST names." if level == "docker" else ""
        return plan.probe.summary + hint
    if plan.image and plan.image.action.name != "NONE":
        return "The helse-sandbox image is not built. Run `helse image build`."
    return ""
