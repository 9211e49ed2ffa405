"""What methods do when the audit knows little of their object: those of paths, text, tables and connections."""

from __future__ import annotations

import re

from helse_desktop.auditing import calls, effects, files, places
from helse_desktop.auditing.calls import Call, Handler, flags
from helse_desktop.auditing.tables import by_word
from helse_desktop.auditing.values import HOLE, UNKNOWN, Value, concatenate, literal, merge, record, sequence, unknown

_FIELD = re.compile(r"(?<!\{)\{(\w*)[^{}]*\}(?!\})")
_PERCENT = re.compile(r"%(?:\((\w+)\))?[-\d.]*[sdrf]")


def as_path(value: Value) -> Value:
    return Value(value.texts, "path", value.taint)


def path_attribute(path: Value, attribute: str) -> Value | None:
    if attribute == "parent":
        return as_path(path.changed(places.parent))
    if attribute == "parents":
        folders = [as_path(path.changed(places.parent))]
        while len(folders) < 6:
            folders.append(as_path(folders[-1].changed(places.parent)))
        return sequence(folders)
    if attribute == "path" or (attribute == "name" and path.name != "path"):  # of a DirEntry, or a temporary file
        return Value(path.texts)
    if attribute == "name":
        return path.changed(places.file_name)
    return None


def fill(template: Value, arguments: list[Value], named: Value, *, percent: bool) -> Value:
    """`str.format`, or the `%` operator."""
    filled = []
    for text in template.texts:
        pieces = (_PERCENT if percent else _FIELD).split(text)
        parts = [literal(pieces[0])]
        for number, (key, after) in enumerate(zip(pieces[1::2], pieces[2::2], strict=True)):
            index = int(key[:4]) if key and key.isdecimal() else number
            given = named.member(key or "") or (arguments[index] if index < len(arguments) else UNKNOWN)
            parts += [given, literal(after)]
        filled.append(concatenate(parts))
    return merge(filled)


def _formats(call: Call) -> Value | None:
    if not call.receiver.texts:
        return None
    return fill(call.receiver, list(call.arguments), record(call.keywords), percent=False)


def _splits(call: Call) -> Value | None:
    separator = call.find(0)
    if len(call.receiver.texts) != 1 or (separator and not separator.text):
        return None
    parts = call.receiver.text.split(separator.text if separator else None)
    return sequence([Value((part,), taint=call.receiver.taint) for part in parts])


def _opens(call: Call) -> Value | None:
    mode = call.find(0, "mode")
    if call.receiver.name == "path" or (mode and re.fullmatch(r"[rwax][bt+]*", mode.text)):
        return calls.opens(call.report, call.receiver, mode or UNKNOWN)
    return None


def _globs(call: Call) -> Value:
    pattern = call.find(0, "pattern") or literal("*")
    if call.name.endswith("rglob"):
        pattern = concatenate([literal("**/"), pattern])
    return sequence([as_path(files.listing(call.report, call.receiver, pattern).element())])


def _renames(call: Call) -> Value | None:
    """`rename` and `replace` are also methods of tables and of text."""
    target = call.get(0, "target")
    is_path = call.receiver.name == "path" or target.name == "path"
    if len(call.arguments) == 1 and not call.keywords and is_path:
        files.move(call.report, call.receiver, target)
        return as_path(target)
    return calls.replaces_text(call)


def _sibling(call: Call) -> Value:
    if call.name.endswith("with_suffix"):
        return as_path(concatenate([call.receiver.changed(places.without_extension), call.get(0)]))
    return as_path(places.joined([call.receiver.changed(places.parent), call.get(0)]))


def _saves(call: Call) -> None:
    """Too common a name to mean a file, unless the argument looks like one."""
    target = call.get(0, "filename", "fp")
    if target.name == "path" or re.search(r"\.\w{2,5}$|/", target.text):
        calls.writes(call)


def _writes_table(call: Call) -> None:
    name = "append" if "a" in call.get(None, "mode").text else ""
    calls.writes(Call(call.report, name, UNKNOWN, call.arguments[:1], call.keywords))


def _reads_open_file(call: Call) -> Value | None:
    if call.receiver.name == "file":
        return call.report.files.get(places.resolve(call.receiver.text, call.report.folder))
    if call.receiver.name.startswith("configparser"):
        return calls.reads(call)
    return None


def _writes_to_open(call: Call) -> None:
    if call.receiver.name == "archive":
        files.remember(call.report, call.receiver, unknown([files.read(call.report, call.get(0))]))
    elif not call.name.endswith("add"):
        calls.writes_to_open(call)


def _sends(call: Call) -> None:
    only_asks = call.name.endswith("request") and call.get(0).text.upper() in ("GET", "HEAD")
    if not only_asks and (call.receiver.name == "connection" or call.receiver.name.startswith("socket.socket")):
        address = merge((call.get(1).items or ())[:1]) if call.name.endswith("sendto") else call.receiver
        effects.contact(call.report, Value(address.texts), sent=unknown([*call.arguments, *call.keywords.values()]))


def _uploads(call: Call) -> None:
    content = calls.reads(call) if call.name.endswith("upload_file") else unknown(call.keywords.values())
    effects.contact(call.report, literal(f"{HOLE}.amazonaws.com"), sent=content)


def _empties_collection(call: Call) -> None:
    condition = call.find(0)
    is_narrowed = condition and (not condition.members or condition.members.names)
    if call.receiver.name.startswith("connection") and not is_narrowed:
        call.report.add("destructive-sql", f"`{call.name.rpartition('.')[2]}`")


def _drops_tables(call: Call) -> None:
    if re.search("sqlalchemy|metadata", call.name):
        call.report.add("destructive-sql", "`drop_all`")


def _looks_up(call: Call) -> Value | None:
    return call.receiver.member(call.get(0).text) if call.receiver.members else calls.requests_if_url(call)


def _loads_model(call: Call) -> None:
    if not call.get(0).text.startswith((".", "/")):
        effects.contact(call.report, literal("huggingface.co"))
    if call.get(None, "trust_remote_code").constant:
        call.report.add("download-and-run")


def _iterates_dictionary(call: Call) -> Value | None:
    if not call.receiver.members or call.receiver.name:
        return None
    pairs = [(literal(key), value) for key, value in call.receiver.members.names.items()]
    part = {"keys": 0, "values": 1}.get(call.name.rpartition(".")[2])
    return sequence([sequence(pair) if part is None else pair[part] for pair in pairs])


METHODS: dict[str, Handler] = by_word(
    ("expanduser resolve absolute relative_to", lambda call: as_path(call.receiver)),
    ("strip rstrip lstrip encode decode copy", calls.receiver),
    ("as_posix", lambda call: Value(call.receiver.texts)),
    ("joinpath", lambda call: as_path(places.joined([call.receiver, *call.arguments]))),
    ("with_suffix with_name with_stem", _sibling),
    ("format", _formats),
    ("join", lambda call: calls.joins_texts(call.receiver, call.get(0))),
    ("split", _splits),
    ("get", _looks_up),
    ("post put patch delete goto", calls.requests_if_url),
    ("from_pretrained", _loads_model),
    ("items keys values", _iterates_dictionary),
    ("open", _opens),
    ("glob rglob iterdir", _globs),
    ("read_text read_bytes", lambda call: files.read(call.report, call.receiver)),
    ("write_text write_bytes", lambda call: files.write(call.report, call.receiver, call.get(0))),
    ("touch symlink_to hardlink_to", lambda call: files.write(call.report, call.receiver, replaces=False)),
    ("mkdir", lambda call: files.make_folder(call.report, call.receiver)),
    ("unlink rmdir", lambda call: files.delete(call.report, call.receiver)),
    ("chmod", lambda call: files.change_mode(call.report, call.receiver, calls.mode_text(call.get(0, "mode")))),
    ("rename replace", _renames),
    ("read", _reads_open_file),
    ("write writelines add", _writes_to_open),
    ("to_csv to_excel to_json to_parquet to_pickle to_html to_feather to_hdf to_markdown", _writes_table),
    ("savefig write_csv write_parquet write_html write_image tofile to_file", _writes_table),
    ("save", _saves),
    (
        "extractall",
        lambda call: files.write(call.report, places.joined([call.find(0, "path") or literal("."), UNKNOWN])),
    ),
    ("execute executemany executescript exec_driver_sql sql", calls.runs_sql),
    ("drop drop_database drop_collection delete_many flushall flushdb", _empties_collection),
    ("drop_all", _drops_tables),
    ("send sendall sendto sendmail send_message request storbinary", _sends),
    ("upload_file upload_fileobj put_object", _uploads),
    ("delete_bucket delete_object delete_objects terminate_instances delete_db_instance", flags("destructive-remote")),
)
