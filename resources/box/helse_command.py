#!/usr/bin/env python3
"""Call the databases and tools that were granted to this run."""

import argparse
import csv
import io
import json
import os
import re
import signal
import sys

sys.path.insert(0, os.path.dirname(os.path.dirname(os.path.abspath(__file__))))

import helse

# What a spreadsheet would compute. A number with a sign is only a number.
_FORMULA = re.compile(r"(?![-+](?:[.,]?\d[\d.,]*(?:[eE][-+]?\d+)?%?|Infinity|)\Z)\s*[-+=@]")


def _query(given):
    sql = sys.stdin.read() if given.sql == "-" else given.sql
    found = helse.call("query_database", name=given.name, sql=sql, max_rows=given.max_rows).data
    if given.json:
        return _show(json.dumps(found))
    has_formula = False
    for row in (found["columns"], *found["rows"]):
        cells = [json.dumps(cell) if isinstance(cell, (list, dict)) else cell for cell in row]
        inert = [f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell for cell in cells]
        has_formula = has_formula or inert != cells
        line = io.StringIO()
        csv.writer(line).writerow(inert)  # With CRLF as its line end, it quotes a cell that holds either.
        sys.stdout.write(line.getvalue()[:-2] + "\n")
    if has_formula:
        sys.stderr.write("helse: Text that looks like a formula got an apostrophe in front. --json leaves it alone.\n")
    if "notice" in found:
        sys.stderr.write(f"helse: {found['notice']}\n")
    if found["truncated"]:
        sys.stderr.write(f"helse: The result was cut after {len(found['rows']):,} rows. See --max-rows.\n")
    return None


def _schema(given):
    _show_result(helse.call("database_schema", name=given.name, table=given.table), given)


def _list(given):
    tools = helse.tools()
    _show(json.dumps(tools) if given.json else "\n".join(tool["name"] for tool in tools))


def _call(given):
    try:
        arguments = json.loads(sys.stdin.read() if given.arguments == "-" else given.arguments)
    except ValueError:
        arguments = None
    if not isinstance(arguments, dict):
        raise helse.ToolError("""Give the arguments as one JSON object, such as '{"url": "https://example.org"}'.""")
    _show_result(helse.call(given.name, arguments), given)


def _show_result(result, given):
    _show(json.dumps(result.data or {"text": result.text}) if given.json else result.text)


def _show(text):
    sys.stdout.write(text if text.endswith("\n") else text + "\n")


def _parser():
    parser = argparse.ArgumentParser(prog="helse", description=__doc__)
    topics = parser.add_subparsers(required=True, dest="topic")
    database = topics.add_parser("database", help="query, schema").add_subparsers(required=True, dest="command")
    tool = topics.add_parser("tool", help="list, call").add_subparsers(required=True, dest="command")

    def command(topic, name, act, text, *names):
        added = topic.add_parser(name, help=text, description=text)
        added.set_defaults(act=act)
        added.add_argument("--json", action="store_true", help="print one JSON value")
        for each in names:
            added.add_argument(each, metavar=each.upper())
        return added

    command(database, "query", _query, "Run one read-only statement, and print CSV.", "name", "sql").add_argument(
        "--max-rows", type=int, metavar="N"
    )
    command(database, "schema", _schema, "List the tables.", "name").add_argument("table", nargs="?", metavar="TABLE")
    command(tool, "list", _list, "List the granted tools.")
    command(tool, "call", _call, "Call a tool.", "name").add_argument(
        "arguments", nargs="?", default="{}", metavar="JSON"
    )
    return parser


def main():
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # `| head` is no error.
    given = _parser().parse_args()
    try:
        given.act(given)
    except helse.ToolError as error:
        if given.json:
            _show(json.dumps({"status": "error", "message": str(error)}))
        sys.exit(f"helse: {error}")


if __name__ == "__main__":
    main()
