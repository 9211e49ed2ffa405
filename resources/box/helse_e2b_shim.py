"""The first thing that runs in an E2B sandbox, as root: `python3 -c SHIM ORDER`.

A stock template gives its user sudo and runs services as root, so limits set there would bind nobody. This starts
the supervisor as process 1 of new namespaces, as a user with no way back to root. Where it may not, and the sandbox is
closed to the network, it starts it as a plain process and says why. It then carries the supervisor's stdio, which is
binary, over the SDK's, which is text: each line is a piece of one zlib stream, in base64. A line that starts with
`#` is a heartbeat, and says how many lines have come in.
"""

import base64
import contextlib
import ctypes
import fcntl
import json
import os
import socket
import struct
import sys
import tempfile
import threading
import time
import zlib

_NEW_MOUNTS, _NEW_IPC, _NEW_PIDS, _NEW_NETWORK = 0x20000, 0x8000000, 0x20000000, 0x40000000
_READ_ONLY, _NO_SUID, _NO_DEVICES, _NO_EXEC = 1, 2, 4, 8
_REMOUNT, _BIND, _RECURSIVE, _PRIVATE = 32, 4096, 16384, 1 << 18
_SET_NO_NEW_PRIVS = 38
_SET_INTERFACE_FLAGS, _UP = 0x8914, 1
_ROOTS_VARIABLES = ("_", "HOME", "LOGNAME", "MAIL", "OLDPWD", "PWD", "SHLVL", "USER")

_libc = ctypes.CDLL(None, use_errno=True)


def main():
    order = json.loads(sys.argv[1])
    ours, theirs = socket.socketpair()
    facts = {"machine": os.uname().machine, "memory_mb": _available_memory_mb()}
    failure = _start_supervisor(order, theirs, lambda: _confine(order))
    if failure and not order["network"]:
        facts.update(unconfined=failure, top=os.path.realpath(tempfile.mkdtemp(prefix="helse-")))
        failure = _start_supervisor(order, theirs, lambda: _make_do(order, facts["top"]))
    if failure:
        sys.exit(f"{order['cannot_confine']} ({failure})")
    theirs.close()
    _carry(ours, f"\n{order['greeting']}{json.dumps(facts)}".encode(), order["heartbeat_s"], order["chunk_bytes"])


def _start_supervisor(order, stdio, prepare):
    """Returns why it could not, if it could not."""
    heard, told = os.pipe()  # A successful exec closes it.
    if os.fork() == 0:
        try:
            os.dup2(stdio.fileno(), 0)
            os.dup2(stdio.fileno(), 1)
            prepare()
            _check("prctl", _libc.prctl(_SET_NO_NEW_PRIVS, *map(ctypes.c_ulong, (1, 0, 0, 0))))  # sudo cannot work now.
            os.chdir("/")
            environment = {name: value for name, value in os.environ.items() if name not in _ROOTS_VARIABLES}
            os.execve(sys.executable, [sys.executable, *order["arguments"]], environment)
        except OSError as error:
            os.write(told, str(error).encode(errors="replace"))
        finally:
            os._exit(1)
    os.close(told)
    with open(heard, errors="replace") as pipe:
        return pipe.read()


def _confine(order):
    _check("unshare", _libc.unshare(_NEW_MOUNTS | _NEW_IPC | _NEW_PIDS | (0 if order["network"] else _NEW_NETWORK)))
    if os.fork():  # Only a child is in the new PID namespace.
        os._exit(0)
    if not order["network"]:
        with socket.socket() as any_socket:
            fcntl.ioctl(any_socket, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))
        with contextlib.suppress(OSError), open("/proc/sys/net/ipv4/ip_unprivileged_port_start", "w") as setting:
            setting.write("0")  # The supervisor answers look-ups, and stands in for any port of an allowed host.
    _arrange_files(order)
    _become(order["user"])


def _make_do(order, top):
    """With no mounts, the box's folders lie under `top`."""
    os.umask(0o022)
    with contextlib.suppress(OSError):  # Only root can take another user.
        os.chown(top, order["user"], order["user"])
        for path, line in order["accounts"].items():
            with contextlib.suppress(OSError), open(path, "a") as accounts:
                accounts.write(f"{line}\n")
        _become(order["user"])
    for folder in order["usual_folders"]:
        os.makedirs(top + folder)


def _become(user):
    os.setgroups([])
    os.setgid(user)
    os.setuid(user)


def _arrange_files(order):
    """Only the folders that the supervisor measures can be written."""
    _mount("none", "/", _RECURSIVE | _PRIVATE)
    with open("/proc/self/mounts") as table:
        mounted = [line.split()[1] for line in table]
    os.umask(0o022)
    _empty_run()
    os.makedirs("/var/lib", exist_ok=True)
    scratch = tempfile.mkdtemp(prefix="helse-", dir="/var/lib")
    for number, folder in enumerate(order["folders"]):
        os.makedirs(folder, exist_ok=True)
        os.mkdir(f"{scratch}/{number}")
        os.chown(f"{scratch}/{number}", order["user"], order["user"])
        _mount(f"{scratch}/{number}", folder, _BIND)
    for name, folder in order["second_names"].items():
        _name_again(folder, name, order["user"])
    for path, line in order["accounts"].items():
        with open(path) as stock, open(f"{scratch}/{os.path.basename(path)}", "w") as extended:
            extended.write(f"{line}\n{stock.read()}")
        _mount(extended.name, path, _BIND)
    if not order["network"]:
        with open(f"{scratch}/resolv.conf", "w") as resolver:
            resolver.write(order["resolver"])
        with contextlib.suppress(OSError):  # Without the file, the same server is asked.
            _mount(resolver.name, "/etc/resolv.conf", _BIND)
    _mount("proc", "/proc", _NO_SUID | _NO_DEVICES | _NO_EXEC, "proc")
    _mount("shm", "/dev/shm", _NO_SUID | _NO_DEVICES, "tmpfs", f"mode=1777,size={order['memory_mb']}m")
    writable = [*order["folders"], *order["second_names"]]
    for place in (*mounted, "/run"):
        if not f"{place}/".startswith(("/proc/", "/dev/", *(f"{folder}/" for folder in writable))):
            try:
                kept = os.statvfs(place).f_flag & (_NO_SUID | _NO_DEVICES | _NO_EXEC)
                _mount("none", place, _REMOUNT | _BIND | _READ_ONLY | kept)
            except OSError:
                if place == "/":  # Another may be hidden under a later mount, where it does no harm.
                    raise


def _empty_run():
    """A socket takes connections even on a read-only mount, and E2B's sshd lets root in with no password."""
    resolver, settings = os.path.realpath("/etc/resolv.conf"), None
    if resolver.startswith("/run/") and os.path.isfile(resolver):
        with open(resolver) as file:
            settings = file.read()
    for folder in filter(os.path.isdir, {"/run", os.path.realpath("/var/run")}):
        _mount("run", folder, _NO_SUID | _NO_DEVICES, "tmpfs", "mode=755")
    if settings is not None:
        os.makedirs(os.path.dirname(resolver), exist_ok=True)
        with open(resolver, "w") as file:
            file.write(settings)


def _name_again(folder, name, user):
    if not os.path.lexists(name):
        os.symlink(folder, name)
        return
    os.seteuid(user)  # The template has a folder of that name, so it takes a mount, and that needs ours to be there.
    os.makedirs(folder, exist_ok=True)
    os.seteuid(0)
    _mount(folder, name, _BIND)


def _carry(supervisor, greeting, heartbeat_s, chunk_bytes):
    turn = threading.Lock()
    received = 0

    def say(line):
        with turn:
            sys.stdout.buffer.write(line + b"\n")
            sys.stdout.buffer.flush()

    def listen():
        nonlocal received
        unpacker = zlib.decompressobj()
        try:
            for line in open(0, "rb", buffering=chunk_bytes):  # noqa: SIM115
                number, text, *is_plain = line.split()
                if int(number) == received + 1:  # Any other is a repeat.
                    received += 1
                    data = base64.b64decode(text)
                    supervisor.sendall(data if is_plain else unpacker.decompress(data))
                if len(line) > 4096:  # Helse keeps each line until it is counted.
                    say(b"#%d" % received)
            supervisor.shutdown(socket.SHUT_WR)
        except OSError:
            pass  # The supervisor has ended, which the main thread sees too.

    def beat():
        while True:
            time.sleep(heartbeat_s)
            say(b"#%d" % received)

    say(greeting)
    for work in (listen, beat):
        threading.Thread(target=work, daemon=True).start()
    packer = zlib.compressobj(1)
    try:
        for data in iter(lambda: supervisor.recv(chunk_bytes), b""):
            say(base64.b64encode(packer.compress(data) + packer.flush(zlib.Z_SYNC_FLUSH)))
    finally:
        os._exit(1)


def _available_memory_mb():
    with open("/proc/meminfo") as file:
        return next(int(line.split()[1]) for line in file if line.startswith("MemAvailable:")) // 1024


def _mount(source, target, flags, kind="", options=""):
    arguments = (os.fsencode(source), os.fsencode(target), kind.encode(), ctypes.c_ulong(flags), options.encode())
    _check(f"mount {target}", _libc.mount(*arguments))


def _check(call, outcome):
    if outcome != 0:
        raise OSError(f"{call}: {os.strerror(ctypes.get_errno())}")


if __name__ == "__main__":
    main()
