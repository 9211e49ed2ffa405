"""Parses a statement, and refuses it unless all that it does is read. The database then enforces the same."""

from __future__ import annotations

import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass

import sqlglot
from sqlglot import exp
from sqlglot.dialects.dialect import Dialect
from sqlglot.errors import ParseError, SqlglotError
from sqlglot.tokenizer_core import Token, TokenType
from sqlglot.tokens import Tokenizer

from helse_desktop.base.errors import InputError, RefusedError
from helse_desktop.base.text import printable

MAX_SQL_LENGTH = 100_000
READING_PRAGMAS = frozenset(
    "table_info table_xinfo table_list index_list index_info index_xinfo foreign_key_list".split()  # noqa: SIM905
)
_DIALECTS = {"sqlite": "sqlite", "postgresql": "postgres", "mysql": "mysql"}
_ONLY_READING = "This database is read-only: send one SELECT."
_WRITING = (exp.DML, exp.DDL, exp.Drop, exp.Alter, exp.Command, exp.Into, exp.Lock, exp.Set, exp.NextValueFor)
_EXPLAIN_WORDS = re.compile(
    r"ANALY[SZ]E|VERBOSE|EXTENDED|QUERY|PLAN|FORMAT|JSON|TREE|TRADITIONAL|TEXT|XML|YAML|COSTS|SETTINGS|BUFFERS|WAL"
    r"|TIMING|SUMMARY|MEMORY|GENERIC_PLAN|TRUE|FALSE|ON|OFF|[=,]"
)
# A read-only transaction does not stop these. They reach files, other servers or other sessions, or run SQL text.
_FUNCTIONS = {
    "sqlite": r"load_extension|readfile|writefile|edit|fsdir|zipfile|fts3_tokenizer",
    "mysql": r"load_file|sys_(exec|eval|get|set)|get_lock|nextval|setval|spider_\w+",
    "postgresql": r"pg_(read_\w*file\w*|ls_\w+|stat_file|file_\w+|logdir_ls|current_logfile|hba_file_rules"
    r"|show_all_file_settings|\w*advisory\w*|(terminate|cancel)_backend|reload_conf|rotate_logfile\w*|notify|promote"
    r"|(create|drop|copy|sync|import|log|logical|backup|wal_replay|restore|clear)_\w+|switch_wal|(start|stop)_backup"
    r"|stat_(statements_)?reset\w*|replication_(origin|slot)_\w+|truncate_\w+|prewarm|background_\w+)"
    r"|lo_(import|export|create?|unlink|put|from_bytea|open|truncate\w*)|lowrite|dblink\w*|set_config|nextval|setval"
    r"|(query|cursor)_to_xml\w*|ts_stat|ts_rewrite|crosstab\d?|connectby|xpath_table|heap_force_\w+"
    r"|(brin|gin)_(\w*summarize|clean)_\w+|http|http_(get|post|put|patch|delete|head)",
}


@dataclass(frozen=True)
class Statement:
    sql: str  # what was parsed, with no comment left in it for the database to read differently
    is_query: bool  # as against SHOW, EXPLAIN and the like


def checked(untrusted_sql: str, kind: str) -> Statement:
    """Raises RefusedError for what is more than reading, and InputError for what cannot be parsed."""
    if len(untrusted_sql) > MAX_SQL_LENGTH:
        raise InputError(f"The SQL is too long: the limit is {MAX_SQL_LENGTH:,} characters.")
    if "\0" in untrusted_sql:
        raise InputError("The SQL holds a zero byte.")
    text = untrusted_sql.removeprefix("\ufeff")
    try:
        tokens = _one_statement(text, kind)
        words = [text[token.start : token.end + 1].upper() for token in tokens]
        _check_words(tokens, words, kind)
        start = _start_of_query(words, kind)
        if start is not None:
            _check_query(_spelled(text, tokens[start:]), words[start], kind)
    except ParseError as error:
        near = f' near "{printable(str(error.errors[0].get("highlight"))[:60])}"' if error.errors else ""
        raise InputError(f"The SQL has a syntax error{near}.", "What cannot be parsed is not sent.") from error
    except SqlglotError as error:
        raise InputError("The SQL cannot be read.", "Look for a quote or a comment that is not closed.") from error
    except RecursionError as error:
        raise InputError("The SQL is nested too deeply.", "Split it up with a WITH clause.") from error
    return Statement(_spelled(text, tokens), start == 0)


@functools.cache
def _tokenizer(kind: str) -> Tokenizer:
    dialect = Dialect.get_or_raise(_DIALECTS[kind])
    # The dialect's own would take all that follows a word such as EXPLAIN for one string.
    tokenizer: Tokenizer = type("Thorough", (dialect.tokenizer_class,), {"COMMANDS": set()})(dialect)
    return tokenizer


def _one_statement(text: str, kind: str) -> list[Token]:
    tokens = _tokenizer(kind).tokenize(text)
    if kind == "mysql" and any(re.match("M?!", comment) for token in tokens for comment in token.comments):
        raise RefusedError("A comment that MySQL would run is not allowed.", _ONLY_READING)
    tokens = [token for token in tokens if token.token_type is not TokenType.HINT]  # One could lift the time limit.
    while tokens and tokens[-1].token_type is TokenType.SEMICOLON:
        tokens.pop()
    if not tokens:
        raise InputError("There is no SQL to run.")
    if any(token.token_type is TokenType.SEMICOLON for token in tokens):
        raise RefusedError("Only one statement can be sent at a time.", _ONLY_READING)
    return tokens


def _spelled(text: str, tokens: Sequence[Token]) -> str:
    pieces, position = [], tokens[0].start
    for token in tokens:
        pieces += [" " if token.start > position else "", text[max(position, token.start) : token.end + 1]]
        position = max(position, token.end + 1)
    return "".join(pieces)


def _check_words(tokens: Sequence[Token], words: Sequence[str], kind: str) -> None:
    around = zip(("", *words), tokens, words, (*words[1:], ""), strict=False)
    for before, token, word, after in around:
        if word == "INTO" and words[0] in ("SELECT", "WITH", "(", "SHOW", "TABLE", "VALUES"):
            raise RefusedError("INTO is not allowed.", _ONLY_READING)
        if kind == "postgresql" and (word.startswith('U&"') or (before, word, after[:1]) == ("U", "&", '"')):
            raise RefusedError("A name written in Unicode escapes is not allowed.", "Write its letters.")
        # PostgreSQL also calls f(x) when it is written (x).f.
        is_called = after == "(" or (before == "." and kind == "postgresql")
        if is_called and re.fullmatch(_FUNCTIONS[kind], token.text, re.IGNORECASE):
            raise RefusedError(f"The function {token.text.lower()} is not allowed: it does more than read tables.")


def _start_of_query(words: Sequence[str], kind: str) -> int | None:
    """Where the query inside the statement begins, or None for a statement that only describes."""
    first = words[0]
    if first == "SHOW" and kind != "sqlite":
        return None
    if first == "PRAGMA" and kind == "sqlite":
        if len(words) > 1 and words[1].lower() in READING_PRAGMAS:
            return None
        raise RefusedError("That PRAGMA is not allowed.", f"These are: {', '.join(sorted(READING_PRAGMAS))}.")
    if first != "EXPLAIN" and not (kind == "mysql" and first in ("DESCRIBE", "DESC")):
        return 0
    if kind == "mysql" and (len(words) == 2 or (len(words) == 4 and words[2] == ".")):
        return None  # a table's columns
    start = 1
    while start < len(words) - 1 and (
        _EXPLAIN_WORDS.fullmatch(words[start])
        or words[start] == ")"
        or (words[start] == "(" and _EXPLAIN_WORDS.fullmatch(words[start + 1]))
    ):
        start += 1
    return min(start, len(words) - 1)


def _check_query(sql: str, first_word: str, kind: str) -> None:
    if first_word not in ("SELECT", "WITH", "VALUES", "TABLE", "("):
        raise RefusedError(f"A statement that starts with {printable(first_word[:30])} is not allowed.", _ONLY_READING)
    sql = f"SELECT * FROM{sql[len(first_word) :]}" if first_word == "TABLE" else sql
    tree = sqlglot.parse_one(sql, read=_DIALECTS[kind])
    if writing := tree.find(*_WRITING):
        what = "Locking rows" if isinstance(writing, exp.Lock) else f"{writing.key.upper()} inside a query"
        raise RefusedError(f"{what} is not allowed.", _ONLY_READING)
    if not isinstance(tree, exp.Query | exp.Values):
        raise RefusedError("That is not a query.", _ONLY_READING)
