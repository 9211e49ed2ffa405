"""The agent in a machine. A connection is one call: a line of JSON in, and a line out for each answer.

It keeps envd's awkward ways: a kill and a deadline reach one process and not its children, a process outlives its
caller, output that nobody is attached to is lost, and the end waits for both pipes to close.
"""

import base64
import contextlib
import fcntl
import json
import os
import pwd
import signal
import struct
import subprocess
import termios
import threading

import envd_files
from envd_files import Refusal

PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
CHUNK_BYTES = 32 * 1024


class Process:
    def __init__(self, request, user, envs):
        self.config, self.tag = request["process"], request.get("tag")
        self.readers = []
        self.ended = threading.Event()
        self.terminal = None
        cwd = envd_files.resolve(self.config.get("cwd") or "~", user)
        if not os.path.isdir(cwd):
            raise Refusal("invalid_argument", f"cwd '{cwd}' does not exist")
        own = {"PATH": PATH, "HOME": user.pw_dir, "USER": user.pw_name, "LOGNAME": user.pw_name}
        argv = [self.config["cmd"], *self.config.get("args", [])]
        stdin = subprocess.PIPE if request.get("stdin", True) else subprocess.DEVNULL
        stdio = {"stdin": stdin, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        if "pty" in request:
            self.terminal, theirs = os.openpty()
            self.resize(request["pty"])
            argv, stdio = ["setsid", "--ctty", *argv], dict.fromkeys(stdio, theirs)
        env = own | envs | self.config.get("envs", {})
        self.child = subprocess.Popen(
            argv, cwd=cwd, env=env, user=user.pw_uid, group=user.pw_gid, extra_groups=[], **stdio
        )
        if self.terminal:
            os.close(theirs)

    def resize(self, pty):
        size = struct.pack("4H", pty["size"]["rows"], pty["size"]["cols"], 0, 0)
        fcntl.ioctl(self.terminal, termios.TIOCSWINSZ, size)

    def follow(self):
        child = self.child
        pipes = {"pty": self.terminal} if self.terminal else {"stdout": child.stdout, "stderr": child.stderr}
        pumps = [in_thread(self._pump, name, pipe) for name, pipe in pipes.items()]
        for pump in pumps:
            pump.join()
        code = child.wait()
        status = f"exit status {code}" if code >= 0 else f"signal: {signal.strsignal(-code).lower()}"
        return {"exitCode": max(code, -1), "exited": code >= 0, "status": status, **({"error": status} if code else {})}

    def tell(self, event):
        for say in list(self.readers):
            try:
                say({"event": event})
            except (OSError, ValueError):
                self.readers.remove(say)

    def _pump(self, name, pipe):
        with contextlib.suppress(OSError):
            while data := os.read(pipe if self.terminal else pipe.fileno(), CHUNK_BYTES):
                self.tell({"data": {name: base64.b64encode(data).decode()}})


class Envd:
    def __init__(self, envs):
        self._envs = envs
        self._processes = {}

    def serve(self, door):
        while True:
            in_thread(self._answer, door.accept()[0])

    def _answer(self, connection):
        turn = threading.Lock()

        def say(message):
            with turn:
                connection.sendall(json.dumps(message).encode() + b"\n")

        with connection, contextlib.suppress(OSError):
            call = json.loads(connection.makefile().readline())
            try:
                try:
                    user = pwd.getpwnam(call["user"])
                except KeyError:
                    raise Refusal("unauthenticated", f"invalid username: '{call['user']}'") from None
                if call["method"] in ("Start", "Connect"):
                    getattr(self, call["method"])(call["request"], user, call["timeout_s"], say)
                else:
                    method = getattr(self, call["method"], None) or getattr(envd_files, call["method"])
                    say(method(call["request"], user) or {})
            except Refusal as refusal:
                say({"error": dict(zip(("code", "message"), refusal.args, strict=True))})
            except OSError as error:
                code = "not_found" if isinstance(error, FileNotFoundError) else "internal"
                say({"error": {"code": code, "message": str(error)}})

    def Start(self, request, user, timeout_s, say):
        process = Process(request, user, self._envs)
        self._processes[process.child.pid] = process
        self._attach(process, say)
        in_thread(self._follow, process)
        if not process.ended.wait(timeout_s):
            process.readers.clear()
            process.child.kill()
            raise Refusal("deadline_exceeded", "context deadline exceeded")

    def Connect(self, request, user, timeout_s, say):
        process = self._find(request)
        self._attach(process, say)
        if not process.ended.wait(timeout_s):
            raise Refusal("deadline_exceeded", "context deadline exceeded")

    def List(self, request, user):
        return {"processes": [{"pid": pid, "config": one.config} for pid, one in list(self._processes.items())]}

    def SendInput(self, request, user):
        process = self._find(request)
        if process.terminal:
            os.write(process.terminal, base64.b64decode(request["input"]["pty"]))
        elif not process.child.stdin or process.child.stdin.closed:
            raise Refusal("internal", "stdin not enabled or closed")
        else:
            process.child.stdin.write(base64.b64decode(request["input"].get("stdin", "")))
            process.child.stdin.flush()

    def CloseStdin(self, request, user):
        if stdin := self._find(request).child.stdin:
            stdin.close()

    def SendSignal(self, request, user):
        self._find(request).child.send_signal(signal.Signals[request["signal"].removeprefix("SIGNAL_")])

    def Update(self, request, user):
        self._find(request).resize(request["pty"])

    def _attach(self, process, say):
        with contextlib.suppress(OSError):
            say({"event": {"start": {"pid": process.child.pid}}})
            process.readers.append(say)

    def _follow(self, process):
        end = process.follow()
        del self._processes[process.child.pid]
        process.tell({"end": end})
        process.ended.set()

    def _find(self, request):
        pid = request["process"]["pid"]
        if process := self._processes.get(pid):
            return process
        raise Refusal("not_found", f"process with pid {pid} not found")


def in_thread(work, *arguments):
    thread = threading.Thread(target=work, args=arguments, daemon=True)
    thread.start()
    return thread
