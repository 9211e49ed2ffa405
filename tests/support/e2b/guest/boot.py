"""Process 1 of a container. For each connection to its socket it starts a "micro-VM", which lasts until that closes.

A machine is a set of namespaces over a throwaway overlay of the container's image, with envd in it. The first
connection is the stand-in's own, and the container ends with it.
"""

import ctypes
import fcntl
import json
import os
import platform
import shutil
import signal
import socket
import struct
import threading
import traceback
from pathlib import Path

import envd

MOUNTS, HOST_NAME, IPC, USERS, PIDS, NETWORK = 0x20000, 0x4000000, 0x8000000, 0x10000000, 0x20000000, 0x40000000
BIND, RECURSIVE, PRIVATE, DETACH = 4096, 16384, 1 << 18, 2
PIVOT_ROOT = {"x86_64": 155, "aarch64": 41}[platform.machine()]

libc = ctypes.CDLL(None, use_errno=True)


def main():
    door = listen("boot")
    door.settimeout(120)
    owner = door.accept()[0]
    door.settimeout(None)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    server = fork(serve, door)
    owner.recv(1)
    os.kill(server, signal.SIGKILL)


def serve(door):
    while True:
        with door.accept()[0] as lifeline:
            fork(supervise, lifeline)


def supervise(lifeline):
    """It holds the connection until every process of the machine has gone."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    order = json.loads(lifeline.makefile().readline())
    layer = Path("/layers", order["id"])
    check(libc.unshare(PIDS))
    os.waitpid(fork(init, order, layer, lifeline), 0)
    if not order["is_build"]:
        shutil.rmtree(layer)


def init(order, layer, lifeline):
    door = listen(order["id"])
    check(libc.unshare(MOUNTS | HOST_NAME | IPC | (0 if order["is_build"] else NETWORK)))
    enter(layer, [f"/layers/{order['layer']}/upper"] if order["layer"] else [])
    if not order["layer"]:
        provision()
    if not order["is_build"]:
        os.makedirs("/run/ssh-unix-local", exist_ok=True)  # where systemd listens for the template's sshd
        sshd = listen("socket", "/run/ssh-unix-local")  # noqa: F841 - open as long as the machine
        with socket.socket() as any_socket:
            fcntl.ioctl(any_socket, 0x8914, struct.pack("16sH22x", b"lo", 1))
    ours, theirs = socket.socketpair()
    agent = fork(run_envd, door, lifeline, theirs, order["envs"])
    ours.recv(1)
    for name in ("uid_map", "gid_map"):
        Path(f"/proc/{agent}/{name}").write_text("0 0 65536")
    ours.send(b"!")
    while os.wait()[0] != agent:
        pass


def run_envd(door, lifeline, parent, envs):
    check(libc.unshare(USERS))  # so that each machine counts its users' processes by itself, as a kernel would
    parent.send(b"?")
    parent.recv(1)
    threading.Thread(target=envd.Envd(envs).serve, args=(door,), daemon=True).start()
    lifeline.sendall(b"ready\n")
    lifeline.recv(1)


def enter(layer, under):
    names = {name: Path(name).read_text() for name in ("/etc/hosts", "/etc/resolv.conf")}
    for name in ("upper", "work", "root"):
        (layer / name).mkdir(parents=True)
    root = f"{layer}/root"
    mount("none", "/", "", RECURSIVE | PRIVATE)
    layers = f"lowerdir={':'.join([*under, '/'])},upperdir={layer}/upper,workdir={layer}/work"
    mount("overlay", root, "overlay", 0, layers)
    mount("/dev", f"{root}/dev", "", BIND | RECURSIVE)
    mount("proc", f"{root}/proc", "proc", 0)
    os.chdir(root)
    check(libc.syscall(PIVOT_ROOT, b".", b"."))
    check(libc.umount2(b".", DETACH))
    os.chdir("/")
    for name, text in names.items():
        Path(name).write_text(text)


def provision():
    """What E2B adds to every image: `user`, who can become root with no password."""
    with open("/etc/passwd", "a") as users, open("/etc/group", "a") as groups:
        users.write("user:x:1000:1000::/home/user:/bin/bash\n")
        groups.write("user:x:1000:\n")
    shutil.copytree("/etc/skel", "/home/user")
    for path in (Path("/home/user"), *Path("/home/user").iterdir()):
        os.chown(path, 1000, 1000)
    shutil.copy("/usr/bin/env", "/usr/bin/sudo")
    os.chmod("/usr/bin/sudo", 0o4755)


def listen(name, folder="/doors"):
    door = socket.socket(socket.AF_UNIX)
    door.bind(f"{folder}/{name}")
    os.chmod(f"{folder}/{name}", 0o666)
    door.listen(128)
    return door


def fork(work, *arguments):
    if pid := os.fork():
        return pid
    try:
        work(*arguments)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(0)


def mount(source, target, kind, flags, options=""):
    check(libc.mount(source.encode(), target.encode(), kind.encode(), ctypes.c_ulong(flags), options.encode()))


def check(outcome):
    if outcome:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


if __name__ == "__main__":
    main()
