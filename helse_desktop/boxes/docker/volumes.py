"""Handing a container's fresh volumes to its user. An engine makes them for root, and no root runs in the container."""

from __future__ import annotations

import io
import tarfile
from collections.abc import Iterable

from helse_desktop.base.errors import InputError
from helse_desktop.base.text import printable
from helse_desktop.boxes.engine.discovery import Engine
from helse_desktop.boxes.engine.errors import engine_errors

_MAX_ACCOUNTS_BYTES = 1 << 20


def give_to_user(engine: Engine, container_id: str, user: str, volumes: Iterable[str]) -> None:
    """Blocks. The container has been created, and not yet started."""
    with engine_errors():
        top = tarfile.TarInfo("/")  # An engine passes over an entry that is called ".".
        top.type, top.mode, (top.uid, top.gid) = tarfile.DIRTYPE, 0o755, _ids(engine, container_id, user)
        for volume in volumes:
            engine.api.put_archive(container_id, volume, top.tobuf() + bytes(2 * tarfile.BLOCKSIZE))


def _ids(engine: Engine, container_id: str, user: str) -> tuple[int, int]:
    name, _, group = user.partition(":")
    if name.isdecimal():
        return int(name), int(group) if group.isdecimal() else 0
    data = b""
    for chunk in engine.api.get_archive(container_id, "/etc/passwd")[0]:
        if len(data := data + chunk) > _MAX_ACCOUNTS_BYTES:
            break
    with tarfile.open(fileobj=io.BytesIO(data)) as archive:
        member = archive.next()
        is_usable = member and member.isfile() and len(data) <= _MAX_ACCOUNTS_BYTES
        file = archive.extractfile(member) if member and is_usable else None
        for fields in (line.decode(errors="replace").split(":") for line in file or ()):
            if fields[0] == name and len(fields) > 3 and fields[2].isdecimal() and fields[3].isdecimal():
                return int(fields[2]), int(fields[3])
    raise InputError(f"The image's /etc/passwd has no user {printable(name)}.", "Give its USER as a number.")
