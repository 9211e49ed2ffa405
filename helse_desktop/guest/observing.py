"""What a command opens, looks for, starts and dials, kept until Helse asks for it.

Only what could interest a person is kept, each thing once, and only so much of each kind. A row is a kind, the number
of the program that did it, and what it was done to. Helse decides what a row means.
"""

from __future__ import annotations

import _thread
import os
import stat
from collections import deque
from typing import Any, Sequence

from .calls import CURRENT_FOLDER, HANDLE, LOOK, OPEN, OPEN_HOW, RUN, WRITE
from .processes import Memory, Processes, Program
from .signals import can_be_interrupted

_SYSTEM = (
    b"/usr/",
    b"/lib",
    b"/bin/",
    b"/sbin/",
    b"/proc/",
    b"/sys/",
    b"/dev/",
    b"/run/",
    b"/etc/",
    b"/nix/",
    b"/gnu/",
)
_SYSTEM_KEYS = (b"/etc/shadow", b"/etc/gshadow", b"/etc/sudoers", b"/etc/ssh/", b"/etc/ssl/private")
_CACHES = (".cache", ".npm", ".cargo/registry", ".rustup", ".m2/repository", ".gradle/caches", "go/pkg")
_TEMPORARY = (b"/tmp/", b"/var/tmp/")
_COMMANDS = b"/usr/bin/"  # Every search along PATH passes it.
_SECOND_NAME = b"/project/"
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT
_NO_CONTENT = 0o10000000  # O_PATH
_UPDATE = -1  # beside the kinds of call: opening both to read and to write
# Kinds and places have a share each, so that a flood of one leaves room for the others.
_MOST = {"run": 2000, "read": 10_000, "write": 1000, "host": 1000, "command": 200}
_MOST_OTHERS = 10_000
_MOST_BYTES = 1024 * 1024
_MAX_SEEN_BYTES = 4 * 1024 * 1024
_MOST_LEFT = 1000
_REPLY_BYTES = 100_000  # JSON can make six bytes of one.


class Record:
    """One command's rows. The listener's thread and the main loop both add to it."""

    def __init__(self) -> None:
        self.is_truncated = False
        self.sought: list[bytes] = []  # outside the project
        self.written: list[bytes] = []
        self._rows: deque[tuple[int, list[Any]]] = deque()
        self._known: set[tuple[str, bytes, int]] = set()
        self._numbers: dict[Program, int] = {}
        self._used: dict[tuple[str, str], tuple[int, int]] = {}
        self._lock = _thread.RLock()

    def add(self, kind: str, program: Program | None, subject: bytes, place: str = "", *, climbs: bool = False) -> bool:
        """`climbs` says that a path led out of the project by `..`. Returns whether the row is new, and was kept."""
        with self._lock:
            key = kind, subject, self.number_of(program) if kind == "host" or place == "hidden" else 0
            if key in self._known or not self._has_room(kind, place, len(subject)):
                return False
            self._known.add(key)
            self._rows.append((len(subject), [kind, self.number_of(program), os.fsdecode(subject), climbs]))
            return True

    def number_of(self, program: Program | None) -> int:
        """0 if it is not known. A program gets its row when it is first named, after those of its ancestors."""
        with self._lock:
            line = []
            while program and program not in self._numbers and len(line) < 100:
                line.append(program)
                program = program.parent
            number = self._numbers.get(program, 0) if program else 0
            for each in reversed(line):
                size = len(each.path) + sum(map(len, each.argv))
                if not self._has_room("run", "", size):
                    return 0
                row = ["run", number, os.fsdecode(each.path), each.is_cut, *map(os.fsdecode, each.argv)]
                self._rows.append((size + len(row), row))
                number = self._numbers[each] = len(self._numbers) + 1
            return number

    def take(self) -> dict[str, Any]:
        rows, room = [], _REPLY_BYTES
        while self._rows and room > 0:
            size, row = self._rows.popleft()
            rows.append(row)
            room -= size + 8
        return {"rows": rows, "more": bool(self._rows), "truncated": self.is_truncated}

    def _has_room(self, kind: str, place: str, size: int) -> bool:
        rows, used = self._used.get((kind, place), (0, 0))
        if rows >= _MOST.get(kind, _MOST_OTHERS) or used + size > _MOST_BYTES:
            self.is_truncated = True
            return False
        self._used[kind, place] = rows + 1, used + size
        return True


class Observer:
    def __init__(self, project: str, home: str, shown: list[str], skipped: list[str]) -> None:
        """`shown` is what the person has granted besides the project. Nothing in the folders `skipped` is kept."""
        self.record = Record()
        self._project, self._home = _inside(project), _inside(home)
        self._own = (self._project, *map(_inside, shown))
        self._skipped = tuple(map(_inside, (*skipped, *(f"{home}/{name}" for name in _CACHES))))
        self._memory = Memory()
        self._processes = Processes()
        self._seen: set[tuple[int, bytes]] = set()
        self._seen_bytes = 0
        self._first = Program(None, b"", [])
        self._first_argv: list[bytes] = []
        self._search_path: list[bytes] = []

    def expect(self, argv: list[str], search_path: str) -> None:
        """Begin a new record, for the command that is about to be forked."""
        self._first_argv, self._search_path = list(map(os.fsencode, argv)), os.fsencode(search_path).split(b":")
        self._first = Program(None, self._first_argv[0], self._first_argv)
        self.record, self._seen, self._seen_bytes = Record(), set(), 0
        self.record.number_of(self._first)

    def began(self, pid: int) -> None:
        self._memory.forget(pid)
        self._processes.start(pid, self._first)

    def program_of(self, thread: int) -> Program | None:
        return self._processes.program_of(thread)

    def see(self, thread: int, kind: int, folder_at: int | None, path_at: int, arguments: Sequence[int]) -> None:
        """Called while the thread waits, so what exists now is what its call will find."""
        try:
            if kind == HANDLE:
                if can_be_interrupted(self._memory, thread, arguments[0], arguments[1]):
                    (self.program_of(thread) or self._first).can_be_interrupted = True
                return
            path = self._memory.text(thread, arguments[path_at])
            climbs = False
            if path[:1] != b"/":
                fd = CURRENT_FOLDER if folder_at is None else arguments[folder_at] & 0xFFFFFFFF
                folder = os.readlink(b"/proc/%d/%b" % (thread, b"cwd" if fd == CURRENT_FOLDER else b"fd/%d" % fd))
                climbs = (folder + b"/").startswith((self._project, _SECOND_NAME))
                path = b"%b/%b" % (folder, path) if path else folder
            elif kind != RUN and b"/site-packages/" in path and b"/../" not in path:
                return
            if b"/." in path or b"//" in path or path[-1:] == b"/":
                climbs = climbs or path.startswith((self._project, _SECOND_NAME))
                path = b"/" + os.path.normpath(path).lstrip(b"/")
            if path.startswith(_SECOND_NAME):
                path = self._project + path[len(_SECOND_NAME) :]
            if kind == RUN:
                self._started(thread, path, arguments[path_at + 1])
            elif not self._is_dull(path):
                self._touched(thread, self._kind_of(thread, kind, arguments[path_at + 1]), path, climbs)
            elif kind == LOOK and path.startswith(_COMMANDS):
                self._sought_command(thread, path)
        except PermissionError:  # It keeps others out, as the supervisor's child does until its program starts.
            self.record.is_truncated |= kind != RUN and self._processes.started_by(thread) is not self._first
        except OSError:
            pass

    def note_gap(self, thread: int) -> None:
        """A call was interrupted just before one of this thread's, so most likely it was this thread's too."""
        program = self.program_of(thread)
        if program and program.can_be_interrupted:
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
            unread += [b"%b/%b" % (path, name) for name in inside[-_MOST_LEFT:]]
            if stat.S_ISREG(mode):
                record.add("left", None, path)
        record.is_truncated = True

    def _is_dull(self, path: bytes) -> bool:
        if b"/node_modules/" in path or b"/lib/python3" in path or b"/dist-packages/" in path or b"/.git/" in path:
            return True
        if path.startswith(_SYSTEM):
            return not (path + b"/").startswith((*self._own, *_SYSTEM_KEYS)) or path.startswith(self._skipped)
        return path.startswith(self._skipped) and not path.endswith(b"/token")

    def _kind_of(self, thread: int, kind: int, flags: int) -> int:
        if kind == OPEN_HOW:
            flags = int.from_bytes(self._memory.read(thread, flags, 4), "little")
        elif kind != OPEN:
            return kind
        if flags & _NO_CONTENT:
            return LOOK
        if flags & os.O_RDWR and not flags & (os.O_TRUNC | os.O_EXCL):  # as a database is opened
            return _UPDATE
        return WRITE if flags & _WRITING else OPEN

    def _touched(self, thread: int, kind: int, path: bytes, climbs: bool) -> None:
        is_own = (path + b"/").startswith(self._own)
        if (kind, path) in self._seen or (not is_own and not climbs and self._is_scratch(path)):
            return
        place = "own" if is_own else "hidden" if b"/." in path else "other"
        try:
            is_file, is_there = stat.S_ISREG(os.stat(path).st_mode), True
        except OSError:
            is_file = is_there = False
        if place != "hidden" and (is_there or kind in (LOOK, WRITE)):
            self._remember(kind, path)
        row = ""
        if kind in (WRITE, _UPDATE) and not is_own and (is_file or not is_there):
            row = "write" if os.access(os.path.dirname(path), os.W_OK) else "refused"
        elif kind in (OPEN, _UPDATE) and is_file:
            row = "read"
        elif not is_there and kind != WRITE and b"/__pycache__" not in path:
            row = "look" if kind == LOOK else "open"
        if row and self.record.add(row, self.program_of(thread), path, place, climbs=climbs and not is_own):
            if row == "write":
                self.record.written.append(path)
            elif row != "read" and not is_own:
                self.record.sought.append(path)

    def _is_scratch(self, path: bytes) -> bool:
        """Whether it is in a temporary folder that the command has made."""
        if not path.startswith(_TEMPORARY) or path.startswith(self._home):
            return False
        top = path[: path.find(b"/", path.index(b"tmp/") + 4) + 1]
        return bool(top) and not self._project.startswith(top) and os.path.isdir(top)

    def _remember(self, kind: int, path: bytes) -> None:
        self._seen_bytes += len(path) + 150
        if self._seen_bytes > _MAX_SEEN_BYTES:
            self._seen, self._seen_bytes = set(), 0
        self._seen.add((kind, path))

    def _started(self, thread: int, path: bytes, argv_pointer: int) -> None:
        try:
            if not _can_run(path):
                if path.startswith(_COMMANDS):
                    self._sought_command(thread, path)
                elif not self._is_dull(path) and not os.path.dirname(path).endswith(b"bin"):
                    self._touched(thread, OPEN, path, False)
                return
            argv = self._memory.words(thread, argv_pointer)
        finally:
            self._memory.forget(thread)  # It is about to have another.
        earlier = self._processes.started_by(thread)
        if earlier and (earlier.is_continued_by(argv) or (earlier is self._first and self._is_first_again(argv))):
            return
        if path.startswith((b"/run/helse/", b"/proc/")):  # These are only other names.
            real = os.path.realpath(path.replace(b"/proc/self/", b"/proc/%d/" % thread))
            is_known_by_it = path.startswith(b"/proc/") or os.path.basename(real).startswith(os.path.basename(path))
            path = real if is_known_by_it and not real.endswith(b".js") else path
        program = Program(self.program_of(thread) or self._first, path, argv)
        self._processes.start(thread, program if self.record.number_of(program) else None)

    def _is_first_again(self, argv: list[bytes]) -> bool:
        """Helse starts some commands through a shell, and a Python that waited may start itself anew."""
        ending = self._first_argv[-len(argv) :]
        starts = [
            [os.path.basename(each[0])[:6], *(word[:100] for word in each[1:3])] for each in (argv, ending) if each
        ]
        return len(argv) > 1 and starts[0] == starts[-1]

    def _sought_command(self, thread: int, path: bytes) -> None:
        name = path[len(_COMMANDS) :]
        if (RUN, path) not in self._seen and b"/" not in name and b"." not in name:
            self._remember(RUN, path)
            if not any(_can_run(b"%b/%b" % (folder, name)) for folder in (_COMMANDS, *self._search_path)):
                self.record.add("command", self.program_of(thread), name)


def _can_run(path: bytes) -> bool:
    return os.access(path, os.X_OK) and os.path.isfile(path)


def _inside(folder: str) -> bytes:
    return os.fsencode(folder).rstrip(b"/") + b"/"
