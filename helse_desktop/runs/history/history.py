"""Keeps runs in the database, and finds them again."""

from __future__ import annotations

import contextlib
import os
import sqlite3
import zlib
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

from helse_desktop.base.errors import HelseError, InputError
from helse_desktop.base.text import printable
from helse_desktop.model.changes import ReviewState
from helse_desktop.model.events import Event, Status
from helse_desktop.model.results import RunResult
from helse_desktop.runs.history import records, search
from helse_desktop.runs.history.listing import WAITING_FOR_REVIEW, WORTH_KEEPING, RunFilter, RunSummary, title_of
from helse_desktop.store.database import Database, outlasts_damage
from helse_desktop.store.decoding import restore
from helse_desktop.store.encoding import pack_json, pack_text, unpack_json, unpack_text
from helse_desktop.store.markers import touch

_INTERRUPTED = "Helse ended while this run was going on, so its output and changes were not recorded."
_RESCUED = (
    "Helse ended while this run was writing to the project. Its changes were worked out afterwards, "
    "so they include any edits that you made in between."
)
_FEW_RUNS = 100
_CANDIDATES_SHOWN = 5
_AFTER = "json_extract(CAST(summary AS TEXT), '$.after')"
_SUMMARY_COLUMNS = "runs.number, id, status, level, review, pinned, project, summary"
_BEFORE_ITS_STEP = "SELECT pinned FROM runs WHERE id = ? AND number < (SELECT number FROM runs WHERE id = ?)"
_UPSERT = """
    INSERT INTO runs (id, owner, project, started_s, status, level, review, pinned, summary)
    VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)
    ON CONFLICT (id) DO UPDATE SET
        project = excluded.project, started_s = excluded.started_s, status = excluded.status, level = excluded.level,
        review = excluded.review, pinned = max(pinned, excluded.pinned), summary = excluded.summary
"""


class History:
    def __init__(self, database: Database) -> None:
        self._database = database
        # Written after every change. A window watches this file, and so has no need to poll.
        self.change_marker = database.home.state / "history.changed"

    def begin(self, result: RunResult, owner_id: str) -> None:
        """Record a run as it starts, so that there is a trace of it even if its owner dies."""
        self._save(result, (), owner_id)

    def finish(self, result: RunResult, events: Sequence[Event]) -> None:
        """Insert or replace. A pin that was set meanwhile stays."""
        self._save(result, events, "")

    def get(self, run_id: str) -> RunResult:
        """Raises InputError when there is no such run."""
        status, review, pinned, data = self._record(run_id, "status, review, pinned, result")
        with _readable(run_id):
            result = records.unpack_result(data, review=review, pinned=bool(pinned), status=status)
            return replace(result, message=_message(status, review, result.message))

    def events(self, run_id: str) -> list[Event]:
        (data,) = self._record(run_id, "events")
        with _readable(run_id):
            return records.unpack_events(data)

    def summary(self, run_id: str) -> RunSummary:
        return _summary(self._record(run_id, _SUMMARY_COLUMNS))

    def identify(self, ref: str, project: Path | None) -> str:
        """`ref` is a run's id, the start of one, or `last`: the newest run of `project`."""
        if (ref := ref.strip().lower()) == "last":
            if newest := self.page(RunFilter.of_project(project), limit=1):
                return newest[0].id
            place = f"in {printable(str(project))}" if project else "outside a project"
            raise InputError(f"There are no runs {place} yet.", "`helse history --all` lists those of every project.")
        ids = self.ids_starting_with(ref, _CANDIDATES_SHOWN) if ref else []
        if not ids:
            raise no_such_run(ref)
        if len(ids) > 1 and ids[0] != ref:
            raise InputError(f'More than one run starts with "{ref}": {", ".join(ids)}.', "Give more of its id.")
        return ids[0]

    def links(self, project: Path | None) -> dict[str, str]:
        """For each run of `project` that went on from another, that one's id. Oldest first."""
        query = f"SELECT id, {_AFTER} AS step FROM runs WHERE project IS ? AND step IS NOT NULL ORDER BY number"
        with self._database.read() as connection:
            return dict(connection.execute(query, (_project_key(project),)))

    def needed_as_steps(self, leaving: Container[str] = ()) -> set[str]:
        """The steps that lead to a run which is pending, pinned or going, and is not `leaving`."""
        is_kept = f"pinned OR status = '{Status.RUNNING}' OR {_review_in(WAITING_FOR_REVIEW)}"
        with self._database.read() as connection:
            rows = connection.execute(
                f"SELECT id, {_AFTER} AS step, {is_kept} FROM runs WHERE step NOTNULL ORDER BY number DESC"
            )
            needed = set()
            for run_id, after, is_wanted in rows:
                if run_id in needed or (is_wanted and run_id not in leaving):
                    needed.add(after)
            return needed

    def ids_starting_with(self, prefix: str, limit: int) -> list[str]:
        prefix = printable(prefix)
        with self._database.read() as connection:
            rows = connection.execute(
                "SELECT id FROM runs WHERE id >= ? AND id < ? ORDER BY id LIMIT ?",
                (prefix, prefix + "\U0010ffff", limit),
            )
            return [run_id for (run_id,) in rows]

    @outlasts_damage
    def page(self, wanted: RunFilter, *, before: int | None = None, limit: int | None = None) -> list[RunSummary]:
        """Newest first. `before` is the `number` of the previous page's last run."""
        with self._database.read() as connection:
            query, parameters = _page_query(wanted, before, reads_every_text=_searches_few(connection, wanted))
            rows = connection.execute(query, (*parameters, -1 if limit is None else limit)).fetchall()
        return [_summary(row) for row in rows]

    @outlasts_damage
    def beyond(self, *, newest: int | None, since_s: float | None, expendable: bool = False) -> list[RunSummary]:
        """The runs that are not among the `newest`, or started before `since_s`. Oldest first.

        With `expendable`, only those that can go without anything else being lost.
        """
        spare = f"AND NOT pinned AND status != '{Status.RUNNING}' AND NOT {_review_in(WORTH_KEEPING)}"
        with self._database.read() as connection:
            rows = connection.execute(
                f"""SELECT {_SUMMARY_COLUMNS} FROM runs WHERE number IN (
                    SELECT number FROM runs WHERE started_s < :since
                    UNION SELECT * FROM (
                        SELECT number FROM runs ORDER BY number
                        LIMIT coalesce(max(0, (SELECT count(*) FROM runs) - :newest), 0)
                    )
                ) {spare if expendable else ""} ORDER BY number""",
                {"since": since_s, "newest": newest},
            ).fetchall()
        return [_summary(row) for row in rows]

    def next_with_commits(self, run: RunSummary, limit: int) -> list[RunSummary]:
        """The first runs after this one, in its project, that have commits."""
        query = f"""SELECT {_SUMMARY_COLUMNS} FROM runs WHERE project IS ? AND number > ?
            AND json_extract(CAST(summary AS TEXT), '$.commit_count') ORDER BY number LIMIT ?"""
        with self._database.read() as connection:
            return list(map(_summary, connection.execute(query, (_project_key(run.project), run.number, limit))))

    def set_review(self, run_id: str, state: ReviewState) -> None:
        with self._changing() as connection:
            connection.execute("UPDATE runs SET review = ? WHERE id = ?", (state, run_id))

    def set_pinned(self, run_id: str, pinned: bool) -> None:
        with self._changing() as connection:
            if not connection.execute("UPDATE runs SET pinned = ? WHERE id = ?", (pinned, run_id)).rowcount:
                raise no_such_run(run_id)

    def set_title(self, run_id: str, title: str) -> None:
        """For a run that has ended. An empty title gives it back the one that Helse chose."""
        result = replace(self.get(run_id), given_title=title)
        summary, record, text = _pack_summary(result), records.pack_result(result), search.searchable_text(result)
        number = "(SELECT number FROM runs WHERE id = ?)"
        with self._changing() as connection:
            if not connection.execute("UPDATE runs SET summary = ? WHERE id = ?", (summary, run_id)).rowcount:
                raise no_such_run(run_id)
            connection.execute(f"UPDATE run_records SET result = ? WHERE number = {number}", (record, run_id))
            connection.execute(f"DELETE FROM run_texts WHERE number = {number}", (run_id,))
            connection.execute(f"INSERT INTO run_texts VALUES ({number}, ?)", (run_id, text))

    def delete(self, runs: Sequence[RunSummary]) -> list[str]:
        """Delete those whose pin, review and status are still as seen. Returns their ids."""
        statement = "DELETE FROM runs WHERE id = ? AND pinned = ? AND review = ? AND status = ?"
        with self._changing() as connection:
            return [
                run.id
                for run in runs
                if connection.execute(statement, (run.id, run.pinned, run.review, run.status)).rowcount
            ]

    @outlasts_damage
    def mark_interrupted(self, is_alive: Callable[[str], bool]) -> list[str]:
        """End the runs whose owner has died. Returns their ids."""
        with self._database.read() as connection:
            running = connection.execute("SELECT id, owner FROM runs WHERE status = ?", (Status.RUNNING,)).fetchall()
        orphans = [run_id for run_id, owner_id in running if not is_alive(owner_id)]
        if not orphans:
            return []
        # An owner may have finished its run and left between our two looks.
        statement = "UPDATE runs SET status = ? WHERE id = ? AND status = ?"
        with self._changing() as connection:
            return [
                run_id
                for run_id in orphans
                if connection.execute(statement, (Status.INTERRUPTED, run_id, Status.RUNNING)).rowcount
            ]

    def compact(self) -> int:
        """Returns the bytes freed."""
        with self._database.write() as connection:
            connection.execute("INSERT INTO run_trigrams (run_trigrams) VALUES ('optimize')")
        return self._database.compact()

    @outlasts_damage
    def _save(self, result: RunResult, events: Sequence[Event], owner_id: str) -> None:
        project = _project_key(result.project or result.started_in)
        started_s = datetime.fromisoformat(result.started_at).timestamp()
        row = (result.id, owner_id, project, started_s, result.status, result.level, result.review, result.pinned)
        # Packed first, so that other writers wait only for the writing.
        summary, text = _pack_summary(result), search.searchable_text(result)
        record = (records.pack_result(result), records.pack_events(events))
        with self._changing() as connection:
            # A coding agent's run begins before the steps that it makes, and ends as the last of them.
            if result.after and (moved := connection.execute(_BEFORE_ITS_STEP, (result.id, result.after)).fetchone()):
                connection.execute("DELETE FROM runs WHERE id = ?", (result.id,))
                row = (*row[:-1], result.pinned or moved[0])
            connection.execute(_UPSERT, (*row, summary))
            (number,) = connection.execute("SELECT number FROM runs WHERE id = ?", (result.id,)).fetchone()
            connection.execute("INSERT OR REPLACE INTO run_records VALUES (?, ?, ?)", (number, *record))
            # REPLACE would skip the trigger that takes the old text out of the index.
            connection.execute("DELETE FROM run_texts WHERE number = ?", (number,))
            connection.execute("INSERT INTO run_texts VALUES (?, ?)", (number, text))

    def _record(self, run_id: str, columns: str) -> tuple[Any, ...]:
        with self._database.read() as connection:
            row = connection.execute(
                f"SELECT {columns} FROM runs JOIN run_records USING (number) WHERE id = ?", (printable(run_id),)
            ).fetchone()
        if row is None:
            raise no_such_run(run_id)
        return tuple(row)

    @contextlib.contextmanager
    def _changing(self) -> Iterator[sqlite3.Connection]:
        with self._database.write() as connection:
            yield connection
        self.touch_marker()

    def touch_marker(self) -> None:
        touch(self.change_marker)


def no_such_run(reference: str) -> InputError:
    return InputError(f'There is no run "{printable(reference[:80])}".', "`helse history --all` lists them.")


@contextlib.contextmanager
def _readable(run_id: str) -> Iterator[None]:
    try:
        yield
    except (zlib.error, ValueError) as error:
        raise HelseError(
            f"The record of run {run_id} is damaged.", f"Remove it with `helse delete {run_id}`."
        ) from error


def _project_key(project: str | os.PathLike[str] | None) -> bytes | None:
    return pack_text(os.path.realpath(project)) if project else None


def _message(status: str, review: str, stored: str) -> str:
    if status != Status.INTERRUPTED or stored not in ("", _INTERRUPTED, _RESCUED):
        return stored
    return _INTERRUPTED if review == ReviewState.NONE else _RESCUED


def _pack_summary(result: RunResult) -> bytes:
    return pack_json(
        {
            "started_at": result.started_at,
            "name": result.name,
            "title": title_of(result),
            "message": result.message[:300],
            "language": result.language,
            "exit_code": result.exit_code,
            "total_ms": result.timings_ms.get("total", 0),
            "change_count": len(result.changes),
            "commit_count": len(result.commits),
            "workspace": result.workspace,
            "origin": result.origin,
            "cwd": result.policy.cwd,
            "after": result.after,
        }
    )


def _summary(row: tuple[Any, ...]) -> RunSummary:
    number, run_id, status, level, review, pinned, project, packed = row
    stored = unpack_json(packed)
    stored |= {"status": status, "message": _message(status, review, stored["message"])}
    stored |= {"number": number, "id": run_id, "level": level, "review": review, "pinned": bool(pinned)}
    return restore(RunSummary, stored | {"project": None if project is None else unpack_text(project)})


def _review_in(states: Iterable[ReviewState]) -> str:
    return "review IN ({})".format(", ".join(f"'{state}'" for state in sorted(states)))


def _searches_few(connection: sqlite3.Connection, wanted: RunFilter) -> bool:
    """A small project's runs are quicker to read than the index's matches from all the other projects."""
    if not wanted.search or not (wanted.project or wanted.without_project):
        return False
    one_too_many = "SELECT 1 FROM runs WHERE project IS ? LIMIT 1 OFFSET ?"
    return connection.execute(one_too_many, (_project_key(wanted.project), _FEW_RUNS)).fetchone() is None


def _page_query(wanted: RunFilter, before: int | None, *, reads_every_text: bool = False) -> tuple[str, list[object]]:
    terms = search.terms_of(wanted.search)
    conditions: list[tuple[str, object]] = []
    tables, order = "runs", "runs.number"
    # CROSS JOIN fixes the order of the loops, so that rows come newest first and the search ends with the page.
    if not reads_every_text and (trigrams := search.index_query(terms)):
        tables, order = "run_trigrams CROSS JOIN runs ON runs.number = run_trigrams.rowid", "run_trigrams.rowid"
        conditions.append(("run_trigrams MATCH ?", trigrams))
    if terms:
        tables += " CROSS JOIN run_texts ON run_texts.number = runs.number"
        conditions += [("instr(run_texts.text, ?)", term) for term in terms]
    if before is not None:
        conditions.append((f"{order} < ?", before))
    if wanted.project or wanted.without_project:
        conditions.append(("project IS ?", _project_key(wanted.project)))
    if wanted.workspace:
        conditions.append(("json_extract(CAST(summary AS TEXT), '$.workspace') = ?", wanted.workspace))
    if wanted.level:
        conditions.append(("level = ?", wanted.level))
    if wanted.status:
        conditions.append(("status = ?", wanted.status))
    clauses = [clause for clause, _ in conditions]
    if wanted.pinned:
        clauses.append("pinned")
    if wanted.pending:
        clauses.append(_review_in(WAITING_FOR_REVIEW))
    where = " AND ".join(clauses) or "1"
    query = f"SELECT {_SUMMARY_COLUMNS} FROM {tables} WHERE {where} ORDER BY {order} DESC LIMIT ?"
    return query, [value for _, value in conditions]
