"""The database's schema, as the steps that lead to it. A released step never changes: add another."""

from __future__ import annotations

import sqlite3

# Text that comes from outside (paths, keys, code, output) is kept in BLOB columns, since it need not be valid Unicode.
_FIRST = (
    """CREATE TABLE key_values (
        namespace TEXT NOT NULL, key BLOB NOT NULL, value BLOB NOT NULL,
        PRIMARY KEY (namespace, key)
    ) WITHOUT ROWID""",
    """CREATE TABLE consents (
        project BLOB NOT NULL, kind TEXT NOT NULL, digest TEXT NOT NULL,
        granted_at TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%SZ')),
        PRIMARY KEY (project, kind, digest)
    ) WITHOUT ROWID""",
    # What agents are doing. `revision` grows with every write, so that a window reads only what is new.
    """CREATE TABLE agent_steps (
        number INTEGER PRIMARY KEY AUTOINCREMENT,
        id TEXT NOT NULL UNIQUE,
        owner TEXT NOT NULL,
        is_running INTEGER NOT NULL,
        revision INTEGER NOT NULL UNIQUE,
        answer TEXT,
        step BLOB NOT NULL
    )""",
    "CREATE TABLE tool_calls (number INTEGER PRIMARY KEY AUTOINCREMENT, entry BLOB NOT NULL)",
    # A row of `runs` is all that a list needs, so listing never reads code or output.
    """CREATE TABLE runs (
        number INTEGER PRIMARY KEY AUTOINCREMENT,
        id TEXT NOT NULL UNIQUE,
        owner TEXT NOT NULL,
        project BLOB,
        started_s REAL NOT NULL,
        status TEXT NOT NULL,
        level TEXT NOT NULL,
        review TEXT NOT NULL,
        pinned INTEGER NOT NULL,
        summary BLOB NOT NULL
    )""",
    "CREATE INDEX runs_by_project ON runs (project)",
    "CREATE INDEX runs_by_status ON runs (status)",
    "CREATE INDEX runs_by_level ON runs (level)",
    "CREATE INDEX runs_by_age ON runs (started_s)",
    # SQLite uses a partial index only for a query that has the same condition, word for word.
    "CREATE INDEX runs_pinned ON runs (number) WHERE pinned",
    "CREATE INDEX runs_waiting ON runs (number) WHERE review IN ('partly_applied', 'pending')",
    """CREATE TABLE run_records (
        number INTEGER PRIMARY KEY REFERENCES runs ON DELETE CASCADE, result BLOB NOT NULL, events BLOB NOT NULL
    )""",
    # Indexing a flood of output would hold up the end of its run for seconds, while reading it takes a millisecond.
    # So a long text is indexed as three line feeds, which every search asks for as well.
    """CREATE TABLE run_texts (
        number INTEGER PRIMARY KEY REFERENCES runs ON DELETE CASCADE,
        text TEXT NOT NULL,
        indexed_text TEXT AS (iif(length(text) > 64000, char(10, 10, 10), text))
    )""",
    # Without positions the index stays small. It only narrows a search down; `run_texts` decides.
    """CREATE VIRTUAL TABLE run_trigrams USING fts5 (
        indexed_text, content = run_texts, content_rowid = number,
        tokenize = 'trigram case_sensitive 1', detail = none, columnsize = 0
    )""",
    """CREATE TRIGGER run_text_added AFTER INSERT ON run_texts BEGIN
        INSERT INTO run_trigrams (rowid, indexed_text) VALUES (new.number, new.indexed_text);
    END""",
    """CREATE TRIGGER run_text_removed AFTER DELETE ON run_texts BEGIN
        INSERT INTO run_trigrams (run_trigrams, rowid, indexed_text) VALUES ('delete', old.number, old.indexed_text);
    END""",
)

MIGRATIONS: tuple[tuple[str, ...], ...] = (_FIRST,)


def latest_version() -> int:
    return len(MIGRATIONS)


def version_of(connection: sqlite3.Connection) -> int:
    return int(connection.execute("PRAGMA user_version").fetchone()[0])


def migrate(connection: sqlite3.Connection) -> None:
    """Take the missing steps, all or none."""
    connection.execute("BEGIN IMMEDIATE")
    with connection:
        for version in range(version_of(connection), latest_version()):
            for statement in MIGRATIONS[version]:
                connection.execute(statement)
            connection.execute(f"PRAGMA user_version = {version + 1}")
