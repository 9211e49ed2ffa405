"""Decides which of a command's held calls could interest a person, and puts those in its record."""

from __future__ import annotations

import _thread
import os
import stat
from typing import Sequence

from .calls import CURRENT_FOLDER, HANDLE, LOOK, MAKE, OPEN, OPEN_HOW, RENAME, RUN, WRITE
from .processes import Memory, Processes, Program
from .record import SCRATCH, Record
from .signals import Handlers

_SYSTEM = tuple(f"/{name}/" for name in "usr lib lib64 bin sbin proc sys dev run etc nix gnu".split())  # noqa: SIM905
_LIBRARIES = ("/lib/python3", "/node_modules/", "/site-packages/", "/.git/")
_ALWAYS_DULL = ("/usr/lib/", "/usr/share/", "/lib/", "/proc/", "/sys/", "/dev/")  # unless they are granted
_SYSTEM_KEYS = ("/etc/shadow", "/etc/gshadow", "/etc/sudoers", "/etc/ssh/", "/etc/ssl/private")
_CACHES = (".cache", ".npm", ".cargo/registry", ".rustup", ".m2/repository", ".gradle/caches", "go/pkg")
_PROCESSORS = ("glibc-hwcaps", "tls", "haswell", "avx512_1", "x86_64", "aarch64", "atomics")
_PYTHONS_MARKERS = ("/pyvenv.cfg", "._pth", "/pybuilddir.txt", "/Setup.local")
_TEMPORARY = ("/tmp/", "/var/tmp/")
_COMMANDS = "/usr/bin/"  # Every search along PATH passes it.
_SECOND_NAME = "/project/"
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT
_NO_CONTENT = 0o10000000  # O_PATH
_UPDATE, _CREATE = -1, -2  # beside the kinds of call: opening both to read and to write, and only if it is new
_TOLD_BY_PATH = frozenset((LOOK, OPEN, WRITE, MAKE))
_MAX_SEEN_BYTES = 4 * 1024 * 1024
_MOST_LEFT = 1000


class Observer:
    def __init__(self, project: str, home: str, shown: list[str], skipped: list[str]) -> None:
        """`shown` is what the person has granted besides the project. Nothing in the folders `skipped` is kept."""
        self.record = Record()
        self._project, self._home = _inside(project), _inside(home)
        self._own = (self._project, *map(_inside, shown))
        folders = map(_inside, (*skipped, *(f"{home}/{name}" for name in _CACHES)))
        self._skipped = tuple(folder for folder in folders if not any(own.startswith(folder) for own in self._own))
        self._libraries = [part for part in _LIBRARIES if part not in self._project]
        unshared = (each for each in _ALWAYS_DULL if not any(_overlap(each, own) for own in self._own))
        self._dull_folders = tuple(unshared)
        self._lock = _thread.RLock()  # What an earlier command left running has a thread of its own.
        self._memory = Memory()
        self._processes = Processes()
        self.handlers = Handlers(self._memory, self._processes)
        self._note_caller = self.handlers.recent_threads.append
        self._seen: set[object] = set()  # by kind and path, and also as the call had it
        self._seen_bytes = 0
        self._first = Program(None, "", [])
        self._first_argv: list[str] = []
        self._search_path: list[str] = []

    def expect(self, argv: list[str], search_path: str) -> None:
        """Begin a new record, for the command that is about to be forked."""
        self._first_argv, self._search_path = argv, search_path.split(":")
        self._first = Program(None, self._first_argv[0], self._first_argv)
        self.record, self._seen, self._seen_bytes = Record(), set(), 0
        self.record.number_of(self._first)

    def began(self, pid: int) -> None:
        with self._lock:
            self._memory.forget(pid)
            self._processes.start(pid, self._first)

    def program_of(self, thread: int) -> Program | None:
        return self._processes.program_of(thread)

    def see(self, thread: int, kind: int, folder_at: int | None, path_at: int, arguments: Sequence[int]) -> None:
        """Called while the thread waits, so what exists now is what its call will find."""
        self._note_caller(thread)
        try:
            if kind == HANDLE:
                with self._lock:
                    self.handlers.see(thread, arguments[0] & 0xFF, arguments[1])
                return
            path, call = self._memory.text(thread, arguments[path_at]), None
            if kind in _TOLD_BY_PATH and path[:1] == "/":  # The usual case, which decides what observing costs.
                if "/../" not in path:
                    for part in self._libraries:
                        if part in path:
                            return
                    if path.startswith(self._dull_folders):
                        return
                call = path, kind, kind == OPEN and arguments[path_at + 1]
                if call in self._seen:
                    return
            with self._lock:
                if self._see_path(thread, kind, folder_at, path_at, arguments, path) and call:
                    self._remember(call, len(path))
        except PermissionError:  # It keeps others out, as the supervisor's child does until its program starts.
            self.record.is_truncated |= kind != RUN and self._processes.started_by(thread) is not self._first
        except OSError:
            pass

    def note_interruption(self, thread: int) -> None:
        """A signal has taken a call back, just before one of this thread's if that is known."""
        self._note_caller(thread)
        with self._lock:
            for program in self.handlers.suspects():
                self.record.add("interrupted", program, program.path)

    def finish(self) -> None:
        """Add what the command has made of the paths that it missed, and the files that it leaves behind."""
        record = self.record
        for path in record.sought[:]:
            if os.path.lexists(path):
                record.add("made", None, path)
        unread = record.written[::-1]
        for _ in range(2 * _MOST_LEFT):
            if not unread:
                return
            try:
                mode = os.lstat(unread[-1]).st_mode
                inside = sorted(os.listdir(unread[-1]), reverse=True) if stat.S_ISDIR(mode) else []
            except OSError:
                mode, inside = 0, []
            path = unread.pop()
            unread += [f"{path}/{name}" for name in inside[-_MOST_LEFT:]]
            if stat.S_ISREG(mode):
                record.add("left", None, path)
        record.is_truncated = True

    def _see_path(
        self, thread: int, kind: int, folder_at: int | None, path_at: int, arguments: Sequence[int], path: str
    ) -> bool:
        """Returns whether the same call would tell nothing new."""
        if kind == RENAME:  # Its source comes first, in the same form as its target.
            self.see(thread, LOOK, None if folder_at is None else 0, path_at // 2, arguments)
            kind = WRITE
        climbs = False
        if path[:1] != "/":
            fd = CURRENT_FOLDER if folder_at is None else arguments[folder_at] & 0xFFFFFFFF
            folder = os.readlink(f"/proc/{thread}/cwd" if fd == CURRENT_FOLDER else f"/proc/{thread}/fd/{fd}")
            climbs = (folder + "/").startswith((self._project, _SECOND_NAME))
            path = f"{folder}/{path}" if path else folder
        if "/." in path or "//" in path or path[-1:] == "/":
            climbs = climbs or path.startswith((self._project, _SECOND_NAME))
            path = "/" + os.path.normpath(path).lstrip("/")
        if path.startswith(_SECOND_NAME):
            path = self._project + path[len(_SECOND_NAME) :]
        if kind == RUN:
            self._started(thread, path, arguments[path_at + 1])
        elif not self._is_dull(path):
            return self._touched(thread, self._kind_of(thread, kind, arguments[path_at + 1]), path, climbs)
        elif kind == LOOK and path.startswith(_COMMANDS):
            self._sought_command(thread, path)
        return True

    def _is_dull(self, path: str) -> bool:
        for part in self._libraries:
            if part in path:
                return True
        if path.startswith(_SYSTEM):
            return not (path + "/").startswith((*self._own, *_SYSTEM_KEYS)) or path.startswith(self._skipped)
        return path.startswith(self._skipped) and not path.endswith("/token")

    def _kind_of(self, thread: int, kind: int, flags: int) -> int:
        if kind == OPEN_HOW:
            flags = int.from_bytes(self._memory.read(thread, flags, 4), "little")
        elif kind != OPEN:
            return kind
        if flags & _NO_CONTENT:
            return LOOK
        if flags & os.O_CREAT and flags & os.O_EXCL:
            return _CREATE
        if flags & os.O_RDWR and not flags & os.O_TRUNC:  # as a database is opened
            return _UPDATE
        return WRITE if flags & _WRITING else OPEN

    def _touched(self, thread: int, kind: int, path: str, climbs: bool) -> bool:
        """Returns whether doing so again would tell nothing new."""
        if (kind, path) in self._seen:
            return True
        is_own = (path + "/").startswith(self._own)
        if kind in (LOOK, OPEN) and not is_own and _is_start_up(path):
            return True
        if kind == _CREATE:
            kind = WRITE
            if not is_own and not climbs and (os.path.dirname(path) + "/" in _TEMPORARY or self._is_scratch(path)):
                for each in (WRITE, _UPDATE):  # That is how a temporary file is made, and how `cp` makes a copy.
                    self._remember((each, path), len(path))
                return False
        if kind == MAKE:
            if not is_own and not _is_in_writable(path) and not os.path.lexists(path):
                self._add(thread, "refused", path, "other", climbs)
            return False
        place = "own" if is_own else "hidden" if "/." in path else "other"
        if not is_own and not climbs and self._is_scratch(path):
            if kind == LOOK or place == "hidden":
                return True
            if kind == OPEN and not path.rpartition("/")[0].endswith("/tmp"):  # Only there does reading back count.
                return True
            place = SCRATCH
        is_there = os.access(path, os.F_OK)  # Many times quicker than a `stat` that fails.
        is_file = is_there and kind != LOOK and os.path.isfile(path)
        row = ""
        if kind in (WRITE, _UPDATE) and not is_own and (is_file or not is_there):
            row = "write" if _is_in_writable(path) else "refused"
        elif kind in (OPEN, _UPDATE) and is_file:
            row = "read"
        elif not is_there and kind != WRITE and place != SCRATCH and not _is_start_up(path):
            row = "look" if kind == LOOK else "open"
        is_settled = place != "hidden" and row not in ("open", "refused")  # Those may work the next time.
        if is_settled:
            self._remember((kind, path), len(path))
        if row:
            self._add(thread, row, path, place, climbs)
        return is_settled

    def _add(self, thread: int, row: str, path: str, place: str, climbs: bool) -> None:
        if self.record.add(row, self.program_of(thread), path, place, climbs=climbs and place != "own"):
            if row == "write":
                self.record.written.append(path)
            elif row != "read" and place != "own":
                self.record.sought.append(path)

    def _is_scratch(self, path: str) -> bool:
        """Whether it is in a temporary folder that the command has made."""
        if not path.startswith(_TEMPORARY) or path.startswith(self._home):
            return False
        top = path[: path.find("/", path.index("tmp/") + 4) + 1]
        return bool(top) and not self._project.startswith(top) and os.access(top, os.F_OK)  # It ends in a slash.

    def _remember(self, call: object, size: int) -> None:
        self._seen_bytes += size + 150
        if self._seen_bytes > _MAX_SEEN_BYTES:
            self._seen, self._seen_bytes = set(), 0
        self._seen.add(call)

    def _started(self, thread: int, path: str, argv_pointer: int) -> None:
        try:
            if not _can_run(path):
                if path.startswith(_COMMANDS):
                    self._sought_command(thread, path)
                elif not self._is_dull(path) and not os.path.dirname(path).endswith("bin"):
                    self._touched(thread, OPEN, path, False)
                return
            argv = self._memory.words(thread, argv_pointer)
        finally:
            self._memory.forget(thread)  # It is about to have another.
        self.handlers.note_start(thread)
        earlier = self._processes.started_by(thread)
        if earlier and (earlier.is_continued_by(argv) or (earlier is self._first and self._is_first_again(argv))):
            return
        if path.startswith(("/run/helse/", "/proc/")):  # These are only other names.
            real = os.path.realpath(path.replace("/proc/self/", f"/proc/{thread}/"))
            is_known_by_it = path.startswith("/proc/") or os.path.basename(real).startswith(os.path.basename(path))
            path = real if is_known_by_it and not real.endswith(".js") else path
        program = Program(self.program_of(thread) or self._first, path, argv)
        self._processes.start(thread, program if self.record.number_of(program) else None)

    def _is_first_again(self, argv: list[str]) -> bool:
        """Helse starts some commands through a shell, and a Python that waited may start itself anew."""
        ending = self._first_argv[-len(argv) :]
        starts = [
            [os.path.basename(each[0])[:6], *(word[:100] for word in each[1:3])] for each in (argv, ending) if each
        ]
        return len(argv) > 1 and starts[0] == starts[-1]

    def _sought_command(self, thread: int, path: str) -> None:
        name = path[len(_COMMANDS) :]
        if (RUN, path) not in self._seen and "/" not in name and "." not in name:
            self._remember((RUN, path), len(path))
            if not any(_can_run(f"{folder}/{name}") for folder in (_COMMANDS, *self._search_path)):
                self.record.add("command", self.program_of(thread), name)


def _is_start_up(path: str) -> bool:
    """Whether Python or the loader looks for this at every start. Without those, a short run has nothing to report."""
    below = path.rpartition("/lib/")[2]
    is_library = below != path and (below.partition("/")[0] in _PROCESSORS or ".so." in f"{below}.")
    return is_library or "/__pycache__" in path or path.endswith(_PYTHONS_MARKERS)


def _is_in_writable(path: str) -> bool:
    return os.access(path.rpartition("/")[0] or "/", os.W_OK)


def _can_run(path: str) -> bool:
    return os.access(path, os.X_OK) and os.path.isfile(path)


def _overlap(one: str, other: str) -> bool:
    return one.startswith(other) or other.startswith(one)


def _inside(folder: str) -> str:
    return folder.rstrip("/") + "/"
