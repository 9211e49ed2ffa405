"""What a jail's file system is made of, whichever tool builds it."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from helse_desktop.boxes.base import BoxSpec, Shown
from helse_desktop.boxes.jail.mount import JailMount, MountKind
from helse_desktop.boxes.jail.tool_mounts import cover_mounts, download_mounts
from helse_desktop.boxes.places import has_second_name, real_paths
from helse_desktop.boxes.supervised import ATTACHED, BOX_PATHS
from helse_desktop.boxes.toolchain import Toolchain
from helse_desktop.model.policy import Mount

COMMANDS = "/run/helse/bin"

_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/nix/store", "/gnu/store")
# The rest of /etc can hold credentials, and to a jail that root started, all of it would be readable.
_PUBLIC_SETTINGS = (
    "/etc/alternatives",
    "/etc/ld.so.cache",
    "/etc/localtime",
    "/etc/timezone",
    "/etc/os-release",
    "/etc/mime.types",
    "/etc/protocols",
    "/etc/services",
    "/etc/fonts",
    "/etc/matplotlibrc",
    "/etc/ssl/certs",
    "/etc/ssl/cert.pem",
    "/etc/ssl/openssl.cnf",
    "/etc/ca-certificates",
    "/etc/crypto-policies",
    "/etc/pki/ca-trust",
    "/etc/pki/tls/certs",
    "/etc/pki/tls/cert.pem",
    "/etc/pki/tls/openssl.cnf",  # /etc/pki/tls itself holds private keys.
    "/etc/pki/tls/openssl.d",
    "/etc/pki/tls/ct_log_list.cnf",
    "/sys/devices/system/cpu",
)
_NETWORK_SETTINGS = ("/etc/resolv.conf", "/etc/hosts")


def jail_layout(spec: BoxSpec, toolchain: Toolchain, scratch: Path, private: Sequence[Path]) -> list[JailMount]:
    """In the order of mounting. `private` folders stay hidden even if they lie inside one that is shown."""
    paths = real_paths(spec)
    system = [Path(name) for name in _SYSTEM if os.path.lexists(name)]
    entries = [
        JailMount(MountKind.LINK, os.readlink(path), str(path)) if path.is_symlink() else _same_place(path)
        for path in system
    ]
    settings = (*_PUBLIC_SETTINGS, *(_NETWORK_SETTINGS if spec.policy.network else ()))
    entries += [_setting(Path(name)) for name in settings if os.path.exists(name)]
    own_settings = ("passwd", "group", *(() if spec.policy.network else ("hosts", "resolv.conf")))
    entries += [JailMount(MountKind.READ, str(scratch / name), f"/etc/{name}") for name in own_settings]
    entries += [
        JailMount(MountKind.WRITE, str(scratch / "tmp"), BOX_PATHS.tmp),
        JailMount(MountKind.WRITE, str(scratch / "home"), paths.home),
        JailMount(MountKind.WRITE, str(scratch / "helse"), BOX_PATHS.support),
        JailMount(MountKind.READ, str(scratch / "bin"), COMMANDS),
    ]
    entries += [
        JailMount(MountKind.READ, str(folder), f"{ATTACHED}/{name}") for name, folder in spec.attachments.items()
    ]

    # What lies in the project is seen through the copy and its dependency folders, or not at all.
    covered = [*system, *([spec.project] if spec.project else [])]
    shown = list(system)
    for path in sorted({*toolchain.readable, *toolchain.others.readable}):
        if not _is_under(path, [*covered, *shown]):
            entries.append(_same_place(path))
            shown.append(path)
    for link, program in (toolchain.others.links | toolchain.links).items():
        if not _is_under(link, [*covered, *shown]):
            entries.append(JailMount(MountKind.LINK, str(program), str(link)))
    hidden: list[Path] = []
    for folder in sorted(private):
        if folder.is_dir() and _is_under(folder, shown) and not _is_under(folder, hidden):
            if str(folder) not in (paths.home, paths.project):  # The box's own folder covers those.
                entries.append(JailMount(MountKind.READ, str(scratch / "empty"), str(folder)))
            hidden.append(folder)

    entries += download_mounts(toolchain.others, scratch, paths.home)
    entries += list(cover_mounts(toolchain.others, scratch, entries))
    entries = _with_shown(entries, spec.shown)
    entries += _project_entries(spec, paths.project, scratch)
    if has_second_name(paths, spec):
        entries.append(JailMount(MountKind.LINK, paths.project, BOX_PATHS.project))
    return sorted(entries, key=lambda entry: len(Path(entry.target).parts))  # A folder comes before what is in it.


def _with_shown(entries: list[JailMount], shown: Iterable[Shown]) -> list[JailMount]:
    """A read-only copy has its own links, and takes a mount only where it has something to mount on."""
    for each in shown:
        for place in map(Path, each.places):
            inside = [entry for entry in entries if Path(entry.target).is_relative_to(place)]
            for entry in inside:
                there = each.copy / Path(entry.target).relative_to(place)
                if entry.kind is MountKind.LINK or not there.exists() or there.resolve() != there:
                    entries.remove(entry)
            entries.append(JailMount(MountKind.READ, str(each.copy), str(place)))
    return entries


def _project_entries(spec: BoxSpec, place: str, scratch: Path) -> list[JailMount]:
    kind = MountKind.READ if spec.policy.mount is Mount.READ_ONLY else MountKind.WRITE
    entries = [JailMount(kind, str(spec.folder.root), place)]
    for path, source, is_copy in spec.folder.dependency_mounts(spec.project):
        entries.append(JailMount(kind if is_copy else MountKind.READ, str(source), f"{place}/{path}"))
    for source, path, _ in spec.folder.repositories:
        entries.append(JailMount(MountKind.WRITE, str(source), os.path.join(place, path)))
    for path, is_folder in spec.folder.masked:
        if not (spec.folder.root / path).is_symlink():  # A mount would land on what the link leads to.
            cover = scratch / ("empty" if is_folder else "blank")
            entries.append(JailMount(MountKind.READ, str(cover), f"{place}/{path}"))
    return entries


def _setting(path: Path) -> JailMount:
    """Programs read the time zone's name from the link. Without one, Node opens every zone's file, and guesses."""
    if path.name == "localtime" and path.is_symlink() and (zone := path.resolve()).is_relative_to("/usr"):
        return JailMount(MountKind.LINK, str(zone), str(path))
    return _same_place(path)


def _same_place(path: Path) -> JailMount:
    return JailMount(MountKind.READ, str(path.resolve()), str(path))


def _is_under(path: Path, folders: Iterable[Path]) -> bool:
    return f"{path}/".startswith(tuple(f"{folder}/" for folder in folders))  # Many times quicker than pathlib's.
