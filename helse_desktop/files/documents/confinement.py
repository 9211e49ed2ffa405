"""What a parser's process gives up, for good, before it looks at a file."""

from __future__ import annotations

import errno
import os
import sys

from helse_desktop.base import bpf
from helse_desktop.base.errors import InputError
from helse_desktop.guest.kernel import install_filter

MAX_MEMORY_BYTES = 1 << 30
MAX_ANSWER_BYTES = 128 << 20
PATIENCE_S = 30

# Enough to compute, to read modules and fonts, and to answer. On x86-64, and on 64-bit Arm.
_NEEDED = {
    "read": (0, 63),
    "pread64": (17, 67),
    "write": (1, 64),
    "close": (3, 57),
    "lseek": (8, 62),
    "stat": (4, 79),  # Arm has only newfstatat.
    "fstat": (5, 80),
    "newfstatat": (262, 79),
    "statx": (332, 291),
    "getdents64": (217, 61),
    "mmap": (9, 222),
    "mprotect": (10, 226),
    "munmap": (11, 215),
    "mremap": (25, 216),
    "madvise": (28, 233),
    "brk": (12, 214),
    "rt_sigaction": (13, 134),
    "rt_sigprocmask": (14, 135),
    "rt_sigreturn": (15, 139),
    "futex": (202, 98),
    "gettimeofday": (96, 169),
    "clock_gettime": (228, 113),
    "getrandom": (318, 278),
    "exit_group": (231, 94),
}
_OPENAT = (257, 56)


def confine() -> None:
    if sys.platform != "win32":
        import resource

        limits = {resource.RLIMIT_CORE: 0, resource.RLIMIT_CPU: PATIENCE_S, resource.RLIMIT_FSIZE: MAX_ANSWER_BYTES}
        if sys.platform == "linux":
            limits[resource.RLIMIT_DATA] = MAX_MEMORY_BYTES
        for limit, most in limits.items():
            _, hard = resource.getrlimit(limit)
            most = most if hard == resource.RLIM_INFINITY else min(most, hard)
            resource.setrlimit(limit, (most, most))
    if sys.platform == "linux" and os.uname().machine in bpf.ARCHITECTURES:
        try:
            install_filter(_only_reading(*bpf.ARCHITECTURES[os.uname().machine]))
        except OSError as error:
            raise InputError("It was not opened, because this system does not let Helse confine its reader.") from error


def _only_reading(architecture: int, column: int) -> bytes:
    allow, forbid = bpf.step(bpf.RETURN, bpf.ALLOW), bpf.step(bpf.RETURN, bpf.FAIL_WITH | errno.EPERM)
    steps = [bpf.step(bpf.LOAD, bpf.ARCHITECTURE), bpf.step(bpf.IF_EQUAL, architecture, skip_if_so=1), forbid]
    steps.append(bpf.step(bpf.LOAD, bpf.CALL))
    for numbers in _NEEDED.values():
        steps += bpf.when(bpf.IF_EQUAL, numbers[column], [allow])
    unless_to_write = bpf.when(bpf.IF_ANY_BIT, os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC, [forbid])
    steps += bpf.when(bpf.IF_EQUAL, _OPENAT[column], [bpf.step(bpf.LOAD, bpf.THIRD_ARGUMENT), *unless_to_write, allow])
    return b"".join([*steps, forbid])
