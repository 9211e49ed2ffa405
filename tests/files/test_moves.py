"""A moved file is never left with no path, and runs that only set dates are undone in order."""

import contextlib
import sqlite3

import pytest

from helse_desktop.base.errors import ConflictError
from helse_desktop.files.selection import Resolution
from tests.files.bench import age, in_full

FILES = {"a": "first", "b": "second", "c": "third"}
MOVES_TO_C = ["mv a c", "mv a c; echo new > a", "mv a t; mv c a; mv t c", "mv b c; mv a b; echo new > a"]


def texts(bench, *paths):
    return [bench.text(path) for path in paths]


@pytest.mark.parametrize("script", MOVES_TO_C)
@pytest.mark.parametrize("first", [(), ("c",)])
def test_keeping_mine_keeps_the_file_that_would_have_replaced_it(bench, script, first):
    bench.write(FILES)
    bench.run(script)
    bench.write({"c": "mine"})
    bench.apply(*first, on_conflict=Resolution.KEEP_MINE)
    bench.apply(on_conflict=Resolution.KEEP_MINE)
    assert texts(bench, "a", "b", "c") == ["first", "second", "mine"]


def test_using_the_runs_version_completes_the_move(bench):
    bench.write(FILES)
    bench.run("mv b c; mv a b; echo new > a")
    bench.write({"c": "mine"})
    bench.apply(on_conflict=Resolution.USE_RUN)
    assert texts(bench, "a", "b", "c") == ["new\n", "first", "second"]


@pytest.mark.parametrize("place", ["archive/log", "opencode.json"])
def test_a_file_stays_until_its_held_back_new_path_is_applied(bench, place):
    bench.write({**FILES, ".helseignore": "archive/\n", "opencode.json": "{}"})
    bench.run(f"mkdir archive; mv b {place}; mv a b; echo new > a; echo other > c")
    bench.apply()
    assert texts(bench, "a", "b", "c") == ["first", "second", "other\n"]
    assert place in bench.notices
    bench.apply(place)
    bench.apply()
    assert texts(bench, "a", "b", place) == ["new\n", "first", "second"]


def test_an_empty_journal_does_not_take_a_waiting_database_with_it(bench):
    with contextlib.closing(sqlite3.connect(bench.project / "app.db")) as connection:
        connection.executescript("PRAGMA journal_mode = TRUNCATE; CREATE TABLE t (x)")
    bench.write({".helseignore": "archive/\n"})
    before = in_full(bench.project)
    assert "app.db-journal" in bench.run("mkdir archive; gzip -c app.db > archive/app.gz; rm app.db*")
    bench.apply()
    assert in_full(bench.project) == before


@pytest.mark.parametrize(
    "script", ["touch -d {}-01-01 a", "python3 -c \"import os; os.setxattr('a', 'user.age', b'{}')\""]
)
def test_undo_names_a_later_run_that_only_set_a_date_or_an_attribute(bench, script):
    bench.write(FILES)
    age(bench.project)
    before, runs = in_full(bench.project), []
    for year in (2001, 2002, 2003):
        bench.run(script.format(year))
        bench.apply()
        runs.append(bench.id)
    with pytest.raises(ConflictError, match=f"run {runs[-1]} has since changed a"):
        bench.store.undo(runs[0])
    for run in reversed(runs):
        bench.store.undo(run)
    assert in_full(bench.project) == before
