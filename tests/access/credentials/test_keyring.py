"""The vault with a real GNOME Keyring."""

import os
import signal
import subprocess
import sys
import threading

import psutil
import pytest

from helse_desktop.access.credentials import system_keyring
from helse_desktop.access.credentials.definition import Secret
from helse_desktop.access.credentials.locks import Lock, LockedError, Obstacle
from helse_desktop.access.credentials.vault import Health, Vault
from helse_desktop.base.home import Home
from helse_desktop.base.threads import AbandonedError
from tests.support.keyring import keyring_helpers
from tests.support.running import wait_until

API = Secret("API", ("api.example.org",))
VALUE = "first-value-7731"
OPEN_VAULT = """
import os, signal, sys
from helse_desktop.access.credentials.vault import Home, SystemKeyring, Vault, VaultFile
vault = Vault(Home.locate(os.environ), os.environ)
"""


@pytest.fixture
def vault(gnome_keyring, launch):
    made = launch()
    made.save(API, VALUE)
    return made


def test_the_keyring_holds_one_master_key_and_no_value(gnome_keyring, vault, launch, home):
    vault.save(Secret("OTHER"), "second-value")
    gnome_keyring.unlock()
    ((name, key),) = gnome_keyring.entries().items()
    assert name == f"helse-desktop.{home.id}.master-key"
    assert len(bytes.fromhex(key)) == 32
    assert key not in (home.state / "secrets.json").read_text()
    later = launch()
    assert later.bind("API").seen_values == (VALUE,)
    assert later.health() == Health(True, "Secrets are encrypted, and their master key is in the system keyring.")


def test_each_home_has_its_own_key_and_a_working_keyring_beats_a_passphrase(gnome_keyring, vault, tmp_path):
    other = Vault(Home.under(tmp_path), {**os.environ, "HELSE_PASSPHRASE": "unused"})
    other.save(API, "another-value")
    assert other.lock() is Lock.KEYRING
    assert len(set(gnome_keyring.entries().values())) == 2


def test_rotation_replaces_the_key_and_moves_between_keyring_and_passphrase(gnome_keyring, vault, launch):
    before = gnome_keyring.entries()
    vault.rotate()
    ((name, key),) = gnome_keyring.entries().items()
    assert before[name] not in key
    vault.rotate(passphrase="phrase")
    assert gnome_keyring.entries() == {}
    assert launch(HELSE_PASSPHRASE="phrase").rotate(Lock.KEYRING) is Lock.KEYRING
    assert launch().bind("API").seen_values == (VALUE,)


@pytest.mark.parametrize(
    "step",
    ["SystemKeyring.set", "os.fsync", "os.replace", "VaultFile.write"],
    ids=["both keys stored", "draft written", "file replaced", "old key not yet dropped"],
)
def test_a_rotation_that_is_killed_after_any_step_loses_nothing(gnome_keyring, vault, launch, step):
    script = f"""{OPEN_VAULT}
real = {step}
{step} = lambda *arguments: (real(*arguments), os.kill(os.getpid(), signal.SIGKILL))
vault.rotate()
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == -signal.SIGKILL
    assert [len(entry.split()) for entry in gnome_keyring.entries().values()] == [2]
    assert launch().bind("API").seen_values == (VALUE,)
    assert [len(entry.split()) for entry in gnome_keyring.entries().values()] == [1]


def test_a_lost_master_key_is_explained_and_destroys_nothing(gnome_keyring, vault, launch, home):
    backup, file = gnome_keyring.entries(), home.state / "secrets.json"
    before = file.read_bytes()
    gnome_keyring.put({})
    with pytest.raises(LockedError, match=r"no longer has the master key.*Nothing was deleted") as caught:
        launch().save(Secret("OTHER"), "second-value")
    assert caught.value.obstacle is Obstacle.KEY_LOST
    assert (file.read_bytes(), gnome_keyring.entries()) == (before, {})
    gnome_keyring.put(backup)
    assert launch().bind("API").seen_values == (VALUE,)


def test_a_file_that_was_set_aside_opens_again_when_it_is_put_back(vault, launch, home):
    aside = vault.reset()
    launch().save(Secret("OTHER"), "second-value")
    aside.replace(home.state / "secrets.json")
    assert launch().bind("API").seen_values == (VALUE,)


def test_a_locked_keyring_is_named_and_works_once_unlocked(gnome_keyring, vault, launch):
    gnome_keyring.lock()
    later = launch()
    assert later.health().obstacle is Obstacle.KEYRING
    with pytest.raises(LockedError, match="keyring is locked"):
        later.bind("API")
    gnome_keyring.unlock()
    assert later.bind("API").seen_values == (VALUE,)


def test_with_a_locked_keyring_the_first_secret_falls_back_on_the_passphrase(gnome_keyring, launch):
    gnome_keyring.lock()
    vault = launch(HELSE_PASSPHRASE="phrase")
    vault.save(API, VALUE)
    assert vault.lock() is Lock.PASSPHRASE


def test_a_keyring_that_never_answers_is_given_up_on(gnome_keyring, vault, launch, monkeypatch):
    gnome_keyring.freeze()
    assert launch().describe("API") == API
    cancel = threading.Event()
    threading.Timer(0.2, cancel.set).start()
    with pytest.raises(AbandonedError):
        launch().bind("API", cancel)
    monkeypatch.setattr(system_keyring, "PROMPT_TIMEOUT_S", 1)
    with pytest.raises(LockedError, match="did not answer in time"):
        launch().bind("API")
    assert keyring_helpers(psutil.Process()) == []


def test_killing_helse_while_it_waits_for_the_keyring_leaves_no_process(gnome_keyring, vault):
    gnome_keyring.freeze()
    with subprocess.Popen([sys.executable, "-c", OPEN_VAULT + "vault.bind('API')"]) as helse:
        (helper,) = wait_until(lambda: keyring_helpers(psutil.Process(helse.pid)))
        wait_until(lambda: helper.num_threads() > 1)
        helse.kill()

    def has_ended():
        try:
            return helper.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    assert wait_until(has_ended)


def test_the_e2b_key_has_an_entry_of_its_own(gnome_keyring, launch, home):
    launch().set_e2b_key(" e2b-value\n")
    assert gnome_keyring.entries() == {f"helse-desktop.{home.id}.e2b-key": "e2b-value"}
    assert launch().e2b_key() == "e2b-value"
    launch().delete_e2b_key()
    assert launch().e2b_key() is None
