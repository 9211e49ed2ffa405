"""The supervisor's main loop, and the requests that it answers."""

from __future__ import annotations

import contextlib
import json
import os
import resource
import signal
import sys
from typing import TYPE_CHECKING, Any, Callable, Container

from . import frames, kernel
from .beside import Beside
from .confinement import confine
from .job import Job, take_on_limits
from .ports import Ports
from .relay import Relay
from .tree import Tree
from .watch import Watch

if TYPE_CHECKING:
    from .listener import Listener

_TEND_EVERY_S = 0.015


def main() -> None:
    kernel.take_charge()
    # Process 1 gets from inside its box only the signals that it handles, so the code cannot end it. Anywhere else,
    # a signal must not end it before it has ended the code.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL if os.getpid() == 1 else signal.SIG_IGN)
    Supervisor().serve()
    os._exit(0)


class Supervisor:
    def __init__(self) -> None:
        self._relay = Relay(self._answer)
        self._tree = Tree(self._reaped)
        self._ports = Ports(self._relay)
        self._listener: Listener | None = None
        self._unobserved = ""
        self._commands_filter = b""
        self._job: Job | None = None
        self._errand: Job | None = None  # files on the move while a command runs
        self._if_errand_fails: dict[str, dict[str, tuple[int, ...]]] = {}
        self._scratch: Any = None
        self._beside = Beside("/")
        self._watch: Watch | None = None
        self._group = 0
        self._held = False  # The job is only an interpreter that waits for its script, so there is nothing to watch.
        self._snapshots: dict[str, dict[str, tuple[int, ...]]] = {}

    def serve(self) -> None:
        woken, wake = os.pipe()
        os.set_blocking(wake, False)
        signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        self._relay.watch(woken, lambda: os.read(woken, 4096))
        self._relay.send(frames.REPLY, 0, b"{}")
        try:
            while self._relay.connected:
                self._ports.tend()
                is_busy = (self._job or self._errand or self._tree.has_children) and not self._held
                self._relay.turn((self._watch.interval_s if self._watch else _TEND_EVERY_S) if is_busy else None)
                self._tend()
        finally:
            self._tree.kill(self._group)

    def _tend(self) -> None:
        self._tree.reap()
        if self._watch and self._tree.has_children:
            self._watch.look()
            if self._watch.breach:
                self._tree.kill(self._group)
        if self._job:
            self._job.tend(self._watch)
            self._job = None if self._job.done else self._job
        if self._errand:
            self._errand.tend(None)
            if self._errand.done:
                self._snapshots.update(self._if_errand_fails if self._errand.status else {})
                self._errand, self._if_errand_fails = None, {}
        if not self._job and not self._tree.has_children:
            self._watch, self._held = None, False

    def _reaped(self, pid: int, status: int, usage: Any) -> None:
        if self._job and pid == self._job.pid:
            self._job.status, self._held = status, False
        if self._errand and pid == self._errand.pid:
            self._errand.status = status
        elif self._watch:
            self._watch.reaped(usage)

    def _answer(self, number: int, payload: bytes) -> None:
        header, _, data = payload.partition(b"\0")
        request = json.loads(header)
        try:
            reply = getattr(self, "_do_" + request.pop("do"))(number, data, **request) or {}
        except (OSError, ImportError, ValueError) as error:
            reply = {"error": str(error)}
        self._relay.send(frames.REPLY, number, json.dumps(reply).encode())

    def _do_prepare(
        self, _: int, seccomp: bytes, folders: list[str], project: str, tools: list[str], user: str, confinement: Any
    ) -> dict[str, Any]:
        if not confinement.get("has_filter"):
            seccomp, self._commands_filter = kernel.with_writing_left_open(seccomp)
        found_open = confine(seccomp, confinement)
        for folder in folders:
            os.makedirs(folder, exist_ok=True)
        self._beside = Beside(project)
        hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        with contextlib.suppress(ValueError, OSError):  # Room for every connection, and the same for the code.
            resource.setrlimit(resource.RLIMIT_NOFILE, (4096 if hard < 0 else min(4096, hard), hard))
        found = {name: _which(name) for name in tools}
        return {
            "environment": dict(os.environ),
            "found_open": found_open,
            "tools": {name: path for name, path in found.items() if path},
            "writable": os.access(project, os.W_OK | os.X_OK),
            "user_home": os.path.expanduser("~" + user) if user else "",
        }

    def _do_put(self, _: int, data: bytes, sizes: dict[str, int]) -> None:
        start = 0
        for path, size in sizes.items():
            os.makedirs(os.path.dirname(path), exist_ok=True)
            with open(path, "wb") as file:
                start += file.write(data[start : start + size])
            if os.path.basename(os.path.dirname(path)) == "bin":
                os.chmod(path, 0o755)

    def _do_spawn(
        self,
        number: int,
        _: bytes,
        argv: list[str],
        env: dict[str, str],
        cwd: str,
        limits: dict[str, Any],
        terminal: list[int] | None,
        lingers: bool,
        held: bool,
        own_scratch: bool = False,
        interpreter: str = "",
        timeout_s: float | None = None,
        observe: dict[str, Any] | None = None,
    ) -> None:
        if observe and not self._job:
            self._unobserved = self._observe(observe, argv, env)
        if own_scratch:
            from .leftovers import Scratch

            self._scratch = self._scratch or Scratch()
            env["TMPDIR"] = self._scratch.make(env["TMPDIR"])
        if interpreter:
            from .cell import hand_over

        def execute() -> None:
            if self._commands_filter:
                kernel.install_filter(self._commands_filter)
            take_on_limits(limits)
            if interpreter:  # It keeps a copy of our memory, which the next step would open to the code.
                hand_over(interpreter, argv[1:], env)
            if limits["own_cgroup"]:
                kernel.offer_to_oom_killer()
            os.chdir(cwd)
            if self._listener:
                self._listener.join(files_too=bool(observe))
            try:
                os.execvpe(argv[0], argv, env)
            except OSError as error:
                raise RuntimeError(f"{argv[0]}: {error.strerror}") from error

        watch = None if held else Watch(self._tree, limits)
        job = self._start(number, execute, terminal, lingers)
        job.set_clock(0, timeout_s)
        self._group, self._watch, self._held = job.pid, watch, held

    def _do_take_sightings(self, _: int, __: bytes, last: bool) -> dict[str, Any]:
        observer = self._listener and self._listener.observer
        if not observer:
            return {"unobserved": self._unobserved}
        if last and self._listener:
            self._listener.note_last_calls()
            observer.finish()
        return observer.record.take()

    def _do_pack_files(self, number: int, _: bytes, paths: list[str], max_file_bytes: int, max_bytes: int) -> None:
        from . import archive

        def pack() -> None:
            with open(1, "wb", frames.CHUNK_BYTES) as stdout:
                stdout.writelines(archive.pack_files(paths, max_file_bytes, max_bytes))

        self._move_files(number, pack)

    def _do_release(self, _: int, __: bytes, limits: dict[str, Any]) -> None:
        self._watch, self._held = Watch(self._tree, limits), False

    def _do_set_clock(self, number: int, _: bytes, elapsed_s: float, limit_s: float | None) -> None:
        if self._job and self._job.number == number:
            self._job.set_clock(elapsed_s, limit_s)

    def _do_stop(self, _: int, __: bytes) -> None:
        self._held = False
        if self._job:
            self._job.stop()

    def _do_resize(self, _: int, __: bytes, size: list[int]) -> None:
        if self._job:
            self._job.resize(size)

    def _do_freeze(self, _: int, __: bytes, frozen: bool) -> None:
        if self._tree.has_children:
            self._tree.signal(signal.SIGSTOP if frozen else signal.SIGCONT, self._group)

    def _do_survey(self, _: int, __: bytes, note: str, discard: list[str]) -> dict[str, Any]:
        from . import leftovers

        for folder in discard:
            leftovers.remove(folder)
        if self._scratch:
            self._scratch.clear(self._tree, is_running=bool(self._job))
        pids = self._tree.members() if self._tree.has_children else []
        return {"processes": len(pids), "ports": leftovers.listening_ports(pids), "note": leftovers.read_note(note)}

    def _do_look_beside(self, _: int, __: bytes) -> dict[str, list[str]]:
        return {"paths": self._beside.new_paths()}

    def _do_look_in_home(self, _: int, __: bytes, home: str, skipped: list[str]) -> dict[str, list[str]]:
        from .home import found_in

        return found_in(home, skipped)

    def _do_look(self, _: int, __: bytes, path: str) -> dict[str, bool]:
        return {"found": os.path.lexists(path)}

    def _do_resolve(self, _: int, __: bytes, path: str) -> dict[str, str]:
        return {"path": os.path.realpath(path)}

    def _do_unpack(
        self, number: int, _: bytes, folder: str, read_only: bool, links: dict[str, str], spared: tuple[str, ...] = ()
    ) -> None:
        from . import archive

        def unpack() -> None:
            unpacker = archive.Unpacker(folder, sys.maxsize)
            for chunk in iter(lambda: os.read(0, frames.CHUNK_BYTES), b""):
                unpacker.feed(chunk)
            unpacker.close()
            for path, target in links.items():
                with contextlib.suppress(FileExistsError):
                    os.symlink(target, os.path.join(folder, path))
            if read_only:
                for path, info in [("", os.stat(folder)), *archive.walk(folder, spared)]:
                    if not os.path.islink(os.path.join(folder, path)):
                        os.chmod(os.path.join(folder, path), info.st_mode & 0o555)

        os.makedirs(folder, exist_ok=True)
        self._move_files(number, unpack)

    def _do_mark(self, _: int, __: bytes, folder: str, skipped: list[str]) -> None:
        """Remember a folder as it is, so that `pack` sends only what has changed since."""
        from . import archive

        self._snapshots[folder] = archive.snapshot(folder, skipped)

    def _do_pack(self, number: int, _: bytes, folder: str, skipped: list[str], max_bytes: int) -> None:
        from . import archive

        since = self._snapshots.get(folder)
        left_out: Any = skipped

        def pack() -> None:
            with open(1, "wb", frames.CHUNK_BYTES) as stdout:
                stdout.writelines(archive.pack(folder, left_out, since, max_bytes))

        os.makedirs(folder, exist_ok=True)
        os.chmod(folder, os.stat(folder).st_mode | 0o500)
        if since is not None:
            now = self._snapshots[folder] = archive.snapshot(folder, skipped)
            if self._job:  # The folder is in motion. What is newer than this look, or fails to go, goes next time.
                left_out = _AllBut(now)
                unsure = {path: () for path in {*since, *now} if since.get(path) != now.get(path)}
                self._if_errand_fails = {folder: {**now, **unsure}}
        self._move_files(number, pack)

    def _do_listen(self, _: int, __: bytes, takes_direct: bool = False) -> dict[str, int]:
        if takes_direct:
            with contextlib.suppress(OSError, ImportError):
                self._listening()
                self._ports.take_direct_connections()
        return {"port": self._ports.listen(), "takes_direct": bool(self._ports.dialling)}

    def _do_answer_dial(self, _: int, __: bytes, stream: int, error: str) -> None:
        if self._ports.dialling:
            self._ports.dialling.answered(stream, error)

    def _do_connect(self, number: int, _: bytes, port: int) -> None:
        self._ports.connect(number, port)

    def _listening(self) -> Listener:
        from .listener import Listener

        self._listener = self._listener or Listener(self._relay, self._ports.take_call)
        return self._listener

    def _observe(self, order: dict[str, Any], argv: list[str], env: dict[str, str]) -> str:
        """Returns why the command cannot be observed, if it cannot."""
        try:
            listener = self._listening()
        except ImportError as error:
            return f"its Python has no module {error.name}"
        except OSError as error:
            return str(error)
        if listener.observer is None:
            from .contacts import Contacts
            from .observing import Observer

            listener.observer = Observer(**order["places"])
            self._ports.contacts = Contacts(listener.observer, order["shares_loopback"])
        listener.observer.expect(argv, env.get("PATH", ""))
        return ""

    def _move_files(self, number: int, work: Callable[[], None]) -> None:
        """As a job that lingers, it ends none of the processes that appear while it runs."""
        if self._job and not self._errand:
            self._errand = Job(self._relay, self._tree, number, work, None, lingers=True)
        else:
            self._start(number, work, lingers=self._tree.has_children)

    def _start(
        self, number: int, work: Callable[[], None], terminal: list[int] | None = None, lingers: bool = False
    ) -> Job:
        if self._job:
            raise ValueError("a command is already running")
        self._job = Job(self._relay, self._tree, number, work, terminal, lingers)
        return self._job


class _AllBut:
    def __init__(self, paths: Container[str]) -> None:
        self._paths = paths

    def __contains__(self, path: str) -> bool:
        return path not in self._paths


def _which(name: str) -> str | None:
    candidates = (os.path.join(folder, name) for folder in os.get_exec_path() if os.path.isabs(folder))
    return next((path for path in candidates if os.path.isfile(path) and os.access(path, os.X_OK)), None)
