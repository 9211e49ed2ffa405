"""What the functions of Python's standard library and of common packages do."""

from __future__ import annotations

import re

from helse_desktop.auditing import calls, datagrams, effects, files, places
from helse_desktop.auditing.calls import Call, flags, gives, table
from helse_desktop.auditing.python.imports import import_module
from helse_desktop.auditing.python.magics import is_harmless
from helse_desktop.auditing.python.methods import as_path
from helse_desktop.auditing.values import (
    HOLE,
    UNKNOWN,
    Taint,
    Value,
    concatenate,
    literal,
    merge,
    record,
    sequence,
    unknown,
)
from helse_desktop.model.languages import Language

ENVIRONMENT = "os.environ"
ATTRIBUTES = {
    "sys.executable": literal("python"),
    "os.sep": literal("/"),
    "os.path.sep": literal("/"),
    "os.curdir": literal("."),
    "os.pardir": literal(".."),
    "os.devnull": literal("/dev/null"),
    "os.environb": Value(name=ENVIRONMENT),
    "os.O_WRONLY": literal("w"),
    "os.O_RDWR": literal("+"),
}


def _opens(call: Call) -> Value | None:
    target = call.get(0, "file", "filename", "name", "path")
    if target.constant is not None or target.name not in ("", "path"):  # a descriptor, or a buffer
        return None
    mode = call.find(1, "mode", "flags") or literal("r")
    opened = calls.opens(call.report, target, mode if mode.texts or call.name == "os.open" else literal("a+"))
    return opened._replace(name="archive") if call.name.startswith(("zipfile", "tarfile")) else opened


def _adds_option(call: Call) -> None:
    """A run without arguments gets the defaults, and those are what a person would not think to check."""
    spellings = sorted((argument.text for argument in call.arguments), key=lambda text: not text.startswith("--"))
    if spellings and (default := call.find(None, "default")):
        name = (call.find(None, "dest") or literal(spellings[0])).text.lstrip("-").replace("-", "_")
        call.report.options[name] = as_path(default) if call.get(None, "type").name == "pathlib.Path" else default


def _lists(call: Call) -> Value:
    folder = call.find(0, "path", "top") or literal(".")
    paths = files.listing(call.report, folder, literal("**/*" if call.name == "os.walk" else "*"))
    names = sequence([literal("*")])
    if call.name == "os.walk":
        return sequence([sequence([places.joined([folder, literal("**")]), names, names])])
    return names if call.name == "os.listdir" else sequence([as_path(paths.element())])


def _globs(call: Call) -> Value:
    pattern = places.joined([call.find(None, "root_dir") or literal(""), call.get(0, "pathname")])
    files.listing(call.report, pattern.changed(places.parent))
    return sequence([files.existing(call.report, pattern)])


def _makes_temporary(call: Call) -> Value:
    folder = call.find(None, "dir")
    path = places.joined([folder, UNKNOWN]) if folder else places.TEMPORARY_FILE
    if call.name.endswith("mkstemp"):
        return sequence([Value(constant=3), path])
    return path._replace(name="file") if call.name.endswith("File") else path


def _archives(call: Call) -> None:
    content = files.read(call.report, call.find(2, "root_dir") or literal("."))
    files.write(call.report, concatenate([call.get(0, "base_name"), literal("."), UNKNOWN]), content)


def _edits_in_place(call: Call) -> Value:
    if call.get(1, "inplace").constant:
        files.write(call.report, call.get(0, "files"))
    return files.read(call.report, call.get(0, "files"))


def _starts(call: Call) -> Value:
    from helse_desktop.auditing.shell import programs

    command = call.get(0, "args", "cmd", "command")
    if call.name.startswith(("os.exec", "os.spawn", "os.posix_spawn")):
        program, *rest = call.arguments[call.name.startswith("os.spawn") :] or [UNKNOWN]
        command = sequence([program, *((rest[0].items or ()) if rest and rest[0].items else rest)[1:]])
    elif call.name.endswith("subprocess_exec"):
        command = sequence(call.arguments)
    elif command.name == "path":
        command = sequence([command])
    if (code := call.find(None, "input")) and command.items:
        programs.run(call.report, command.items, code)
    waits = not call.name.endswith(("Popen", "popen"))
    return unknown([programs.start(call.report, command, waits=waits, folder=call.find(None, "cwd"))])


def _runs_magic(call: Call) -> None:
    if not is_harmless(name := call.get(0).text.partition(" ")[0]):
        call.report.add("not-analysed", f"the audit does not know what the magic `%{name[:40]}` does here")


def _forks(call: Call) -> None:
    if call.report.is_spinning:
        call.report.add("fork-bomb")
    elif "fork" in call.name:
        call.report.add("start-process", "a copy of itself")


def _redirects(call: Call) -> None:
    if call.get(0).name.startswith(("socket", "connection")):
        call.report.add("remote-shell")


def _kills(call: Call) -> None:
    if call.get(0).name != "os.getpid()" and call.get(1).constant != 0:
        call.report.add("kill-process", f"`{call.name}`")


def _evaluates(call: Call) -> Value:
    return effects.evaluate(call.report, call.get(0), Language.PYTHON, f"`{call.name}`")


def _imports(call: Call) -> Value:
    modules = []
    for name in call.get(0, "name").options:
        if HOLE in name:
            if not effects.is_hidden_code(call.report, call.get(0)):
                call.report.add("dynamic-import")
        elif not name.startswith("."):
            module = import_module(call.report, name)
            is_top = call.name.endswith("__import__") and module.name and not call.find(3, "fromlist")
            modules.append(Value(name=name.partition(".")[0]) if is_top else module)
    return merge(modules)


def _loads_code(call: Call) -> None:
    file = call.get(call.name.endswith("location"))
    if not effects.is_hidden_code(call.report, call.report.files.get(places.resolve(file.text), UNKNOWN)):
        call.report.add("dynamic-import", f"code from {file.text}" if file.texts else HOLE)


def _deserialises(call: Call) -> None:
    loader = call.get(1, "Loader").name
    if call.name.startswith("yaml.load") and re.search("Safe|Base", loader):
        return
    if call.name == "torch.load" and call.get(None, "weights_only").constant:
        return
    data = call.get(0) if call.name.endswith("loads") or call.name.startswith("yaml") else calls.reads(call)
    if call.name != "numpy.load" or call.get(2, "allow_pickle").constant:
        effects.deserialise(call.report, data, f"`{call.name}`")


def _dumps(call: Call) -> None:
    target = call.get(1, "filename", "f")
    if target.name in ("", "path"):
        files.write(call.report, target)


def _copies_stream(call: Call) -> None:
    files.remember(call.report, call.get(1), unknown([call.get(0)]))


def _opens_url(call: Call) -> Value:
    request = call.get(0, "url")
    if request.text.startswith("file:"):
        return files.read(call.report, request)
    body = call.find(1, "data") if call.name.endswith("urlopen") else None
    content = effects.contact(call.report, request._replace(taint=0), sent=body or request.member("data"))
    if call.name.endswith("urlretrieve"):
        files.write(call.report, call.find(1, "filename") or places.TEMPORARY_FILE, content)
    if request.taint & Taint.CREDENTIAL:
        effects.contact(call.report, request)
    return content


def _describes_request(call: Call) -> Value:
    body, address = call.find(1, "data"), call.get(0, "url")
    return record({"data": body} if body else {})._replace(texts=address.texts, taint=address.taint)


def _reads_variable(call: Call) -> Value:
    return effects.read_variable(call.report, call.get(0, "key"), call.find(1, "default"))


def _reads_dotenv(call: Call) -> Value:
    path = call.get(0, "dotenv_path")
    return files.read(call.report, path if path.texts else literal(".env"))


def _reads_keyring(call: Call) -> Value:
    call.report.add("read-credentials", "a browser's cookies" if "cookie" in call.name else "the keyring")
    return Value(taint=Taint.CREDENTIAL)


def _gets_attribute(call: Call) -> Value | None:
    owner, attribute = call.get(0), call.get(1)
    if owner.name in ("os", "shutil", "subprocess", "builtins", "__builtins__") and HOLE in attribute.text:
        call.report.add("dynamic-code", f"`getattr({owner.name}, …)`")
    elif owner.name:
        return Value(name=qualified(owner.name, attribute.text))
    return owner.member(attribute.text)


def qualified(owner: str, attribute: str) -> str:
    return attribute if owner in ("builtins", "__builtins__") else f"{owner}.{attribute}"


def _runs_git(call: Call) -> None:
    """GitPython turns `repo.git.reset(hard=True)` into `git reset --hard`."""
    from helse_desktop.auditing.shell import programs

    options = [literal("-" * min(len(name), 2) + name.replace("_", "-")) for name in call.keywords]
    action = call.name.rpartition(".")[2].removesuffix("_from")
    programs.run(call.report, [literal("git"), literal(action), *options, *call.arguments])


def _runs_pip(call: Call) -> None:
    from helse_desktop.auditing.shell import programs

    programs.run(call.report, [literal("pip"), *(call.get(0).items or ())])


def _pairs(call: Call) -> Value:
    elements = [argument.element() for argument in call.arguments]
    return sequence([sequence([UNKNOWN, *elements[:1]] if call.name == "enumerate" else elements)])


def _collects(call: Call) -> Value:
    source = call.get(0)
    if source.name == ENVIRONMENT:
        return source
    return source if source.items else unknown(call.arguments)


_SUBPROCESS = "run call check_call check_output Popen getoutput getstatusoutput"
_OS_PROCESSES = "system popen execl execlp execle execv execve execvp execvpe spawnl spawnlp spawnv spawnvp posix_spawn"
_TABLES = "csv table excel json parquet feather html xml fwf hdf orc stata"

FUNCTIONS = table(
    ("", "open", _opens),
    ("io os codecs gzip bz2 lzma tarfile aiofiles wave", "open", _opens),
    ("zipfile h5py", "ZipFile File", _opens),
    ("pathlib", "Path PurePath PosixPath PurePosixPath", lambda call: as_path(calls.joins_paths(call))),
    ("pathlib.Path", "home", gives(as_path(literal(places.HOME)))),
    ("pathlib.Path", "cwd", gives(as_path(literal(".")))),
    ("os", "getcwd", gives(literal("."))),
    ("os.path", "join", calls.joins_paths),
    ("os.path", "expanduser expandvars abspath realpath normpath relpath", calls.first_argument),
    ("os.path", "dirname", calls.parent_folder),
    ("os.path", "basename", calls.base_name),
    ("os.path", "splitext", lambda call: sequence([call.get(0).changed(places.without_extension), UNKNOWN])),
    ("os", "fspath fsdecode", calls.first_argument),
    ("", "str", lambda call: Value(call.get(0).texts, taint=call.taint)),
    ("", "compile", calls.first_argument),
    ("shlex textwrap sqlalchemy", "quote dedent text", calls.first_argument),
    ("shlex", "split", calls.first_argument),
    ("shlex", "join", lambda call: calls.joins_texts(literal(" "), call.get(0))),
    ("shutil", "which", calls.first_argument),
    ("urllib.parse", "urljoin", calls.first_argument),
    ("", "list tuple set sorted reversed iter", _collects),
    ("tqdm", "tqdm", _collects),
    ("", "enumerate zip", _pairs),
    ("", "next", lambda call: call.get(0).element()),
    ("argparse.ArgumentParser()", "add_argument", _adds_option),
    ("argparse.ArgumentParser()", "parse_args", lambda call: record(call.report.options)._replace(name="options")),
    ("click", "option argument", _adds_option),
    ("", "getattr", _gets_attribute),
    ("os", "listdir scandir walk", _lists),
    ("glob", "glob iglob", _globs),
    ("tempfile", "mkdtemp mkstemp mktemp TemporaryDirectory NamedTemporaryFile TemporaryFile", _makes_temporary),
    ("tempfile", "gettempdir", gives(places.TEMPORARY_FOLDER)),
    ("os", "remove unlink rmdir removedirs", calls.deletes),
    ("shutil send2trash distutils.dir_util", "rmtree send2trash remove_tree", calls.deletes),
    ("shutil", "copy copy2 copyfile copytree unpack_archive", calls.copies),
    ("shutil", "copyfileobj", _copies_stream),
    ("shutil", "make_archive", _archives),
    ("os shutil", "rename renames replace move", calls.moves),
    ("os", "symlink link", calls.links),
    ("os", "mkdir makedirs", calls.makes_folder),
    ("os", "truncate", calls.writes),
    ("os contextlib", "chdir", calls.changes_folder),
    ("os", "chmod lchmod", calls.changes_mode),
    ("os shutil", "chown", lambda call: files.change_mode(call.report, call.get(0), "")),
    ("fileinput", "input FileInput", _edits_in_place),
    ("pandas polars", " ".join(f"read_{kind} scan_{kind}" for kind in _TABLES.split()), calls.reads),
    ("numpy", "loadtxt genfromtxt fromfile", calls.reads),
    ("cv2 imageio matplotlib.pyplot PIL.Image fitz pdfplumber", "imread open", calls.reads),
    ("openpyxl pypdf PyPDF2 xml.etree.ElementTree pandas", "load_workbook PdfReader parse ExcelFile", calls.reads),
    ("numpy", "save savez savez_compressed savetxt", calls.writes),
    ("cv2 imageio matplotlib.pyplot pandas logging", "imwrite imsave ExcelWriter FileHandler", calls.writes),
    ("logging", "basicConfig", calls.writes),
    ("joblib torch", "dump save", _dumps),
    ("sqlite3 duckdb aiosqlite sqlalchemy", "connect create_engine", calls.opens_database),
    ("subprocess", _SUBPROCESS, _starts),
    ("os", _OS_PROCESSES, _starts),
    ("", "get_ipython", gives(Value(name="ipython"))),
    ("IPython", "get_ipython", gives(Value(name="ipython"))),
    ("ipython", "system getoutput system_raw system_piped", _starts),
    ("ipython", "run_line_magic run_cell_magic magic", _runs_magic),
    ("ipython", "run_cell ex ev", _evaluates),
    ("asyncio", "create_subprocess_exec create_subprocess_shell", _starts),
    ("pty pexpect", "spawn run", _starts),
    ("os pty", "fork forkpty", _forks),
    ("multiprocessing threading", "Process().start Thread().start", _forks),
    ("os", "dup2", _redirects),
    ("os", "kill killpg", _kills),
    ("psutil", "Process().kill Process().terminate", flags("kill-process")),
    ("os", "setuid seteuid setgid setegid setreuid setresuid chroot", flags("privilege")),
    ("crontab", "CronTab", flags("scheduled-job")),
    ("winreg", "SetValue SetValueEx DeleteKey DeleteValue", flags("system-change")),
    ("", "eval exec", _evaluates),
    ("", "__import__", _imports),
    ("importlib", "import_module __import__", _imports),
    ("runpy ctypes ctypes.cdll", "run_path run_module CDLL LoadLibrary", _loads_code),
    ("importlib.util", "spec_from_file_location", _loads_code),
    ("base64", "b64decode standard_b64decode urlsafe_b64decode decodebytes", calls.decodes_base64),
    ("base64 binascii", "b32decode b16decode b85decode a85decode unhexlify a2b_base64", calls.decodes),
    ("zlib gzip bz2 lzma codecs bytes bytearray", "decompress decode fromhex", calls.decodes),
    ("", "chr", calls.decodes),
    ("pickle _pickle dill cloudpickle marshal joblib torch numpy", "load loads Unpickler", _deserialises),
    ("yaml", "load load_all unsafe_load unsafe_load_all", _deserialises),
    ("pandas shelve jsonpickle", "read_pickle", _deserialises),
    ("shelve", "open", _deserialises),
    ("jsonpickle", "decode", _deserialises),
    ("os", "getenv", _reads_variable),
    (ENVIRONMENT, "get pop", _reads_variable),
    (ENVIRONMENT, "copy", calls.receiver),
    (ENVIRONMENT, "items keys values", lambda call: effects.read_environment(call.report)),
    ("dotenv", "load_dotenv dotenv_values", _reads_dotenv),
    ("keyring browser_cookie3", "get_password get_credential load chrome firefox", _reads_keyring),
    ("requests httpx urllib3", "get head options post put patch delete request stream", calls.requests),
    (
        "requests httpx aiohttp urllib3",
        "Session session Client AsyncClient ClientSession PoolManager",
        calls.client("httpx"),
    ),
    ("helse", "fetch_url http_request", calls.requests),
    ("urllib.request", "urlopen urlretrieve build_opener().open", _opens_url),
    ("urllib.request", "Request", _describes_request),
    ("http.client", "HTTPConnection HTTPSConnection", calls.connects()),
    ("socket socket.socket()", "create_connection connect connect_ex", calls.connects()),
    ("socket", "gethostbyname gethostbyname_ex getaddrinfo", datagrams.looks_up),
    ("socket", "socket", datagrams.makes_socket),
    (datagrams.SOCKET, "connect connect_ex sendto", datagrams.uses_socket),
    ("asyncio websockets websocket", "open_connection connect create_connection", calls.connects()),
    ("ftplib", "FTP FTP_TLS", calls.connects(21)),
    ("smtplib", "SMTP SMTP_SSL", calls.connects(25)),
    ("imaplib", "IMAP4 IMAP4_SSL", calls.connects(993)),
    ("paramiko.SSHClient()", "connect", calls.connects(22)),
    ("psycopg psycopg2 asyncpg", "connect", calls.connects(5432)),
    ("pymysql MySQLdb mysql.connector", "connect", calls.connects(3306)),
    ("pymongo", "MongoClient", calls.connects(27017)),
    ("redis", "Redis StrictRedis from_url", calls.connects(6379)),
    ("webbrowser feedparser wget", "open parse download", calls.requests),
    ("openai", "OpenAI AsyncOpenAI ChatCompletion.create", calls.uses_service("api.openai.com", "OPENAI_API_KEY")),
    ("anthropic", "Anthropic AsyncAnthropic", calls.uses_service("api.anthropic.com", "ANTHROPIC_API_KEY")),
    ("boto3 boto3.Session()", "client resource", calls.uses_service(f"{HOLE}.amazonaws.com")),
    ("github", "Github", calls.uses_service("api.github.com")),
    ("yfinance", "download Ticker", calls.uses_service(f"{HOLE}.yahoo.com")),
    ("nltk seaborn datasets", "download load_dataset", calls.uses_service(HOLE)),
    ("socket.socket() socket asyncio websockets", "listen create_server start_server serve", flags("listen")),
    ("http.server socketserver", "HTTPServer ThreadingHTTPServer TCPServer ThreadingTCPServer", flags("listen")),
    ("flask.Flask() uvicorn aiohttp.web", "run run_app", flags("listen")),
    ("git.Repo().git git.Repo", "reset clean checkout restore branch stash push pull fetch clone_from", _runs_git),
    ("pip pip._internal", "main", _runs_pip),
)
