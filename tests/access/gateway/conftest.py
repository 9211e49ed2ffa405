import pytest

from helse_desktop.access.gateway.grants import Grants
from helse_desktop.base.home import Home
from helse_desktop.store.database import Database
from tests.access.gateway.door import Door
from tests.support.gateway import *  # noqa: F403


@pytest.fixture
def grants(helse_home):
    home = Home.under(helse_home)
    home.create()
    database = Database(home)
    yield Grants(database)
    database.close()


@pytest.fixture
async def open_gateway(project, grants, caplog):
    """`await open_gateway(*allowed_hosts, ...)` is a gateway on a port of its own."""
    doors = []

    async def open_one(*allowed_hosts, **options):
        doors.append(Door(allowed_hosts, **{"project": project, "grants": grants, **options}))
        return await doors[-1].open()

    yield open_one
    for door in doors:
        await door.close()
    assert [record.getMessage() for record in caplog.get_records("call") if record.levelname == "ERROR"] == []
