import contextlib
import os

import pytest

from helse_desktop.access.credentials.definition import Secret
from helse_desktop.files.workspaces.storages import checked_storage
from helse_desktop.service.core import Service
from tests.files.workspaces.verbs import Place
from tests.support.s3 import KEYS, s3, seaweed  # noqa: F401


@pytest.fixture
async def sales(service):
    """An empty workspace on this machine."""
    await service.workspaces.create("sales")
    return Place(service, "sales")


@pytest.fixture
async def machine(s3, tmp_path):  # noqa: F811
    """`await machine("name")` is another Helse home, which has opened the bucket's workspace `shared`."""
    async with contextlib.AsyncExitStack() as services:

        async def open_on(name):
            service = await services.enter_async_context(Service({**os.environ, "HELSE_HOME": str(tmp_path / name)}))
            await service.secrets.save(Secret("KEYS"), KEYS, launch_only=True)
            await service.storages.add(checked_storage("team", s3.url, secret="KEYS", endpoint=s3.endpoint))
            await service.workspaces.create("shared", "team")
            return Place(service, "shared")

        yield open_on
