"""The same jail, said in bubblewrap's words and in nsjail's."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass

from helse_desktop.boxes.jail.mount import JailMount, MountKind
from helse_desktop.model.levels import JAIL_USER

BOX_USER = JAIL_USER
HOSTNAME = "helse"
FIRST_OPEN_PORT = "/proc/sys/net/ipv4/ip_unprivileged_port_start"

_DEVICES = ("null", "zero", "full", "random", "urandom", "tty")
_DEVICE_LINKS = {"fd": "", "stdin": "/0", "stdout": "/1", "stderr": "/2"}


@dataclass(frozen=True)
class Jail:
    layout: Sequence[JailMount]
    argv: Sequence[str]
    path: str
    network: bool
    shared_memory_bytes: int


def bwrap_arguments(jail: Jail, *, can_size: bool, zero_fd: int | None = None) -> list[str]:
    """`can_size` is whether this bubblewrap has --size, which came in 0.7. `zero_fd` reads as "0"."""
    arguments = [
        *("--unshare-user", "--unshare-ipc", "--unshare-pid", "--unshare-uts", "--unshare-cgroup-try"),
        *(() if jail.network else ("--unshare-net",)),  # leaves only a loopback of its own
        *("--uid", str(BOX_USER), "--gid", str(BOX_USER), "--cap-drop", "ALL"),
        *("--hostname", HOSTNAME),
        "--as-pid-1",  # so the code cannot signal the supervisor, and the supervisor's exit ends everything
        "--die-with-parent",
        "--new-session",  # no terminal to push keystrokes into
        *("--setenv", "PATH", jail.path),
        *("--proc", "/proc"),
        # The supervisor answers look-ups on port 53 of the jail's own loopback. A capability would not do: bubblewrap
        # ends in a second user namespace, which does not own that network.
        *(() if jail.network or zero_fd is None else ("--file", str(zero_fd), FIRST_OPEN_PORT)),
        # Read-only, because the kernel's settings there answer to the real user, who may be root.
        *("--remount-ro", "/proc"),
        *("--dev", "/dev"),
        *(("--size", str(jail.shared_memory_bytes)) if can_size else ()),
        *("--tmpfs", "/dev/shm"),
    ]
    flags = {MountKind.READ: "--ro-bind", MountKind.WRITE: "--bind", MountKind.LINK: "--symlink"}
    for entry in jail.layout:
        if entry.kind is MountKind.OVERLAY:
            arguments += ["--overlay-src", entry.source, "--overlay", entry.upper, entry.work, entry.target]
        else:
            arguments += [flags[entry.kind], entry.source, entry.target]
    # Both are in memory, where no limit would count what is written.
    return [*arguments, "--remount-ro", "/dev", "--remount-ro", "/", "--chdir", "/", "--", *jail.argv]


def nsjail_config(jail: Jail, uid: int, gid: int) -> str:
    """A config file rather than flags, whose `source:target` cannot hold a path with a colon."""
    lines = [
        "mode: ONCE",
        "log_level: ERROR",
        f"hostname: {_quoted(HOSTNAME)}",
        # Its own limits are far too tight for ordinary programs. The supervisor and the runner set ours.
        "time_limit: 0",
        "disable_rl: true",
        "nice_level: 0",
        f"clone_newnet: {str(not jail.network).lower()}",
        # For the supervisor to answer look-ups on port 53 of the jail's own loopback. The code does not inherit it.
        *(() if jail.network else ('cap: "CAP_NET_BIND_SERVICE"',)),
        f'uidmap {{ inside_id: "{BOX_USER}" outside_id: "{uid}" }}',
        f'gidmap {{ inside_id: "{BOX_USER}" outside_id: "{gid}" }}',
        f"envar: {_quoted('PATH=' + jail.path)}",
        'mount { dst: "/proc" fstype: "proc" rw: false }',
        'mount { dst: "/dev/pts" fstype: "devpts" rw: true options: "newinstance,ptmxmode=0666" }',
        'mount { src: "pts/ptmx" dst: "/dev/ptmx" is_symlink: true }',
        f'mount {{ dst: "/dev/shm" fstype: "tmpfs" rw: true options: "size={jail.shared_memory_bytes}" }}',
    ]
    lines += [f'mount {{ src: "/dev/{name}" dst: "/dev/{name}" is_bind: true rw: true }}' for name in _DEVICES]
    links = [JailMount(MountKind.LINK, f"/proc/self/fd{end}", f"/dev/{name}") for name, end in _DEVICE_LINKS.items()]
    how = {
        MountKind.READ: "is_bind: true rw: false nosuid: true nodev: true",
        MountKind.WRITE: "is_bind: true rw: true nosuid: true nodev: true",
        MountKind.LINK: "is_symlink: true",
    }
    for entry in (*links, *jail.layout):
        what = _overlay(entry) if entry.kind is MountKind.OVERLAY else how[entry.kind]
        lines.append(f"mount {{ src: {_quoted(entry.source)} dst: {_quoted(entry.target)} {what} }}")
    arguments = " ".join(f"arg: {_quoted(argument)}" for argument in jail.argv[1:])
    return "\n".join([*lines, f"exec_bin {{ path: {_quoted(jail.argv[0])} {arguments} }}", ""])


def _overlay(entry: JailMount) -> str:
    lower, upper, work = (re.sub(r"[\\,:]", r"\\\g<0>", path) for path in (entry.source, entry.upper, entry.work))
    options = _quoted(f"lowerdir={lower},upperdir={upper},workdir={work},userxattr")
    return f'fstype: "overlay" options: {options} is_dir: true rw: true nosuid: true nodev: true'


def _quoted(text: str) -> str:
    plain = range(0x20, 0x7F)
    return '"' + "".join(chr(b) if b in plain and b not in b'"\\' else f"\\{b:03o}" for b in os.fsencode(text)) + '"'
