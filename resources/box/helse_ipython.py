"""IPython's shell, with a run's streams and outputs where Jupyter has a browser."""

import base64
import codecs
import contextlib
import importlib
import json
import os
import re
import site
import subprocess
import sys
import warnings

import helse_figures
import helse_shown
from IPython.core.compilerop import CachingCompiler
from IPython.core.displayhook import DisplayHook
from IPython.core.displaypub import DisplayPublisher
from IPython.core.formatters import DisplayFormatter
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

_HOOKS = os.path.dirname(os.path.abspath(__file__))
_SUPPORT = os.path.dirname(_HOOKS)
_FOR_TABLES = ("pandas.io.formats.csvs", "pandas.io.formats.string")
_INSTALLS = re.compile(r"\bpip[\d.]*['\", ]+(?:-\S+ +)*install\b")


def start(main):
    config = Config()
    config.HistoryManager.enabled = False
    config.InteractiveShell.update(
        colors="nocolor" if importlib.import_module("IPython").version_info >= (9,) else "NoColor",
        xmode="Plain",
        separate_out2="",
    )
    folder = os.path.join(_SUPPORT, "ipython")  # The person's own profile has no say, on Host either.
    os.makedirs(folder, exist_ok=True)
    warnings.filterwarnings("ignore", "To exit: use")
    kept = dict(vars(main))
    parts = {"displayhook_class": _LastValue, "display_pub_class": _Publisher, "compiler_class": _Compiler}
    shell = _Shell.instance(config=config, user_module=main, ipython_dir=folder, **parts)
    for name in ("bdb", "IPython.core.logger"):  # It would import them at its first cell, among the project's files.
        importlib.import_module(name)
    vars(main).update(kept)  # A script may have a variable called `Out` or `exit`.
    return shell


def _show(bundle):
    """Text goes to stdout, unless it only names what has become an output."""
    text = bundle.get("text/markdown") or bundle.get("text/plain") or ""
    has_output = helse_shown.publish(bundle)
    if text and not (has_output and text.startswith("<") and text.endswith(">")):
        _unrecorded(sys.stdout).write(f"{text}\n")


def _unrecorded(stream):
    return stream.stream if isinstance(stream, _Recorded) else stream


class _Compiler(CachingCompiler):
    def get_code_name(self, raw_code, transformed_code, number):
        """A path among the person's own code, which the allowed imports go by."""
        name = super().get_code_name(raw_code, transformed_code, number).strip("<>")
        return os.path.join(_SUPPORT, "script", f"{name}.py")


class _Formatter(DisplayFormatter):
    def format(self, obj, include=None, exclude=None):
        bundle = helse_shown.bundle_of(obj)
        return super().format(obj, include, exclude) if bundle is None else (bundle, {})


class _Publisher(DisplayPublisher):
    def publish(self, data, metadata=None, source=None, *, update=False, **_):
        if data and not update:  # A progress bar would otherwise leave an output for each of its steps.
            _show(data)

    def clear_output(self, wait=False):
        """What was printed stays."""


class _LastValue(DisplayHook):
    def write_output_prompt(self):
        """Only the value is printed."""

    def write_format_data(self, format_dict, md_dict=None):
        count = len(self.shell.outputs)
        _show(format_dict)
        for output in self.shell.outputs[count:]:
            output.update(output_type="execute_result", execution_count=self.shell.cell_number)

    def log_output(self, format_dict):
        """A chart's page is too large to keep in memory."""


class _Recorded:
    """A stream whose text also goes into the executed notebook."""

    def __init__(self, stream, name, shell):
        self.stream, self._name, self._shell = stream, name, shell

    def __getattr__(self, name):
        return getattr(self.stream, name)

    def write(self, text):
        written, outputs = self.stream.write(text), self._shell.outputs
        if not text:
            return written
        if not outputs or outputs[-1].get("name") != self._name:
            outputs.append({"output_type": "stream", "name": self._name, "text": []})
        outputs[-1]["text"].append(text)
        return written


class _Shell(InteractiveShell):
    cell_number = 0
    outputs = ()  # of the cell that is running, as a notebook holds them

    def run_file(self, path):
        """Run its cells up to the first error, and return the exit code."""
        with open(path, encoding="utf-8") as file:
            order = json.load(file)
        sys.argv[0] = os.environ.get("HELSE_SCRIPT", order["name"])
        cells, notebook = order["cells"], order["notebook"]
        with self._recording(notebook) if notebook else contextlib.nullcontext():
            for number, cell in enumerate(cells, 1):
                self.outputs, self.cell_number = [], self.execution_count
                if notebook:
                    notebook["cells"][cell["index"]].update(outputs=self.outputs, execution_count=self.cell_number)
                error = self._run_one(cell["source"])
                if error is None or (cell["may_fail"] and not isinstance(error, KeyboardInterrupt)):
                    continue
                if isinstance(error, SystemExit):
                    raise error
                if len(cells) > 1:
                    rest = ", so those after it did not run" if number < len(cells) else ""
                    place = f"Cell {number} of {len(cells)} failed{rest}.\n"
                    _unrecorded(sys.stderr).write(place)
                return 130 if isinstance(error, KeyboardInterrupt) else 1
        return 0

    def warm_up(self):
        """Load what the first cell would, with no cell that a person could see."""
        self.compile.ast_parse(self.transform_cell("pass"))
        for name in _FOR_TABLES if "pandas" in sys.modules else ():
            importlib.import_module(name)

    def _run_one(self, source):
        if _INSTALLS.search(source):
            _make_room_for_installs()
        _find_new_modules()
        hook = sys.excepthook
        result = self.run_cell(source, store_history=True)
        sys.excepthook = hook
        helse_figures.close_all()
        return result.error_before_exec or result.error_in_exec

    @contextlib.contextmanager
    def _recording(self, notebook):
        def record(bundle):
            data = {kind: base64.b64encode(v).decode() if isinstance(v, bytes) else v for kind, v in bundle.items()}
            self.outputs.append({"output_type": "display_data", "data": data, "metadata": {}})

        streams = sys.stdout, sys.stderr
        sys.stdout, sys.stderr = _Recorded(sys.stdout, "stdout", self), _Recorded(sys.stderr, "stderr", self)
        helse_shown.listeners.append(record)
        try:
            yield
        finally:
            helse_shown.listeners.remove(record)
            sys.stdout, sys.stderr = streams
            text = json.dumps(notebook, indent=1, ensure_ascii=False, default=repr)
            helse_figures.save_output("ipynb", f"{text}\n".encode(errors="replace"))

    def init_display_formatter(self):
        self.display_formatter = _Formatter(parent=self)
        self.configurables.append(self.display_formatter)

    def init_virtualenv(self):
        """Helse has chosen the environment."""

    def enable_gui(self, gui=None):
        """A box has no screen."""

    def enable_matplotlib(self, gui=None):
        """Whichever backend is asked for, figures become outputs."""
        return gui, "inline"

    def ask_exit(self):
        raise SystemExit

    def showtraceback(self, *args, **kwargs):
        if not isinstance(sys.exc_info()[1], SystemExit):
            super().showtraceback(*args, **kwargs)

    def _showtraceback(self, etype, evalue, stb):
        text = self.InteractiveTB.stb2text(stb).strip("\n")
        _unrecorded(sys.stderr).write(f"{text}\n")
        self.outputs.append(
            {"output_type": "error", "ename": etype.__name__, "evalue": str(evalue), "traceback": text.split("\n")}
        )

    def system(self, cmd):
        """Without the terminal that IPython would open, which turns each line's end into two characters."""
        command, bash = self.var_expand(cmd, depth=1), "/bin/bash" if os.path.exists("/bin/bash") else None
        if sys.stdout is sys.__stdout__ or command.rstrip().endswith("&"):
            self.user_ns["_exit_code"] = subprocess.call(command, shell=True, executable=bash)
            return
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        piped = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with subprocess.Popen(command, shell=True, executable=bash, **piped) as process:
            for chunk in iter(process.stdout.read1, b""):
                sys.stdout.write(decoder.decode(chunk))
        self.user_ns["_exit_code"] = process.returncode


def _find_new_modules():
    """The spare IPython never changes, and before Python 3.13 its whole index would be read again for each cell."""
    spare, finders = os.environ.get("HELSE_SPARE_IPYTHON", "\0"), sys.path_importer_cache
    unchanged = {path: finders.pop(path) for path in list(finders) if str(path).startswith(spare)}
    try:
        importlib.invalidate_caches()
    finally:
        finders.update(unchanged)


def _make_room_for_installs():
    """So that pip writes to a folder of the box, as in a session, and this interpreter finds what it installs."""
    folder = os.environ["HELSE_INSTALLS"]
    python = f"{folder}/bin/python3"
    if not os.path.exists(python):
        subprocess.call([sys.executable, "-B", os.path.join(_HOOKS, "helse_installs.py"), folder])
    if os.path.exists(python) and sys.executable != python:
        packages = "{}/lib/python{}.{}/site-packages".format(folder, *sys.version_info)
        installed = (number for number, path in enumerate(sys.path) if path.endswith("-packages"))
        sys.path.insert(next(installed, len(sys.path)), packages)
        site.addsitedir(packages)
        sys.executable = python
        os.environ.update(PATH=f"{folder}/bin:{os.environ['PATH']}", VIRTUAL_ENV=folder)
        os.environ.update(PIP_NO_CACHE_DIR="1", PIP_DISABLE_PIP_VERSION_CHECK="1")
