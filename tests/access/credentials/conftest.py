import os

import pytest

from helse_desktop.access.credentials import envelope
from helse_desktop.access.credentials.vault import Vault
from helse_desktop.base.home import Home
from tests.support.keyring import gnome_keyring  # noqa: F401


@pytest.fixture(autouse=True)
def quick_passphrases(monkeypatch):
    """The cost is stored in the file. The tests of the command line run at the real one."""
    monkeypatch.setattr(envelope, "SCRYPT_COST", 8)


@pytest.fixture
def home(helse_home):
    return Home.under(helse_home)


@pytest.fixture
def launch(home):
    """Each call gives the vault as a newly started Helse has it."""
    return lambda **variables: Vault(home, {**os.environ, **variables})
