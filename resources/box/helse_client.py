"""Call the databases and tools that were granted to this run. They run outside the sandbox, with their credentials.

import helse
frame = helse.query("shop", "SELECT * FROM orders", max_rows=100_000).to_pandas()
page = helse.fetch_url("https://example.org")
result = helse.call("tracker__find_tickets", text="crash")
"""

import base64
import json
import os
import socket
import warnings
from collections import namedtuple

__all__ = [
    "Response",
    "Result",
    "Rows",
    "ToolError",
    "call",
    "fetch_url",
    "http_request",
    "query",
    "schema",
    "tools",
    "web_search",
]

Result = namedtuple("Result", "text data content")
Result.__doc__ = "A tool's answer as text, as structured data if it has any, and as an attached server's own blocks."


class ToolError(Exception):
    """The call was refused, or it failed."""


class Rows:
    """What a query found. It iterates over its rows."""

    def __init__(self, columns, rows, truncated):
        self.columns = columns
        self.rows = rows
        self.truncated = truncated

    def __iter__(self):
        return iter(self.rows)

    def __len__(self):
        return len(self.rows)

    def __getitem__(self, index):
        return self.rows[index]

    def __repr__(self):
        return f"Rows(columns={self.columns!r}, rows={self.rows!r}, truncated={self.truncated!r})"

    def to_dicts(self):
        return [dict(zip(self.columns, row)) for row in self.rows]

    def to_pandas(self):
        import pandas

        return pandas.DataFrame(self.rows, columns=self.columns)


class Response:
    def __init__(self, found):
        self.url = found["url"]
        self.status = found["status"]
        self.headers = found["headers"]
        self.truncated = found["truncated"]
        self.content = base64.b64decode(found["body"]) if found["base64"] else found["body"].encode()
        self.text = self.content.decode(errors="replace")

    def __repr__(self):
        return f"<Response {self.status} from {self.url}>"

    def json(self):
        return json.loads(self.text)


def tools():
    """Each granted tool's name, description and input_schema."""
    return _ask({"list": True})["tools"]


def call(tool, arguments=None, /, **named):
    """Call any granted tool. Returns a Result, or raises ToolError."""
    return Result(**_ask({"call": tool, "arguments": {**(arguments or {}), **named}}))


def query(database, sql, max_rows=None):
    """Run one read-only statement. It warns when rows were left out, since sums over them would be wrong."""
    found = call("query_database", name=database, sql=sql, max_rows=max_rows).data
    if "notice" in found:
        warnings.warn(found.pop("notice"), stacklevel=2)
    rows = Rows(**found)
    if rows.truncated and len(rows) != max_rows:
        advice = "Raise max_rows" if max_rows is None else "Select less"
        warnings.warn(f"The result was cut after {len(rows):,} rows. {advice}, or aggregate in SQL.", stacklevel=2)
    return rows


def schema(database, table=None):
    """The tables, each with its name, kind and columns."""
    return call("database_schema", name=database, table=table).data["tables"]


def fetch_url(url):
    """The page as Markdown."""
    return call("fetch_url", url=url).text


def web_search(query, limit=None):
    """The results, each with its title, url and snippet."""
    return call("web_search", query=query, limit=limit).data["results"]


def http_request(method, url, headers=None, body=None):
    """`body` is text, or a dict or a list to send as JSON. A granted secret is added on the way."""
    return Response(call("http_request", method=method, url=url, headers=headers, body=body).data)


def _ask(request):
    port, _, token = os.environ.get("HELSE_TOOL_DOOR", "").partition(":")
    if not token:
        raise ToolError("This run was granted no tools. Run it with --database NAME or --tool NAME.")
    message = (token + json.dumps(request, default=_plain) + "\n").encode()
    try:
        with socket.create_connection(("127.0.0.1", int(port)), None) as connection:
            connection.sendall(message)
            with connection.makefile("rb") as answers:
                answer = json.loads(answers.readline())
    except (OSError, ValueError):
        raise ToolError("Helse does not answer: the run that granted these tools has ended.") from None
    if "error" in answer:
        raise ToolError(answer["error"]) from None
    return answer


def _plain(value):
    if hasattr(value, "tolist"):  # NumPy's numbers and arrays
        return value.tolist()
    raise TypeError(f"A tool takes JSON, which has no {type(value).__name__}.")
