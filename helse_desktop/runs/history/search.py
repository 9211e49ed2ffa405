"""Turns a run into searchable text, and whatever a person types into terms to look for in it.

A term matches anywhere, also inside a word, in any letter case. No query is invalid. The only operators ask what a run
was seen to do, as in `read:data.csv`, and match a whole name or the last parts of a path.
"""

from __future__ import annotations

import io
import re
from collections.abc import Iterator

from helse_desktop.base.errors import InputError
from helse_desktop.base.terminal.codes import without_escapes
from helse_desktop.model.observed import Observed
from helse_desktop.model.results import RunResult

MAX_QUERY_LENGTH = 10_000
_MAX_TERMS = 200
_MAX_TRIGRAMS = 24  # More would barely narrow the search, and each costs a walk of the index.
_TOO_LONG_TO_INDEX = "\n\n\n"  # what the schema puts in the index for such a text

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_SEEN = re.compile(r"(read|ran|host|missed):(?:\.?/)?(.+)")
_TERM = re.compile(r'"([^"\n]+)"(?!\S)|(\S+)')


def searchable_text(result: RunResult) -> str:
    output = without_escapes(f"{result.stdout}\n{result.stderr}")
    paths = (change.path for change in result.changes)
    text = _fold("\n".join([result.id, result.given_title, result.name, result.message, result.code, output, *paths]))
    text = "\n".join([text, *_seen_lines(result.observed)])
    # No term reaches over a line end, so a repeated line adds nothing. Going line by line lets the window's thread
    # have its turn, which one call of `dict.fromkeys` on a flood would not.
    return "".join({line: None for line in io.StringIO(text, newline="\n")})  # noqa: C420


def terms_of(query: str) -> list[str]:
    """Words, and phrases in double quotes. A run has to hold them all."""
    if len(query) > MAX_QUERY_LENGTH:
        raise InputError(f"The search text is too long: the limit is {MAX_QUERY_LENGTH:,} characters.")
    terms = dict.fromkeys(_as_stored(phrase or word) for phrase, word in _TERM.findall(_fold(query)))
    return sorted(terms, key=len, reverse=True)[:_MAX_TERMS]


def index_query(terms: list[str]) -> str:
    """An FTS5 query that every matching run satisfies. Empty when the terms are too short for the index."""
    trigrams = list(dict.fromkeys(term[at : at + 3] for term in terms for at in range(len(term) - 2)))
    step = len(trigrams) // _MAX_TRIGRAMS + 1
    all_of_them = " AND ".join('"' + trigram.replace('"', '""') + '"' for trigram in trigrams[::step])
    return f'({all_of_them}) OR "{_TOO_LONG_TO_INDEX}"' if trigrams else ""


def _seen_lines(observed: Observed) -> Iterator[str]:
    """Each ends in capitals, which all other text has lost. So a program cannot print one."""
    seen = {
        "read": observed.read,
        "ran": observed.ran,
        "host": [contact.host for contact in observed.connections],
        "missed": [miss.path for miss in observed.missed],
    }
    return (_as_stored(f"{kind}:{_fold(name)}".replace("\n", " ")) for kind, names in seen.items() for name in names)


def _as_stored(term: str) -> str:
    found = _SEEN.fullmatch(term)
    return f"/{found[2]} {found[1].upper()}" if found else term


def _fold(text: str) -> str:
    return _UNSTORABLE.sub("\ufffd", text).casefold()
