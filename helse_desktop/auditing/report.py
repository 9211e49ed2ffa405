"""Gathers what the walkers of every language find, and holds the state that they share."""

from __future__ import annotations

import importlib
import itertools
import posixpath
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from helse_desktop.auditing.characters import check_characters
from helse_desktop.auditing.places import Place, as_pattern, place_of
from helse_desktop.auditing.project_view import ProjectView
from helse_desktop.auditing.real_places import RealPlaces
from helse_desktop.auditing.recipes import Commands, reader_of
from helse_desktop.auditing.source import as_source
from helse_desktop.auditing.values import HOLE, UNKNOWN, Function, Scope, Value
from helse_desktop.base.errors import InputError
from helse_desktop.model.findings import Want
from helse_desktop.model.languages import SHELL, Language

MAX_MODULES = 200
MAX_SECONDS = 10
MAX_LENGTH_FOR_NAMES = 200_000  # Looking for undefined names takes a pass of its own.
TOO_DEEP = "it is nested too deeply"

_MAX_NESTED_TEXTS = 8
_MAX_CALL_DEPTH = 12
_MAX_UNDEFINED = 20
_REVISIT_BUDGET = 200_000  # characters of function bodies that are followed again for other arguments


class CodeOrigin:
    """A piece of code: the script, a project module, or text inside either."""

    def __init__(self, file: str, script_line: int = 0, file_line: int = 0, *, is_module: bool = False) -> None:
        self.file = file  # relative to the project
        self.script_line = script_line  # the script's line that leads here; 0 in the script itself
        self.file_line = file_line  # for nested text, the line of `file` that holds it
        self.is_module = is_module


class Report:
    def __init__(self, project: ProjectView | None, file: str) -> None:
        self.project = project
        self.in_workspace = False  # then `~/workspace` is the project
        self.real = RealPlaces()
        self.script = file
        self.origin = CodeOrigin(file)
        self.line = 1  # within `origin`
        self.start = "."  # the folder that the run starts in
        self.folder = "."  # the working folder
        self.is_spinning = False  # inside a loop that neither ends nor waits
        self.found: dict[tuple[int, str, str], dict[str, None]] = {}  # (line, source, rule) -> subjects
        self.needs: defaultdict[str, dict[str, None]] = defaultdict(dict)
        self.wants: dict[Want, None] = {}
        self.imports: dict[tuple[str, tuple[str, ...]], tuple[int, str]] = {}  # (module, members) -> (line, source)
        self.files: dict[str, Value] = {}  # what the script has written so far
        self.listed: set[str] = set()  # patterns that came from looking in a folder, and so name files that exist
        self.variables: dict[str, Value] = {}  # the environment variables that it has set
        self.options: dict[str, Value] = {}  # the defaults of its command-line options
        self.modules: dict[str, Value] = {}
        self.digests: dict[str, str] = {}  # of the modules that were read
        self.sourced: list[tuple[dict[str, Function], Scope]] = []  # what each shell file defined
        self.started: set[str] = set()  # the modules that are run as programs, not imported
        self.clients: dict[str, tuple[int, str]] = {}  # the network libraries in use, each with where it is imported
        self.explained: set[str] = set()  # the libraries through which a contact was seen
        self.contacts = 0
        self.activity = 0  # goes up whenever code touches something that could matter
        self._functions: list[Function] = []
        self._call_depth = self._nested_texts = self._steps = self._earlier_functions = 0
        self._revisit_budget = _REVISIT_BUDGET
        self._deadline = time.thread_time() + MAX_SECONDS

    @property
    def position(self) -> tuple[int, str]:
        """The script's line, and the place in a project module if that is where we are."""
        origin = self.origin
        source = f"{origin.file}:{origin.file_line or self.line}" if origin.is_module else ""
        return origin.script_line or self.line, source

    @property
    def is_in_a_program(self) -> bool:
        """Whether this is a whole file that runs by itself: no module that is imported, and no text inside a string."""
        return not self.origin.file_line and (not self.origin.is_module or self.origin.file in self.started)

    @property
    def own_file(self) -> str:
        """What the current code finds when it asks where it is."""
        return f"./{posixpath.relpath(f'/{self.origin.file}', f'/{self.start}')}"

    def add(self, rule: str, subject: str = HOLE) -> None:
        self.activity += 1
        self.found.setdefault((*self.position, rule), {})[subject] = None

    def need(self, kind: str, name: str) -> None:
        self.needs[kind][name] = None

    def want(self, name: str, *, is_variable: bool = False) -> None:
        if not name.startswith(HOLE):
            self.wants[Want(as_pattern(name), self.position[0], is_variable)] = None

    def syntax_error(self, line: int, problem: str) -> None:
        self.line = line
        if self.origin.file_line:
            self.add("not-analysed", "the code inside this text could not be parsed")
        else:
            self.add("syntax-error", problem)

    def undefined(self, lines: Mapping[str, int]) -> None:
        for name, self.line in itertools.islice(lines.items(), _MAX_UNDEFINED):
            self.add("undefined-name", f"`{name}`")

    def check_time(self) -> None:
        self._steps += 1
        if self._steps % 16 == 0 and time.thread_time() > self._deadline:
            raise TimeoutError

    @contextmanager
    def inside(self, origin: CodeOrigin) -> Iterator[None]:
        before = self.origin, self.line
        self.origin = origin
        try:
            yield
        finally:
            self.origin, self.line = before

    @contextmanager
    def unreported(self, name: str) -> Iterator[None]:
        """For code that has run already. Only what it defined is kept, and a function of it is reported when called."""
        self.started.add(name)
        with self.inside(CodeOrigin(name, 1, is_module=True)):
            yield
        for gathered in (self.found, self.needs, self.wants, self.imports, self.digests, self.clients, self.explained):
            gathered.clear()
        for function in self._functions:
            function.results.clear()
        self._earlier_functions = len(self._functions)

    def follow(self, code: str, language: Language) -> Value:
        """Walk `code` at the current origin. Returns what it exports or prints."""
        if not self.origin.file_line:  # Nested text is checked with the file that holds it.
            check_characters(self, code)
        walker = importlib.import_module(f"{__package__}.{language.traits.walker}")
        try:
            result: Value = walker.follow(self, code, language)
        except RecursionError:
            self.add("not-analysed", TOO_DEEP)
            return UNKNOWN
        return result

    def follow_text(self, code: str, language: Language) -> Value:
        """Code inside a string. Its findings are shown at the line that runs it."""
        self.check_time()
        if self._nested_texts >= _MAX_NESTED_TEXTS:
            self.add("not-analysed", TOO_DEEP)
            return UNKNOWN
        outer, folder = self.origin, self.folder
        self._nested_texts += 1
        try:
            origin = CodeOrigin(outer.file, self.position[0], outer.file_line or self.line, is_module=outer.is_module)
            with self.inside(origin):
                return self.follow(code, language)
        finally:
            self._nested_texts -= 1
            self.folder = folder

    def follow_module(self, file: str, language: Language) -> Value:
        """A file of the project, once. Its findings are shown at the line of the script that brings it in."""
        self.activity += 1
        if file in self.modules or file == self.script or not self.project:
            return self.modules.get(file, UNKNOWN)
        self.modules[file] = UNKNOWN
        if len(self.modules) > MAX_MODULES:
            self.add("not-analysed", f"it brings in more than {MAX_MODULES} of the project's files")
            return UNKNOWN
        try:
            text, self.digests[file] = self.project.read_module(file)
            code = as_source(text, language).text
        except InputError:
            self.add("not-analysed", f"{file} is too large, unreadable or outside the project")
            return UNKNOWN
        with self.inside(CodeOrigin(file, self.position[0], is_module=True)):
            if reader := reader_of(file):
                self._follow_commands(reader(code), posixpath.dirname(file) or ".")
            else:
                self.modules[file] = self.follow(code, language)
        return self.modules[file]

    def _follow_commands(self, commands: Commands, folder: str) -> None:
        before, self.folder = self.folder, folder
        try:
            for self.line, command in commands:
                self.follow_text(command, SHELL)
        except RecursionError:
            self.add("not-analysed", TOO_DEEP)
        finally:
            self.folder = before

    def has(self, path: str, *, folder: bool = False) -> bool:
        """Whether the project holds this file, or folder."""
        if not self.project or HOLE in path or place_of(path) is not Place.PROJECT:
            return False
        return self.project.is_folder(path) if folder else self.project.is_file(path)

    def define(self, function: Function) -> Value:
        self._functions.append(function)
        return Value(function=function)

    def call(self, function: Function, arguments: Sequence[Value], keywords: Mapping[str, Value]) -> Value:
        if function.is_inert:
            return UNKNOWN
        self.activity += function.is_active or bool(function.results)
        if function.is_active or self._call_depth >= _MAX_CALL_DEPTH:
            return UNKNOWN
        if function.results and self._revisit_budget < function.size:
            arguments, keywords = [UNKNOWN] * len(arguments), dict.fromkeys(keywords, UNKNOWN)
        key = (self.folder, *(a if a.is_known else UNKNOWN for a in arguments), *keywords.items())
        if key not in function.results:
            self._revisit_budget -= function.size if function.results else 0
            activity = self.activity
            function.is_active = True
            self._call_depth += 1
            try:
                result = function.follow([a if a.is_known else UNKNOWN for a in arguments], keywords)
            finally:
                function.is_active = False
                self._call_depth -= 1
            function.results[key] = result
            function.is_inert = activity == self.activity and not result.is_known and any(a.texts for a in arguments)
        return function.results[key]

    def release(self) -> None:
        """Break the cycles that hold the syntax trees, so they are freed here and not later, on the window's thread."""
        for function in self._functions:
            function.follow = lambda *_: UNKNOWN
            function.results.clear()
        self._functions.clear()

    def follow_uncalled(self) -> None:
        """A function that nothing was seen to call may still run, so it is followed with unknown arguments."""
        self.folder = self.start
        for function in itertools.islice(self._functions, self._earlier_functions, None):  # It grows meanwhile.
            if not function.results:
                try:
                    self.call(function, (), {})
                except RecursionError:
                    self.add("not-analysed", TOO_DEEP)
