"""What the functions of Node, Deno, Bun and common packages do."""

from __future__ import annotations

from helse_desktop.auditing import calls, datagrams, effects, files, places
from helse_desktop.auditing.calls import Call, Handler, flags, gives, table
from helse_desktop.auditing.distributions import npm_package_of
from helse_desktop.auditing.libraries import note_import
from helse_desktop.auditing.report import Report
from helse_desktop.auditing.shell import programs
from helse_desktop.auditing.tables import by_word
from helse_desktop.auditing.values import HOLE, UNKNOWN, Taint, Value, concatenate, literal, merge, sequence, unknown
from helse_desktop.model.languages import NPM_PREFIX, Language

ENVIRONMENT = "process.env"
# Other names for the same thing.
ALIASES = {
    "fs/promises": "fs",
    "fs.promises": "fs",
    "fs-extra": "fs",
    "graceful-fs": "fs",
    "path.posix": "path",
    "node-fetch": "fetch",
    "cross-fetch": "fetch",
    "undici.fetch": "fetch",
    "mysql2/promise": "mysql2",
    "Bun.env": ENVIRONMENT,
    "import.meta.env": ENVIRONMENT,
    "zx.$": "$",
    "bun.$": "$",
    "execa.$": "$",
    "module.require": "require",
    "process.mainModule.require": "require",
    "process.getBuiltinModule": "require",
}
_SOURCE_ENDINGS = ("", ".js", ".mjs", ".cjs", ".ts", ".mts", ".cts", "/index.js", "/index.ts")


def import_module(report: Report, specifier: Value) -> Value:
    modules = []
    for text in specifier.options:
        if HOLE in text or text.startswith("data:"):
            report.add("dynamic-import")
        elif text.startswith(("http://", "https://")):
            effects.is_hidden_code(report, effects.contact(report, literal(text)))
        elif text.startswith((".", "/")):
            modules.append(_import_file(report, places.resolve(text, places.parent(report.origin.file))))
        else:
            if not text.startswith("node:") and (package := npm_package_of(text)):
                report.need("packages", NPM_PREFIX + package)
                note_import(report, NPM_PREFIX + package)
            if text == "dotenv/config":
                files.read(report, literal(".env"))
            name = text.removeprefix("node:").removeprefix("npm:")
            modules.append(Value(name=ALIASES.get(name, name)))
    return merge(modules)


def _import_file(report: Report, path: str) -> Value:
    if path in report.files:
        effects.is_hidden_code(report, report.files[path])
    elif path.endswith(".json"):
        return files.read(report, literal(path))
    # TypeScript imports `./a.js` to mean `./a.ts`.
    for file in (*(path + ending for ending in _SOURCE_ENDINGS), path.removesuffix(".js") + ".ts"):
        language = next((each for each in Language if file.endswith(each.extensions)), None)
        if language and report.has(file):
            return report.follow_module(file, language)
    return UNKNOWN


def _starts(call: Call) -> Value:
    command, arguments = call.get(0, "cmd"), call.get(1, "args")
    if call.name.endswith("fork"):
        command = sequence([literal("node"), command])
    elif arguments.items is not None:
        command = sequence([command, *arguments.items])
        if call.get(None, "shell").constant:
            command = calls.joins_texts(literal(" "), command)
    waits = call.name.endswith("Sync")
    return unknown([programs.start(call.report, command, waits=waits, folder=call.find(None, "cwd"))])


def _evaluates(call: Call) -> Value:
    code = call.arguments[-1] if call.name == "Function" and call.arguments else call.get(0)
    return effects.evaluate(call.report, code, Language.JAVASCRIPT, f"`{call.name}`")


def _makes_buffer(call: Call) -> Value:
    encoding = call.get(1).text
    if encoding.startswith("base64"):
        return calls.decodes_base64(call)
    return calls.decodes(call) if encoding == "hex" else call.get(0)


def _joins_paths(call: Call) -> Value:
    """Unlike `resolve`, `join` does not start again at an absolute part."""
    return concatenate(call.arguments, lambda folder, name: f"{folder.rstrip('/')}/{name.lstrip('/')}")


def _lists(call: Call) -> Value:
    files.listing(call.report, call.get(0))
    return sequence([literal("*")])


def _opens(call: Call) -> Value:
    default = literal("w" if "Write" in call.name else "r")
    mode = call.get(1, "flags")
    return calls.opens(call.report, call.get(0), mode if mode.texts and len(mode.text) < 4 else default)


def _makes_url(call: Call) -> Value:
    address, base = call.get(0), call.find(1)
    if base and base.text.startswith("./"):  # relative to import.meta.url
        return places.joined([base.changed(places.parent), address])
    return base if base and "://" not in address.text else address


def _requests(call: Call) -> Value:
    if call.name.endswith(".request") and call.name.startswith("http"):  # the body is written afterwards
        calls.requests(Call(call.report, "get", UNKNOWN, call.arguments, call.keywords))
        return Value(call.get(0, "hostname", "host").texts, "connection", Taint.DOWNLOADED)
    if call.name.endswith((".post", ".put", ".patch")):  # the second argument is the body, not options
        return calls.requests(Call(call.report, call.name, call.receiver, call.arguments, {}))
    return calls.requests(call)


def _connects(call: Call) -> Value:
    if call.get(0).constant:  # net.connect(port, host)
        call = Call(call.report, call.name, UNKNOWN, [call.find(1) or literal("localhost"), call.get(0)], {})
    return calls.connects()(call) or UNKNOWN


def _pipes(call: Call) -> Value:
    target = call.get(0)
    if target.name == "file":
        files.remember(call.report, target, unknown([call.receiver]))
    elif target.name == "connection":
        effects.contact(call.report, target, sent=call.receiver)
    elif call.receiver.name == "connection" and target.name.endswith("stdin"):
        call.report.add("remote-shell")
    return target


def _forks(call: Call) -> None:
    call.report.add("fork-bomb") if call.report.is_spinning else call.report.add("start-process", "a copy of itself")


def _kills(call: Call) -> None:
    if call.get(0).name != "process.pid":
        call.report.add("kill-process", "`process.kill`")


def _listens(call: Call) -> None:
    if call.receiver.name.endswith("()"):
        call.report.add("listen")


def _splits(call: Call) -> Value | None:
    if len(call.receiver.texts) != 1 or not call.get(0).text:
        return None
    return sequence([literal(part) for part in call.receiver.text.split(call.get(0).text)])


def _both(names: str) -> str:
    return " ".join(f"{name} {name}Sync" for name in names.split())


_HTTP_METHODS = "get head options post put patch delete request"

FUNCTIONS = table(
    ("", "require import", lambda call: import_module(call.report, call.get(0))),
    ("module", "createRequire", gives(Value(name="require"))),
    ("util url Promise Object", "promisify fileURLToPath pathToFileURL resolve freeze", calls.first_argument),
    ("", "String", calls.first_argument),
    ("", "URL Request", _makes_url),
    ("path", "join", _joins_paths),
    ("path", "resolve normalize", calls.joins_paths),
    ("path", "dirname", calls.parent_folder),
    ("path", "basename", calls.base_name),
    ("os", "homedir", gives(literal(places.HOME))),
    ("os", "tmpdir", gives(places.TEMPORARY_FOLDER)),
    ("process Deno", "cwd", gives(literal("."))),
    ("process Deno", "chdir", calls.changes_folder),
    ("fs", _both("mkdtemp"), lambda call: concatenate([call.get(0), UNKNOWN])),
    ("fs Deno", _both("readFile readTextFile readJson"), calls.reads),
    ("Bun", "file", calls.reads),
    ("fs", _both("readdir opendir"), _lists),
    ("fs glob fast-glob", _both("glob") + " sync", lambda call: sequence([files.existing(call.report, call.get(0))])),
    ("fs Deno Bun", _both("writeFile appendFile truncate writeTextFile outputFile writeJson outputJson"), calls.writes),
    ("Bun", "write", calls.writes),
    ("fs", _both("open") + " createReadStream createWriteStream", _opens),
    ("fs", _both("unlink rm rmdir"), calls.deletes),
    ("Deno", _both("remove"), calls.deletes),
    ("fs", _both("remove emptyDir"), calls.deletes_tree),
    ("rimraf del", _both("rimraf") + " sync deleteAsync deleteSync", calls.deletes_tree),
    ("", "rimraf del", calls.deletes_tree),
    ("fs Deno", _both("copyFile cp copy"), calls.copies),
    ("fs Deno", _both("rename move"), calls.moves),
    ("fs Deno", _both("symlink link"), calls.links),
    ("fs Deno", _both("mkdir ensureDir mkdirp"), calls.makes_folder),
    ("fs Deno", _both("chmod"), calls.changes_mode),
    ("child_process Bun", _both("exec execFile spawn") + " fork", _starts),
    ("execa shelljs", _both("execa execaCommand") + " exec", _starts),
    ("Deno", "Command run", _starts),
    ("", "$ execa", _starts),
    ("cluster", "fork", _forks),
    ("process", "kill", _kills),
    ("process", "setuid seteuid setgid setegid", flags("privilege")),
    ("", "eval Function", _evaluates),
    ("vm", "runInThisContext runInNewContext runInContext Script compileFunction", _evaluates),
    ("Buffer buffer.Buffer", "from", _makes_buffer),
    ("", "atob", calls.decodes_base64),
    ("String zlib", "fromCharCode " + _both("gunzip inflate unzip brotliDecompress"), calls.decodes),
    ("node-serialize funcster", "unserialize deepDeserialize", flags("unsafe-deserialise")),
    ("Deno.env", "get", lambda call: effects.read_variable(call.report, call.get(0))),
    ("Deno.env", "toObject", lambda call: effects.read_environment(call.report)),
    ("dotenv", "config", lambda call: files.read(call.report, call.find(None, "path") or literal(".env"))),
    ("", "fetch axios got ky request", _requests),
    ("axios got ky superagent undici http https", _HTTP_METHODS, _requests),
    ("axios got ky", "create extend", calls.client("axios")),
    ("XMLHttpRequest()", "open", lambda call: effects.contact(call.report, call.get(1))),
    ("", "WebSocket ws", _connects),
    ("net tls net.Socket()", "connect createConnection", _connects),
    ("dns", "lookup resolve", datagrams.looks_up),
    ("pg", "Client Pool", calls.connects(5432)),
    ("mysql mysql2", "createConnection createPool", calls.connects(3306)),
    ("mongodb mongoose", "MongoClient connect", calls.connects(27017)),
    ("nodemailer", "createTransport", calls.connects(587)),
    ("", "openai openai.OpenAI", calls.uses_service("api.openai.com", "OPENAI_API_KEY")),
    ("", "@anthropic-ai/sdk", calls.uses_service("api.anthropic.com", "ANTHROPIC_API_KEY")),
    ("", "better-sqlite3 sqlite3.Database sqlite3.verbose().Database sqlite.DatabaseSync", calls.opens_database),
    ("Deno Bun", "serve listen", flags("listen")),
)
METHODS: dict[str, Handler] = by_word(
    ("toString trim filter sort slice toSorted catch finally bind", calls.receiver),
    ("join", lambda call: calls.joins_texts(call.find(0) or literal(","), call.receiver)),
    ("split", _splits),
    ("replace replaceAll", calls.replaces_text),
    ("write end send", calls.writes_to_open),
    ("pipe", _pipes),
    ("get post put patch goto", calls.requests_if_url),
    ("listen", _listens),
    ("query execute exec run prepare raw $executeRawUnsafe", calls.runs_sql),
    ("dropDatabase dropCollection dropTable flushAll", flags("destructive-sql")),
)
