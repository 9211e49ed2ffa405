"""A call to a library function, and the building blocks of the tables that say what such calls do."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from helse_desktop.auditing import effects, files, places
from helse_desktop.auditing.addresses import is_url
from helse_desktop.auditing.report import Report
from helse_desktop.auditing.values import UNKNOWN, Taint, Value, concatenate, literal, merge, taint_of, unknown

_SENDING_METHODS = ("POST", "PUT", "PATCH", "DELETE")


@dataclass(frozen=True)
class Call:
    report: Report
    name: str
    receiver: Value
    arguments: Sequence[Value]
    keywords: Mapping[str, Value]  # in JavaScript, the members of the options object

    def find(self, index: int | None, *names: str) -> Value | None:
        for name in names:
            if name in self.keywords:
                return self.keywords[name]
        return self.arguments[index] if index is not None and index < len(self.arguments) else None

    def get(self, index: int | None, *names: str) -> Value:
        return self.find(index, *names) or UNKNOWN

    def make(self, handler: Handler) -> Value | None:
        contacts = self.report.contacts
        result = handler(self)
        if self.report.contacts > contacts:  # That says more than the name of its library would.
            self.report.explained.add(self.name.partition(".")[0].partition("(")[0])
        return result

    @property
    def taint(self) -> int:
        return taint_of([self.receiver, *self.arguments, *self.keywords.values()])


# Returns the call's result, or None when that is unknown.
Handler = Callable[[Call], Value | None]


def table(*rows: tuple[str, str, Handler]) -> dict[str, Handler]:
    """Each row is (modules, functions, handler), and covers every one of its functions in every one of its modules."""
    return {
        f"{module}.{function}" if module else function: handler
        for modules, functions, handler in rows
        for module in modules.split() or [""]
        for function in functions.split()
    }


def flags(rule: str) -> Handler:
    return lambda call: call.report.add(rule, f"`{call.name}`")


def gives(value: Value) -> Handler:
    return lambda _: value


def first_argument(call: Call) -> Value:
    return call.get(0)


def receiver(call: Call) -> Value:
    return call.receiver


def decodes(call: Call) -> Value:
    return Value(taint=call.taint | Taint.DECODED)


def decodes_base64(call: Call) -> Value:
    return effects.decode_base64(call.get(0))


def joins_paths(call: Call) -> Value:
    return places.joined(list(call.arguments))


def parent_folder(call: Call) -> Value:
    return call.get(0).changed(places.parent)


def base_name(call: Call) -> Value:
    return call.get(0).changed(lambda path: path.rpartition("/")[2])


def joins_texts(separator: Value, parts: Value) -> Value:
    if not parts.items or (len(parts.items) == 1 and not parts.items[0].texts):
        return unknown([parts])
    return concatenate([piece for part in parts.items for piece in (separator, part)][1:])


def replaces_text(call: Call) -> Value | None:
    old, new = call.get(0), call.get(1)
    if not (call.receiver.texts and old.texts and old.text):
        return None
    return call.receiver.changed(lambda text: text.replace(old.text, new.text[:200], 100))


def reads(call: Call) -> Value:
    source = call.get(0, "path", "file", "filename", "filepath_or_buffer", "fp", "io", "fname")
    # An open file was reported where it was opened, and a buffer is no file.
    return files.read(call.report, source) if source.name in ("", "path") else unknown([source])


def writes(call: Call) -> None:
    target = call.find(0, "path", "file", "filename", "fname", "path_or_buf", "excel_writer", "fp")
    if target and target.name in ("", "path") and target.constant is None:
        files.write(call.report, target, call.get(1), replaces="append" not in call.name)


def deletes(call: Call) -> None:
    is_recursive = call.name.endswith(("rmtree", "remove_tree")) or bool(call.get(None, "recursive").constant)
    files.delete(call.report, call.get(0, "path", "name"), recursive=is_recursive)


def deletes_tree(call: Call) -> None:
    files.delete(call.report, call.get(0), recursive=True)


def copies(call: Call) -> None:
    files.copy(call.report, call.get(0, "src"), call.get(1, "dst"))


def moves(call: Call) -> None:
    files.move(call.report, call.get(0, "src"), call.get(1, "dst"))


def links(call: Call) -> None:
    files.write(call.report, call.get(1, "dst"), replaces=False)


def makes_folder(call: Call) -> None:
    files.make_folder(call.report, call.get(0, "path", "name"))


def changes_folder(call: Call) -> None:
    files.change_folder(call.report, call.get(0, "path"))


def changes_mode(call: Call) -> None:
    files.change_mode(call.report, call.get(0, "path"), mode_text(call.get(1, "mode")))


def mode_text(mode: Value) -> str:
    return mode.text if mode.constant is None else f"{mode.constant:o}"


def opens(report: Report, target: Value, mode: Value) -> Value:
    """The open file keeps its path, so that what is written to it later can be remembered."""
    letters = "".join(mode.texts).partition(":")[0]
    content = UNKNOWN
    if not set(letters) & set("wax") or "+" in letters:
        content = files.read(report, target)
    if set(letters) & set("wax+"):
        files.write(report, target, replaces=not set(letters) & set("ax"))
    return Value(target.texts, "file", content.taint)


def writes_to_open(call: Call) -> None:
    if call.receiver.name == "file":
        files.remember(call.report, call.receiver, call.get(0))
    elif call.receiver.name == "connection":
        effects.contact(call.report, call.receiver, sent=call.get(0))


def requests(call: Call) -> Value:
    """A request in the manner of requests, httpx, fetch and axios."""
    method, position = call.name.rpartition(".")[2].upper(), 0
    if method in ("REQUEST", "STREAM", "HTTP_REQUEST") and len(call.arguments) > 1 and not is_url(call.get(0).text):
        method, position = call.get(0).text.upper(), 1
    method = (call.find(None, "method") or literal(method)).text.upper()
    address = call.get(position, "url", "uri", "hostname", "host")
    if call.receiver.texts and not is_url(address.text):  # a client with a base URL
        address = Value(call.receiver.texts, taint=address.taint)
    address = address._replace(taint=address.taint | call.get(None, "params").taint)
    body = [call.keywords[name] for name in ("data", "json", "files", "body", "content") if name in call.keywords]
    if method in _SENDING_METHODS and not body:
        body = [merge(call.arguments[position + 1 : position + 2])]
    port = call.get(None, "port").constant
    return effects.contact(call.report, address, sent=merge(body) if body else None, port=port)


def requests_if_url(call: Call) -> Value | None:
    """On an object that the audit does not know, such as a browser, the argument gives it away."""
    return requests(call) if is_url(call.get(0, "url").text) else None


def client(kind: str) -> Handler:
    """An object whose methods are those of the module `kind`."""
    return lambda call: Value(call.get(None, "base_url", "baseURL", "prefixUrl").texts, kind)


def connects(default_port: int | None = None) -> Handler:
    def handle(call: Call) -> Value:
        address, port = call.get(0, "host", "hostname", "url", "dsn"), call.get(1, "port").constant
        if pair := address.items:
            address, port = pair[0], pair[-1].constant
        if not call.arguments and not address.texts and default_port and not call.keywords.keys() & {"host", "url"}:
            address = literal("localhost")
        effects.contact(call.report, address, port=port or default_port)
        suffix = f":{port or default_port}" if (port or default_port) and not is_url(address.text) else ""
        return Value(tuple(text + suffix for text in address.options), "connection", Taint.DOWNLOADED)

    return handle


def uses_service(host: str, variable: str = "") -> Handler:
    """A client library that knows its own host, and takes its key from `variable` unless it is given one."""

    def handle(call: Call) -> Value:
        if variable and not call.find(None, "api_key", "apiKey"):
            effects.read_variable(call.report, literal(variable))
        address = call.find(None, "base_url", "baseURL", "endpoint_url") or literal(host)
        effects.contact(call.report, address, sent=UNKNOWN if variable else None)
        return Value(name="service", taint=Taint.DOWNLOADED)

    return handle


def runs_sql(call: Call) -> None:
    if not call.receiver.taint & Taint.IN_MEMORY:
        effects.run_sql(call.report, call.get(0, "sql", "query", "text"))


def opens_database(call: Call) -> Value:
    address = call.get(0, "database", "url")
    if is_url(address.text):
        effects.contact(call.report, address)
        return Value(name="database")
    path = address.changed(lambda text: text.removeprefix("sqlite://").removeprefix("/") if "://" in text else text)
    if path.text in (":memory:", "") or not (call.arguments or call.keywords):
        return Value(name="database", taint=Taint.IN_MEMORY)
    files.read(call.report, path)
    files.write(call.report, path, replaces=False)
    return Value(name="database")
