"""Helse's seccomp filter: system calls that ordinary programs never need, and that escapes usually start from.

The supervisor installs it before it starts anything, so both jail tools get the very same one. So does a container
whose engine's own filter lets too much through.
"""

from __future__ import annotations

import errno
import json

from helse_desktop.base import bpf

_FORBIDDEN = {
    # New namespaces and mounts, which would undo the jail's view of the system.
    "mount": (165, 40),
    "umount2": (166, 39),
    "pivot_root": (155, 41),
    "chroot": (161, 51),
    "unshare": (272, 97),
    "setns": (308, 268),
    "open_tree": (428, 428),
    "move_mount": (429, 429),
    "fsopen": (430, 430),
    "fsconfig": (431, 431),
    "fsmount": (432, 432),
    "fspick": (433, 433),
    "mount_setattr": (442, 442),
    "open_by_handle_at": (304, 265),
    # Reaching into another process.
    "ptrace": (101, 117),
    "process_vm_readv": (310, 270),
    "process_vm_writev": (311, 271),
    "pidfd_getfd": (438, 438),
    # The kernel's keyring and log, which no namespace hides.
    "add_key": (248, 217),
    "request_key": (249, 218),
    "keyctl": (250, 219),
    "syslog": (103, 116),
    # Large kernel interfaces with a record of flaws.
    "bpf": (321, 280),
    "perf_event_open": (298, 241),
    "userfaultfd": (323, 282),
    # Running the machine.
    "init_module": (175, 105),
    "finit_module": (313, 273),
    "delete_module": (176, 106),
    "kexec_load": (246, 104),
    "kexec_file_load": (320, 294),
    "reboot": (169, 142),
    "swapon": (167, 224),
    "swapoff": (168, 225),
    "acct": (163, 89),
    "quotactl": (179, 60),
}
# A filter cannot see the arguments of these. Libraries fall back to older calls when they seem not to exist.
_ABSENT = {
    "clone3": (435, 435),
    "io_uring_setup": (425, 425),
    "io_uring_enter": (426, 426),
    "io_uring_register": (427, 427),
}
_FOR_DEBUGGERS = ("ptrace", "process_vm_readv", "process_vm_writev")  # Engines allow these in a container.
# Docker's own filter refuses these too, so one that takes its place must.
_REFUSED_BY_DOCKER = """
    _sysctl clock_settime fanotify_init get_mempolicy ioperm iopl kcmp listmount lookup_dcookie mbind migrate_pages
    move_pages nfsservctl open_tree_attr process_madvise quotactl_fd set_mempolicy set_mempolicy_home_node
    setdomainname sethostname settimeofday statmount sysfs uselib ustat vhangup
"""
_CLONE = (56, 220)
_SOCKET = (41, 198)

_NAMESPACE_FLAGS = 0x7E020000
_NEW_USERS = 0x10000000
_VSOCK = 40
_SOCKET_FAMILIES = (1, 2, 10, 16)  # Unix, IPv4, IPv6 and netlink. Others, such as vsock, ignore network namespaces.
_X32_CALLS = 0x40000000  # The same calls again, under other numbers.


def seccomp_program(machine: str, *, allows_debuggers: bool = False) -> bytes | None:
    """The filter in BPF, or None for a processor whose call numbers we do not know."""
    if machine not in bpf.ARCHITECTURES:
        return None
    architecture, column = bpf.ARCHITECTURES[machine]
    allow = bpf.step(bpf.RETURN, bpf.ALLOW)
    forbid, absent, no_family = (
        bpf.step(bpf.RETURN, bpf.FAIL_WITH | code) for code in (errno.EPERM, errno.ENOSYS, errno.EAFNOSUPPORT)
    )
    steps = [
        bpf.step(bpf.LOAD, bpf.ARCHITECTURE),
        bpf.step(bpf.IF_EQUAL, architecture, skip_if_so=1),
        absent,
        bpf.step(bpf.LOAD, bpf.CALL),
    ]
    steps += bpf.when(bpf.IF_AT_LEAST, _X32_CALLS, [absent])
    for calls, outcome in ((_FORBIDDEN, forbid), (_ABSENT, absent)):
        for name, numbers in calls.items():
            if not (allows_debuggers and name in _FOR_DEBUGGERS):
                steps += bpf.when(bpf.IF_EQUAL, numbers[column], [outcome])
    argument = bpf.step(bpf.LOAD, bpf.FIRST_ARGUMENT)
    steps += bpf.when(
        bpf.IF_EQUAL, _CLONE[column], [argument, *bpf.when(bpf.IF_ANY_BIT, _NAMESPACE_FLAGS, [forbid]), allow]
    )
    families = [step for family in _SOCKET_FAMILIES for step in bpf.when(bpf.IF_EQUAL, family, [allow])]
    steps += bpf.when(bpf.IF_EQUAL, _SOCKET[column], [argument, *families, no_family])
    return b"".join([*steps, allow])


def profile_with_user_namespaces() -> str:
    """For Docker, whose own filter would keep the supervisor from making one. `seccomp_program` then closes that."""

    def refuse(*names: str, code: int = errno.EPERM, **first_argument: object) -> dict[str, object]:
        only_if = [{"index": 0, **first_argument}] if first_argument else []
        return {"names": names, "action": "SCMP_ACT_ERRNO", "errnoRet": code, "args": only_if}

    flags = [1 << bit for bit in range(32) if _NAMESPACE_FLAGS >> bit & 1]
    rules = [
        refuse(*sorted(_FORBIDDEN.keys() - {"unshare", *_FOR_DEBUGGERS}), *_REFUSED_BY_DOCKER.split()),
        refuse(*_ABSENT, code=errno.ENOSYS),
        refuse("unshare", op="SCMP_CMP_NE", value=_NEW_USERS),
        refuse("socket", op="SCMP_CMP_MASKED_EQ", value=0xFFFFFFFF, valueTwo=_VSOCK),
        *(refuse("clone", op="SCMP_CMP_MASKED_EQ", value=flag, valueTwo=flag) for flag in flags),
    ]
    return json.dumps({"defaultAction": "SCMP_ACT_ALLOW", "syscalls": rules})
