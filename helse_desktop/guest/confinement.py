"""Closes what the box's maker left open, and then tries what the code will be able to do."""

from __future__ import annotations

import contextlib
import errno
import os
import resource
import struct

from . import kernel
from .tree import read

_NEW_USERS = 0x10000000
_SENSELESS = 0x101  # Flags that make `unshare` fail and change nothing, if it gets past the filter.
_KEYCTL = {"x86_64": 250, "aarch64": 219}
_CAPABILITIES_FORMAT = 0x20080522
_PROCESS_LIMITS = ("/sys/fs/cgroup/pids.max", "/sys/fs/cgroup/pids/pids.max")


def confine(seccomp: bytes, orders: dict[str, int]) -> list[str]:
    """Returns what it found open. The orders are explained where Helse gives them, in `boxes/confinement.py`."""
    if "uid" in orders:
        with contextlib.suppress(ImportError, OSError):
            _stop_being_root(orders["uid"], orders["gid"])
    if seccomp and not orders.get("has_filter"):
        kernel.install_filter(seccomp)
    elif seccomp and ("uid" in orders or _reaches_kernel()):
        with contextlib.suppress(ImportError, OSError):
            kernel.install_filter(seccomp)
    if not orders:
        return []
    found = {
        "non_root": os.getuid() != orders.get("uid", os.getuid() or -1) or _hands_on_capabilities(),
        "seccomp": _reaches_kernel(),
        "filesystem": not os.statvfs("/").f_flag & os.ST_RDONLY,
        "network": bool(orders["is_offline"]) and _has_route(),
        "supervisor": bool(orders["has_filter"]) and _shows_our_streams(),
        "processes": "processes" in orders and not _limit_processes(orders["processes"], orders["own_user"]),
    }
    return [name for name, is_open in found.items() if is_open]


def _stop_being_root(uid: int, gid: int) -> None:
    """A rootless engine's root is the person. In a user namespace of our own, they have their usual numbers again."""
    import ctypes

    libc = ctypes.CDLL(None)
    try:
        if libc.unshare(_NEW_USERS) == 0:
            for name, text in (("setgroups", "deny"), ("gid_map", f"{gid} 0 1"), ("uid_map", f"{uid} 0 1")):
                with open(f"/proc/self/{name}", "w") as file:
                    file.write(text)
            os.chmod("/dev", 0o555)  # It is root's, and so now the code's.
    finally:
        libc.capset(ctypes.create_string_buffer(struct.pack("Ii", _CAPABILITIES_FORMAT, 0)), bytes(24))
        kernel.take_charge()


def _hands_on_capabilities() -> bool:
    return bool(read("/proc/self/status").partition(b"CapAmb:")[2].partition(b"\n")[0].strip(b"\t 0"))


def _reaches_kernel() -> bool:
    """Whether a call for a new namespace, or for the kernel's keyring, gets as far as being found senseless."""
    try:
        import ctypes
    except ImportError:
        return True
    libc, refused = ctypes.CDLL(None, use_errno=True), (errno.EPERM, errno.ENOSYS)
    if libc.unshare(_NEW_USERS | _SENSELESS) == 0 or ctypes.get_errno() not in refused:
        return True
    keyctl = _KEYCTL.get(os.uname().machine) if struct.calcsize("P") == 8 else None
    return bool(keyctl) and (libc.syscall(keyctl, -1) == 0 or ctypes.get_errno() not in refused)


def _has_route() -> bool:
    devices = [line.split()[0] for line in read("/proc/net/route").splitlines()[1:]]
    devices += [line.split()[-1] for line in read("/proc/net/ipv6_route").splitlines()]
    return any(device != b"lo" for device in devices)


def _shows_our_streams() -> bool:
    """Whether a child can reach them. Linux keeps it out, and gVisor does not."""
    stream = f"/proc/{os.getpid()}/fd/1"
    return os.waitpid(os.fork() or os._exit(os.path.exists(stream)), 0)[1] != 0


def _limit_processes(most: int, own_user: int) -> bool:
    """Where no cgroup holds the box to `most`, the user's limit does, if it works and counts nothing outside."""
    if any(limit.strip().isdigit() and int(limit) <= most for limit in map(read, _PROCESS_LIMITS)):
        return True
    if _forks_under(1):
        return False
    if own_user:
        return True  # Each command sets it.
    if not _forks_under(2):
        return False
    hard = resource.getrlimit(resource.RLIMIT_NPROC)[1]
    most = min(most, 1 << 22 if hard == resource.RLIM_INFINITY else hard)
    resource.setrlimit(resource.RLIMIT_NPROC, (most, most))
    return True


def _forks_under(limit: int) -> bool:
    before = resource.getrlimit(resource.RLIMIT_NPROC)
    resource.setrlimit(resource.RLIMIT_NPROC, (limit, before[1]))
    try:
        os.waitpid(os.fork() or os._exit(0), 0)
    except OSError:
        return False
    finally:
        resource.setrlimit(resource.RLIMIT_NPROC, before)
    return True
