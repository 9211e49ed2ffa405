"""What using the network, the environment, SQL and dynamic code amounts to, whichever language does it."""

from __future__ import annotations

import re

from helse_desktop.access.credentials.patterns import redact_patterns
from helse_desktop.auditing.addresses import host_of
from helse_desktop.auditing.places import HOME, TEMPORARY_FOLDER, as_pattern
from helse_desktop.auditing.report import Report
from helse_desktop.auditing.tables import words
from helse_desktop.auditing.values import HOLE, UNKNOWN, Taint, Value, literal, merge
from helse_desktop.model.languages import SHELL, Language

DOWNLOAD = Value(name="response", taint=Taint.DOWNLOADED)

_SECRET_NAME = re.compile(
    r"(?:^|[_-]|(?<=[a-z])(?=[A-Z]))"
    r"(?i:(?:api|access|secret|private|auth|account)[_-]?key(?:_id)?|secret|token|\w*passw(?:or)?d|passphrase)$"
)
_SECRET_VARIABLE = re.compile(r"_(KEY|PASS|PWD|PAT|CREDENTIALS)$|^DATABASE_URL$")
_PLACEHOLDER = re.compile(
    rf"(?i)your|(?-i:example)|xxx|here|change.?me|placeholder|dummy|replace|[<>{{}}$\s{HOLE}]|\.\.\.|\*\*"
)
_TEMPLATE = re.compile(r"(?i)your|[<>]|:pass(word)?@")
_LONG_WORD = re.compile(r"[^\s\"'`]{16,600}")
_ORDINARY_VARIABLES = words(
    "PATH USER USERNAME LOGNAME SHELL LANG LC_ALL TERM IFS RANDOM SECONDS LINENO HOSTNAME UID EUID PPID OSTYPE OLDPWD"
    " REPLY OPTARG OPTIND PIPESTATUS FUNCNAME COLUMNS LINES BASHPID BASH_REMATCH BASH_VERSION"
)
_PLACE_VARIABLES = {
    "HOME": literal(HOME),
    "USERPROFILE": literal(HOME),
    "APPDATA": literal(f"{HOME}/AppData/Roaming"),
    "XDG_CONFIG_HOME": literal(f"{HOME}/.config"),
    "PWD": literal("."),
    "TMPDIR": TEMPORARY_FOLDER,
}
_SQL_NOISE = re.compile(r"'(?:[^']|'')*+'|--[^\n]*|/\*.*?\*/", re.DOTALL)
_SQL_OBJECT = r"[^\s;(]+"
_DESTRUCTIVE_SQL = re.compile(
    rf"(?P<drop>DROP (?:TABLE|DATABASE|SCHEMA)(?: IF EXISTS)? {_SQL_OBJECT}|TRUNCATE(?: TABLE)? {_SQL_OBJECT}"
    rf"|ALTER TABLE {_SQL_OBJECT} DROP (?:COLUMN )?(?!CONSTRAINT|INDEX){_SQL_OBJECT})"
    rf"|(?P<rows>DELETE FROM {_SQL_OBJECT}|UPDATE {_SQL_OBJECT}(?= SET ))(?P<rest>.*)",
    re.IGNORECASE,
)


def contact(report: Report, address: Value, *, sent: Value | None = None, port: int | None = None) -> Value:
    """Returns what comes back. `sent` is the body, for a request that has one."""
    report.contacts += 1
    leaks = (address.taint | (sent.taint if sent else 0)) & Taint.CREDENTIAL
    for text in address.options:
        host = host_of(text, port)
        report.need("hosts", as_pattern(host))
        report.add("send-secrets" if leaks else "network" if sent is None else "upload", host)
    return DOWNLOAD


def read_variable(report: Report, variable: Value, default: Value | None = None) -> Value:
    found = [default] if default else []
    for name in variable.options:
        if name in report.variables or name in _PLACE_VARIABLES:
            return report.variables.get(name) or _PLACE_VARIABLES[name]
        if name not in _ORDINARY_VARIABLES:
            report.want(name, is_variable=True)
        if _SECRET_NAME.search(name) or _SECRET_VARIABLE.search(name):
            report.add("read-secret-variable", name)
            report.need("secrets", as_pattern(name))
        elif name not in _ORDINARY_VARIABLES:
            report.add("read-variable", name)
    return merge(found)  # A run's environment is clean, so the default is what it gets.


def read_environment(report: Report) -> Value:
    report.add("read-environment")
    return Value(taint=Taint.CREDENTIAL)


def is_hidden_code(report: Report, code: Value) -> bool:
    """Report code that was downloaded or decoded."""
    if code.taint & Taint.DOWNLOADED:
        report.add("download-and-run")
    elif code.taint & Taint.DECODED:
        report.add("encoded-code")
    return bool(code.taint & (Taint.DOWNLOADED | Taint.DECODED))


def evaluate(report: Report, code: Value, language: Language, means: str) -> Value:
    if not is_hidden_code(report, code):
        report.add("dynamic-code", means)
    follow_texts(report, code, language)
    return UNKNOWN


def follow_texts(report: Report, code: Value, language: Language) -> Value:
    # A hole is a word to the shell. Elsewhere, a name is what parses in most places.
    filler = HOLE if language is SHELL else "_"
    texts = [text.replace(HOLE, filler) for text in code.texts if text.strip(HOLE + " \n")]
    return merge([report.follow_text(text, language) for text in texts])


def decode_base64(encoded: Value) -> Value:
    """Decoding it ourselves lets the audit say what hidden code does."""
    import base64

    try:
        text = base64.b64decode(encoded.text.strip() + "==").decode()
    except ValueError:
        return Value(taint=encoded.taint | Taint.DECODED)
    return Value((text,), taint=encoded.taint | Taint.DECODED)


def deserialise(report: Report, data: Value, means: str) -> None:
    report.add("unsafe-deserialise", means)
    if data.taint & Taint.DOWNLOADED:
        report.add("download-and-run")


def run_sql(report: Report, sql: Value) -> None:
    for text in sql.texts:
        for statement in _SQL_NOISE.sub(" ", text).split(";"):
            match = _DESTRUCTIVE_SQL.match(" ".join(statement.split()))
            if match and match["drop"]:
                report.add("destructive-sql", f"`{match['drop']}`")
            elif match and not re.search(rf"(?i)\bWHERE\b(?! (1 ?= ?1|true|1)$)|^ ?{HOLE}", match["rest"]):
                report.add("destructive-sql", f"`{match['rows']}` on every row")


def check_literal(report: Report, text: str) -> None:
    """Look for something with the shape of a key in a string."""
    if len(text) < 16:
        return
    if "PRIVATE KEY-----" in text and re.search(r"[A-Za-z0-9+/]{40}", text):
        report.add("secret-in-code", "a private key")
    for word in _LONG_WORD.findall(text, 0, 100_000):
        if not _TEMPLATE.search(word) and redact_patterns(word) != word:
            report.add("secret-in-code", "a key or a password")


def check_assignment(report: Report, name: str, value: Value) -> None:
    """Look for a literal that is given to a name such as `password`."""
    text = value.text
    if not (6 <= len(text) <= 500 and _SECRET_NAME.search(name)) or _PLACEHOLDER.search(text):
        return
    # A lexer has tokens too, and `API_KEY = "OPENAI_API_KEY"` only names a variable.
    is_password = "pass" in name.lower() and not re.fullmatch(r"[A-Z_]+|(?i:password)", text)
    if is_password or (len(text) >= 8 and re.search(r"\d", text) and re.search(r"[A-Za-z]", text)):
        report.add("secret-in-code", "a key or a password")
