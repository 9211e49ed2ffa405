import contextlib
import sqlite3
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from helse_desktop.base.errors import UnavailableError
from helse_desktop.base.home import Home
from helse_desktop.store import migrations
from helse_desktop.store.consents import Consents
from helse_desktop.store.database import Database
from helse_desktop.store.keyvalue import KeyValues

ANY_TEXT = st.text(st.characters() | st.sampled_from("\0\ud83d\ude00\udcff"))
COUNTER = """
import sys
from pathlib import Path
from helse_desktop.base.home import Home
from helse_desktop.store.database import Database
from helse_desktop.store.keyvalue import KeyValues
values = KeyValues(Database(Home.under(Path(sys.argv[1]))), "test")
print(flush=True)
sys.stdin.read()
for _ in range(25):
    values.update("count", lambda count: count + 1, 0)
"""


@pytest.fixture
def home(helse_home):
    return Home.under(helse_home)


@pytest.fixture
def database(home):
    with contextlib.closing(Database(home)) as opened:
        yield opened


@pytest.fixture
def values(database):
    return KeyValues(database, "test")


def count_in_processes(folder, number):
    with contextlib.ExitStack() as stack:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        argv = [sys.executable, "-c", COUNTER, folder]
        processes = [stack.enter_context(subprocess.Popen(argv, **pipes)) for _ in range(number)]
        for process in processes:
            process.stdout.readline()
        for process in processes:
            process.stdin.close()
        assert [process.wait() for process in processes] == [0] * number


def set_aside(home):
    return sorted(home.state.glob("helse.damaged-*.sqlite3"))


def test_nothing_is_made_until_it_is_used(database, home):
    assert not home.state.exists()


def test_the_database_and_its_logs_are_private_and_in_wal_mode(database, values, home):
    values.set("a", 1)
    with database.read() as connection:
        assert connection.execute("PRAGMA journal_mode").fetchone() == ("wal",)
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in home.state.glob("helse.sqlite3*")}
    assert modes == {"helse.sqlite3": 0o600, "helse.sqlite3-wal": 0o600, "helse.sqlite3-shm": 0o600}


@given(key=ANY_TEXT, value=st.recursive(st.none() | st.integers() | ANY_TEXT, st.lists, max_leaves=4))
def test_any_key_and_value_come_back_unchanged(values, key, value):
    values.set(key, value)
    assert values.get(key, "missing") == value
    assert values.items() == [(key, value)]
    values.delete(key)
    assert values.get(key, "missing") == "missing"


def test_namespaces_are_apart(database, values):
    values.set("a", 1)
    assert KeyValues(database, "other").items() == []


def test_a_failed_transaction_leaves_nothing(database, values):
    def fail_half_way():
        with database.write() as connection:
            connection.execute("DELETE FROM key_values")
            raise KeyError

    values.set("a", 1)
    with pytest.raises(KeyError):
        fail_half_way()
    assert values.get("a") == 1


def test_a_reader_is_not_held_up_by_a_writer(database, values):
    values.set("a", 1)
    with database.write() as connection:
        connection.execute("DELETE FROM key_values")
        assert values.get("a") == 1


def test_threads_lose_no_update(values):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: values.update("count", lambda count: count + 1, 0), range(100)))
    assert values.get("count") == 100


def test_processes_that_start_together_on_a_new_home_lose_no_update(helse_home, values):
    count_in_processes(helse_home, 6)
    assert values.get("count") == 150


def test_processes_that_meet_a_damaged_file_together_set_it_aside_once(helse_home, home, database, values):
    home.create()
    database.path.write_bytes(b"not a database" * 100)
    count_in_processes(helse_home, 4)
    assert values.get("count") == 100
    assert [path.read_bytes() for path in set_aside(home)] == [b"not a database" * 100]


def test_a_damaged_file_is_kept_and_reported_once(home, database, values):
    home.create()
    database.path.write_bytes(b"\xff" * 5000)
    values.set("a", 1)
    (kept,) = set_aside(home)
    assert kept.read_bytes() == b"\xff" * 5000
    (notice,) = database.take_notices()
    assert str(kept) in notice
    assert database.take_notices() == []


def test_damage_deep_in_the_file_is_set_aside_and_other_users_follow(home, database, values):
    values.set("a", "x" * 100_000)
    database.close()
    other = Database(home)
    assert not Consents(other).has(home.state, "env", "0")
    data = database.path.read_bytes()
    database.path.write_bytes(data[:-50_000] + b"\xff" * 50_000)

    assert values.get("a") is None
    assert "was damaged" in database.take_notices()[0]
    assert len(set_aside(home)) == 1
    values.set("b", 2)
    assert KeyValues(other, "test").items() == [("b", 2)]


def test_a_store_from_a_newer_version_is_refused_and_untouched(home, database, values):
    values.set("a", 1)
    database.close()
    with contextlib.closing(sqlite3.connect(database.path)) as newer:
        newer.execute("PRAGMA user_version = 99")
    before = database.path.read_bytes()
    with pytest.raises(UnavailableError, match="newer version of Helse"):
        values.set("a", 2)
    assert database.path.read_bytes() == before
    assert set_aside(home) == []


def test_an_upgrade_by_another_process_stops_our_writes(database, values):
    values.set("a", 1)
    with contextlib.closing(sqlite3.connect(database.path)) as newer:
        newer.execute("PRAGMA user_version = 99")
    with pytest.raises(UnavailableError, match="newer version of Helse"):
        values.set("a", 2)


def test_a_later_step_is_taken_once_and_keeps_the_data(database, values, monkeypatch):
    values.set("a", 1)
    monkeypatch.setattr(migrations, "MIGRATIONS", (*migrations.MIGRATIONS, ("CREATE TABLE later (x)",)))
    for _ in range(2):
        database.close()
        with database.read() as connection:
            assert connection.execute("SELECT * FROM later").fetchall() == []
    assert values.get("a") == 1


def test_a_failed_migration_changes_nothing(database, values, monkeypatch):
    values.set("a", 1)
    database.close()
    with monkeypatch.context() as patch:
        patch.setattr(migrations, "MIGRATIONS", (*migrations.MIGRATIONS, ("DELETE FROM key_values", "NONSENSE")))
        with pytest.raises(UnavailableError):
            values.get("a")
    assert values.get("a") == 1


def test_a_folder_in_the_place_of_the_file_gets_a_clear_error(database, values):
    database.path.mkdir(parents=True)
    with pytest.raises(UnavailableError, match="cannot use its database"):
        values.get("a")


def test_consent_is_for_one_project_one_kind_and_one_content(database, project, tmp_path):
    consents = Consents(database)
    (tmp_path / "link").symlink_to(project)
    consents.grant(project, "env", "1")
    assert consents.has(tmp_path / "link", "env", "1")
    assert not consents.has(project, "env", "2")
    assert not consents.has(project, "dockerfile", "1")
    assert not consents.has(tmp_path / "caf\udce9", "env", "1")
    assert consents.revoke(project)
    assert not consents.has(project, "env", "1")
