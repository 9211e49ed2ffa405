"""SQLite databases as one unit, and files that another program has open."""

import contextlib
import os
import sqlite3
import subprocess
import sys

import pytest

from helse_desktop.base.errors import ConflictError
from helse_desktop.files.selection import Resolution
from tests.files.bench import act
from tests.support.folders import snapshot

APP = """
import os, sqlite3, sys
database = sqlite3.connect("app.db", isolation_level=None)
for line in sys.stdin:
    if line == "crash\\n":
        os._exit(0)
    database.executescript(line)
    print(flush=True)
database.close()
"""
CREATE = "PRAGMA journal_mode = {}; CREATE TABLE t (n); INSERT INTO t VALUES (1)"


@contextlib.contextmanager
def app(folder, first="SELECT * FROM t", *, crashes=False):
    """A program that has app.db open. Gives a function that has it run SQL."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", APP], cwd=folder, text=True, bufsize=1, **pipes) as process:

        def execute(sql):
            process.stdin.write(sql + "\n")
            assert process.stdout.readline() == "\n"

        execute(first)
        yield execute
        process.stdin.write("crash\n" * crashes)


def sql(statement, **options):
    def action(root):
        with app(root, statement, **options):
            pass

    return action


def rows(path):
    with contextlib.closing(sqlite3.connect(path)) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        return [n for (n,) in database.execute("SELECT n FROM t")]


@pytest.mark.parametrize("crashes", [False, True])
@pytest.mark.parametrize("mode", ["WAL", "DELETE", "PERSIST"])
def test_reading_a_database_that_an_app_holds_open_is_no_change(bench, mode, crashes):
    with app(bench.project, CREATE.format(mode)) as execute:
        for number in (2, 3):

            def read(root, number=number):
                sql("SELECT * FROM t", crashes=crashes)(root)
                execute(f"INSERT INTO t VALUES ({number})")

            assert bench.run(read) == {}
        seen = []
        assert bench.run(lambda root: seen.extend(rows(root / "app.db"))) == {}
    assert seen == rows(bench.project / "app.db") == [1, 2, 3]


@pytest.mark.parametrize("mode", ["WAL", "DELETE"])
def test_a_database_in_use_is_neither_applied_nor_undone(bench, mode):
    sql(CREATE.format(mode))(bench.project)
    bench.run(sql("INSERT INTO t VALUES (2)"))
    for action, result in ((lambda: bench.apply(on_conflict=Resolution.USE_RUN), [1, 2]), (bench.undo, [1])):
        with app(bench.project):
            before = snapshot(bench.project)
            with pytest.raises(ConflictError, match=r"in use by \S+ \(process \d+\).*Close"):
                action()
            assert snapshot(bench.project) == before
        action()
        assert rows(bench.project / "app.db") == result


def test_closing_the_app_is_all_that_it_takes(bench):
    with app(bench.project, CREATE.format("WAL")):
        bench.run(sql("INSERT INTO t VALUES (2)"))
        with pytest.raises(ConflictError, match="in use"):
            bench.apply()
    bench.apply()
    assert rows(bench.project / "app.db") == [1, 2]
    bench.undo()
    assert rows(bench.project / "app.db") == [1]


@pytest.mark.parametrize("run_crashes", [False, True])
@pytest.mark.parametrize("app_crashes", [False, True])
@pytest.mark.parametrize(
    ("how", "found"),
    [
        (Resolution.KEEP_MINE, {"app.db": [1, 3]}),
        (Resolution.USE_RUN, {"app.db": [1, 2]}),
        (Resolution.SAVE_COPY, {"app.db": [1, 3], "app.from-run.db": [1, 2]}),
    ],
)
def test_the_files_of_two_versions_are_never_mixed(bench, how, found, app_crashes, run_crashes):
    sql(CREATE.format("WAL"))(bench.project)
    changes = bench.run(sql("INSERT INTO t VALUES (2)", crashes=run_crashes))
    sql("INSERT INTO t VALUES (3)", crashes=app_crashes)(bench.project)
    mine = snapshot(bench.project)
    with pytest.raises(ConflictError):
        bench.apply(max(changes))
    assert bench.apply(max(changes), resolutions={max(changes): how}) in ("applied", "discarded")
    bench.undo()
    assert snapshot(bench.project) == mine
    bench.apply(on_conflict=how)
    assert {path.name: rows(path) for path in bench.project.glob("*.db")} == found


def test_undo_leaves_a_database_whose_log_has_grown(bench):
    sql(CREATE.format("WAL"))(bench.project)
    bench.run(sql("INSERT INTO t VALUES (2)"))
    bench.apply()
    sql("INSERT INTO t VALUES (3)", crashes=True)(bench.project)
    with pytest.raises(ConflictError, match=r"since changed app\.db"):
        bench.undo()
    bench.undo(keep_edited=True)
    assert rows(bench.project / "app.db") == [1, 2, 3]


def test_files_that_only_have_such_names_are_ordinary(bench):
    bench.write({"trip": "1", "trip-journal": "2"})
    assert bench.run({"trip-journal": "3", "-wal": "4"}) == {"trip-journal": "modified", "-wal": "added"}


def test_a_file_that_a_program_is_writing_can_be_moved_but_is_not_replaced_unasked(bench):
    bench.write({"log": "1\n", "moves": "1\n", "read": "1\n"})
    bench.run("echo 2 | tee log > read; mv moves moved")
    holder = ["sh", "-c", "exec 3>>log 4>>moves 5<read; echo; read _; echo more >&4"]
    with subprocess.Popen(holder, cwd=bench.project, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        with pytest.raises(ConflictError, match="in use by sh") as raised:
            bench.apply()
        assert raised.value.paths == ("log",)
        bench.apply(on_conflict=Resolution.USE_RUN)
    assert (bench.text("log"), bench.text("moved")) == ("2\n", "1\nmore\n")


def test_parting_a_file_from_a_hard_link_outside_is_announced(bench):
    bench.write(dict.fromkeys(["edited", "deleted", "moved", "inside"], "1"))
    act(bench.project, f"ln edited deleted moved {bench.outside}; ln inside twin")
    bench.run("echo 2 | tee edited > inside; rm deleted; mv moved there")
    assert "These have hard links that the run could not see" in bench.notices
    assert bench.notices.endswith(": deleted, edited.")


def test_a_sparse_file_stays_sparse(bench):
    act(bench.project, "truncate -s 12M disk")
    bench.run("echo 1 >> disk")
    for action in (bench.apply, bench.undo):
        action()
        assert os.stat(bench.project / "disk").st_blocks < 100
