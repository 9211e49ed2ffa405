"""Reading and setting a file's date, owner and extended attributes, which on Linux include its access list."""

from __future__ import annotations

import base64
import contextlib
import os
import struct
import sys

from helse_desktop.files.change_set import Attributes, Metadata

if sys.platform == "linux":
    import fcntl
    import os as xattr
elif sys.platform == "darwin":
    import xattr

_GET_GENERATION = 0x80007601 | struct.calcsize("l") << 16  # FS_IOC_GETVERSION
_SPECIAL_BITS = 0o7000


def identity_of(inode: int, generation: int) -> str:
    return f"{inode}:{generation}" if inode else ""


def generation_of(descriptor: int) -> int:
    """What tells a file from a deleted one whose inode number it was given. 0 where the disk does not say."""
    if sys.platform == "linux":
        try:
            return int.from_bytes(fcntl.ioctl(descriptor, _GET_GENERATION, bytes(8)), sys.byteorder)
        except OSError:
            return 0
    return 0


def attributes_of(descriptor: int) -> Attributes:
    if sys.platform != "win32":
        try:
            if names := xattr.listxattr(descriptor):
                return tuple((n, base64.b64encode(xattr.getxattr(descriptor, n)).decode()) for n in sorted(names))
        except OSError:
            return ()
    return ()


def users_own(attributes: Attributes) -> Attributes:
    """The only ones that a run may see or set. The others grant access or privileges."""
    return attributes and tuple(pair for pair in attributes if pair[0].startswith("user."))


def read_metadata(status: os.stat_result, descriptor: int | None) -> Metadata:
    """There is no descriptor for a link, nor for a folder that cannot be opened."""
    attributes, generation = ((), 0) if descriptor is None else (attributes_of(descriptor), generation_of(descriptor))
    owner, special_bits = (status.st_uid, status.st_gid), status.st_mode & _SPECIAL_BITS
    return Metadata(status.st_mtime_ns, attributes, identity_of(status.st_ino, generation), owner, special_bits)


def write_attributes(descriptor: int, wanted: Attributes, *, exactly: bool) -> None:
    """Unless `exactly`, what the system gave the file stays. An attribute that the disk will not take is left off."""
    if sys.platform != "win32" and (present := attributes_of(descriptor)) != wanted:
        mode = os.fstat(descriptor).st_mode
        with contextlib.suppress(OSError):
            os.fchmod(descriptor, mode | 0o200)
        # An access list can take the right to write away again, so it goes last.
        for name, value in sorted(set(wanted) - set(present), reverse=True):
            with contextlib.suppress(OSError):
                xattr.setxattr(descriptor, name, base64.b64decode(value))
        for name in dict(present if exactly else users_own(present)).keys() - dict(wanted).keys():
            with contextlib.suppress(OSError):
                xattr.removexattr(descriptor, name)
        with contextlib.suppress(OSError):
            os.fchmod(descriptor, mode)


def merge_attributes(base: Attributes, theirs: Attributes, mine: Attributes) -> Attributes:
    """`mine`, with what was done to `base` to make it `theirs`."""
    if base == theirs:
        return mine
    removed = dict(base).keys() - dict(theirs).keys()
    merged = {name: value for name, value in mine if name not in removed} | dict(set(theirs) - set(base))
    return tuple(sorted(merged.items()))
