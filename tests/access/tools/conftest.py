import contextlib

import pytest

from helse_desktop.access.tools.databases.source import DatabaseSource
from helse_desktop.model.policy import Policy
from tests.support.databases import MariaDb, Postgres, Sqlite


@pytest.fixture(autouse=True)
def passphrase(helse_home, monkeypatch):
    monkeypatch.setenv("HELSE_PASSPHRASE", "a long passphrase")


@pytest.fixture(scope="session")
def postgresql():
    server = Postgres()
    yield server
    server.stop()


@pytest.fixture(scope="session")
def mysql():
    server = MariaDb()
    yield server
    server.stop()


@pytest.fixture
def sqlite(tmp_path):
    return Sqlite(tmp_path / "my shop?.db")


@pytest.fixture(params=["sqlite", "postgresql", "mysql"])
def shop(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["postgresql", "mysql"])
def shop_server(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def add_shop(service, project):
    """Sets a database up. Its password is kept for this launch only, which spares deriving a key."""

    async def add(shop, name="shop", **limits):
        from helse_desktop.access.credentials.definition import Secret

        if shop.password:
            await service.secrets.save(Secret("SHOP_PASSWORD"), shop.password, launch_only=True)
        source = DatabaseSource(name, shop.url, "SHOP_PASSWORD" if shop.password else "", **limits)
        await service.tools.setup.add_database(source, project, check=False)

    return add


@pytest.fixture
async def open_toolbox(service, project):
    """`await open_toolbox(**policy)` is an agent's toolbox. `.events` lists what it has emitted."""
    async with contextlib.AsyncExitStack() as stack:

        async def open_one(ask=None, **policy):
            events = []
            opening = service.tools.toolbox(Policy(**policy), project, emit=events.append, ask=ask, caller="Tester")
            toolbox = await stack.enter_async_context(opening)
            toolbox.events = events
            return toolbox

        yield open_one
