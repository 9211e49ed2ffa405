"""The real command on a terminal of its own."""

import contextlib
import fcntl
import os
import re
import select
import struct
import subprocess
import sys
import termios
import time

import psutil

# The first terminal that a session's leader opens becomes its controlling one, which hidden prompts go through.
TAKE_TERMINAL = "import os, sys; os.close(os.open(os.ttyname(2), os.O_RDWR)); os.execv(sys.argv[1], sys.argv[1:])"


def _let_it_begin_to_read(process):
    """Python misses a Ctrl+C that comes between printing a prompt and reading. No person is that quick."""
    while psutil.Process(process.pid).status() in (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP):
        time.sleep(0.005)


def converse(helse, arguments, answers, *, piped=None):
    """Type each answer, or what it returns, when its prompt appears. Returns the exit code and all that the terminal showed."""
    ours, theirs = os.openpty()
    process = subprocess.Popen(
        [sys.executable, "-c", TAKE_TERMINAL, *helse.argv(*arguments)],
        stdin=theirs if piped is None else subprocess.PIPE,
        stdout=theirs,
        stderr=theirs,
        cwd=helse.folder,
        start_new_session=True,
    )
    os.close(theirs)
    shown, answered, pending = b"", 0, list(answers)
    try:
        if piped is not None:
            with process.stdin:
                process.stdin.write(piped)
        with contextlib.suppress(OSError):  # Linux reports the other end's closing as an error.
            while select.select([ours], [], [], 60)[0] and (chunk := os.read(ours, 4096)):
                shown += chunk
                if pending and pending[0][0].encode() in shown[answered:]:
                    answered = len(shown)
                    _let_it_begin_to_read(process)
                    answer = pending.pop(0)[1]
                    os.write(ours, (answer() if callable(answer) else answer).encode())
        assert not pending, shown
        return process.wait(30), shown.decode()
    finally:
        process.kill()
        process.wait()
        os.close(ours)


class OnTerminal:
    """A command that goes on while the test types and reads."""

    def __init__(self, helse, arguments, env):
        self.ours, self.theirs = os.openpty()
        self._open = [self.ours, self.theirs]
        self.resize(24, 200)
        self.modes = termios.tcgetattr(self.theirs)
        self.shown, self._read_to = "", 0
        self.process = subprocess.Popen(
            [sys.executable, "-c", TAKE_TERMINAL, *helse.argv(*arguments)],
            **dict.fromkeys(("stdin", "stdout", "stderr"), self.theirs),
            cwd=helse.folder,
            env={**os.environ, "NO_COLOR": "1", **env},
            start_new_session=True,
        )

    def resize(self, rows, columns):
        fcntl.ioctl(self.ours, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def type(self, keys):
        os.write(self.ours, keys.encode())

    def drain(self):
        while select.select([self.ours], [], [], 0)[0]:
            self.shown += os.read(self.ours, 65536).decode(errors="replace")

    def expect(self, pattern, patience_s=60):
        deadline = time.monotonic() + patience_s
        while not (found := re.compile(pattern).search(self.shown, self._read_to)):
            assert time.monotonic() < deadline, self.shown
            if select.select([self.ours], [], [], 0.1)[0]:
                self.shown += os.read(self.ours, 65536).decode(errors="replace")
            else:
                assert self.process.poll() is None or select.select([self.ours], [], [], 0)[0], self.shown
        self._read_to = found.end()
        return found

    def wait(self):
        code = self.process.wait(60)
        assert termios.tcgetattr(self.theirs) == self.modes
        return code

    def close(self):
        self.process.kill()
        self.process.wait()
        self.hang_up()

    def hang_up(self):
        while self._open:
            os.close(self._open.pop())
