"""The jail's seccomp filter: system calls that ordinary programs never need, and that escapes usually start from.

The supervisor installs it before it starts anything, so both jail tools get the very same one.
"""

from __future__ import annotations

import errno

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
_CLONE = (56, 220)
_SOCKET = (41, 198)

_NAMESPACE_FLAGS = 0x7E020000
_SOCKET_FAMILIES = (1, 2, 10, 16)  # Unix, IPv4, IPv6 and netlink. Others, such as vsock, ignore network namespaces.
_X32_CALLS = 0x40000000  # The same calls again, under other numbers.


def seccomp_program(machine: str) -> bytes | None:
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
        for numbers in calls.values():
            steps += bpf.when(bpf.IF_EQUAL, numbers[column], [outcome])
    argument = bpf.step(bpf.LOAD, bpf.FIRST_ARGUMENT)
    steps += bpf.when(
        bpf.IF_EQUAL, _CLONE[column], [argument, *bpf.when(bpf.IF_ANY_BIT, _NAMESPACE_FLAGS, [forbid]), allow]
    )
    families = [step for family in _SOCKET_FAMILIES for step in bpf.when(bpf.IF_EQUAL, family, [allow])]
    steps += bpf.when(bpf.IF_EQUAL, _SOCKET[column], [argument, *families, no_family])
    return b"".join([*steps, allow])
