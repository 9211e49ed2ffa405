"""A real GNOME Keyring on a bus of its own. Import the fixture `gnome_keyring` into a test module or a conftest."""

import contextlib
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import psutil
import pytest

from tests.support.running import wait_until

# With no service folders, this bus can start nothing: no prompt, and no keyring but ours.
_BUS_CONFIG = """<busconfig>
  <type>session</type>
  <listen>unix:path={socket}</listen>
  <policy context="default"><allow send_destination="*"/><allow receive_sender="*"/><allow own="*"/></policy>
</busconfig>"""


class GnomeKeyring:
    def __init__(self, folder):
        self.folder = folder
        self.address = f"unix:path={folder}/bus"
        self._bus = self._daemon = None

    def start(self):
        config = self.folder / "bus.conf"
        config.write_text(_BUS_CONFIG.format(socket=self.folder / "bus"))
        self._bus = self._spawn("dbus-daemon", "--nofork", f"--config-file={config}")
        wait_until(self._bus_answers)
        self.unlock()

    def stop(self):
        _end(self._daemon)
        _end(self._bus)

    def unlock(self):
        """Start the daemon afresh with the login password, so that it has only what it wrote to disk."""
        _end(self._daemon)
        self._daemon = self._spawn(
            "gnome-keyring-daemon", "--foreground", "--unlock", "--components=secrets", stdin=subprocess.PIPE
        )
        with self._daemon.stdin as password:
            password.write(b"login password")
        wait_until(self._is_unlocked)

    def lock(self):
        with self._collection() as collection:
            collection.lock()

    def freeze(self):
        """Leave every call unanswered, as a prompt that nobody sees does."""
        self._daemon.send_signal(signal.SIGSTOP)

    def entries(self):
        with self._collection() as collection:
            return {item.get_attributes()["service"]: item.get_secret().decode() for item in collection.get_all_items()}

    def put(self, entries):
        """Replace all that it holds."""
        with self._collection() as collection:
            for item in list(collection.get_all_items()):
                item.delete()
            for service, value in entries.items():
                attributes = {"service": service, "username": service.rpartition(".")[2]}
                collection.create_item(service, attributes | {"application": "Python keyring library"}, value.encode())

    @contextlib.contextmanager
    def _collection(self):
        import secretstorage
        from jeepney.io.blocking import open_dbus_connection

        with open_dbus_connection(self.address) as connection:
            yield secretstorage.Collection(connection)

    def _bus_answers(self):
        from jeepney.io.blocking import open_dbus_connection

        if not (self.folder / "bus").exists():
            return False
        with contextlib.suppress(OSError), open_dbus_connection(self.address):
            return True
        return False

    def _is_unlocked(self):
        import secretstorage
        from jeepney import DBusErrorResponse

        with contextlib.suppress(secretstorage.SecretStorageException, DBusErrorResponse), self._collection() as login:
            return not login.is_locked()
        return False

    def _spawn(self, *command, stdin=subprocess.DEVNULL):
        variables = {"HOME": str(self.folder), "XDG_RUNTIME_DIR": str(self.folder), "PATH": os.environ["PATH"]}
        return subprocess.Popen(
            command,
            env=variables | {"DBUS_SESSION_BUS_ADDRESS": self.address},
            stdin=stdin,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )


def keyring_helpers(parent):
    """The processes through which `parent`, a psutil process, is talking to the keyring."""
    found = []
    for child in parent.children():
        with contextlib.suppress(psutil.Error):
            if "keyring_helper" in " ".join(child.cmdline()):
                found.append(child)
    return found


def _end(process):
    if process:
        process.kill()
        process.wait()


@pytest.fixture
def gnome_keyring(helse_home, monkeypatch):
    """An unlocked, empty keyring that the environment points at. Ask for it before any fixture that reads that."""
    for program in ("dbus-daemon", "gnome-keyring-daemon"):
        if not shutil.which(program):
            pytest.skip(f"{program} is not installed.")
    with tempfile.TemporaryDirectory(prefix="bus-") as folder:  # A socket's path must be short.
        keyring = GnomeKeyring(Path(folder))
        try:
            keyring.start()
            monkeypatch.setenv("DBUS_SESSION_BUS_ADDRESS", keyring.address)
            monkeypatch.delenv("PYTHON_KEYRING_BACKEND", raising=False)
            yield keyring
        finally:
            keyring.stop()
