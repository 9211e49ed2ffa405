import contextlib

import pytest

from helse_desktop.base.home import Home
from helse_desktop.runs.history.history import History
from helse_desktop.store.database import Database


@pytest.fixture
def database(helse_home):
    with contextlib.closing(Database(Home.under(helse_home))) as opened:
        yield opened


@pytest.fixture
def history(database):
    return History(database)
