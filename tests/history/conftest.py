import contextlib

import pytest

from helse_desktop.home import Home
from helse_desktop.past_runs.history import History
from helse_desktop.store.database import Database


@pytest.fixture
def database(helse_home):
    with contextlib.closing(Database(Home.under(helse_home))) as opened:
        yield opened


@pytest.fixture
def history(database):
    return History(database)
