"""What a run's container is made of. These are plain decisions; `backend` carries them out."""

from __future__ import annotations

import os
import posixpath
import sys
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from helse_desktop.boxes.base import BoxPaths, BoxSpec
from helse_desktop.boxes.bootstrap import PYTHON_ARGUMENTS
from helse_desktop.boxes.confinement import most_tasks
from helse_desktop.boxes.docker.borrowed_tools import BorrowedTools
from helse_desktop.boxes.docker.mount_paths import Mounts, is_plain
from helse_desktop.boxes.engine.discovery import Engine
from helse_desktop.boxes.places import cannot_show, folders_to_make, has_second_name, real_paths_in_image
from helse_desktop.boxes.python.in_box import python_mounts, replaced_folder
from helse_desktop.boxes.seccomp import profile_with_user_namespaces
from helse_desktop.boxes.supervised import ATTACHED, BOX_PATHS
from helse_desktop.guest.frames import NAME_SERVER
from helse_desktop.model.policy import Mount, Policy

UNPRIVILEGED = (10001, 10001)  # an id that no account on the engine's machine is likely to have

_MB = 1024 * 1024
_GVISOR_TASKS = 512
MAX_SENT_BYTES = 256 * _MB  # of a dependency folder that could be attached instead. Each new box needs it again
# A fresh volume takes the mode of the image's folder under it, and /var/tmp is one that any user can write.
TRANSFER_VOLUME = "/var/tmp"


@dataclass(frozen=True)
class Access:
    """How a container gets at its folder, and as whom."""

    user: str
    binds_project: bool
    binds_others: bool  # dependency folders and attachments
    in_use: tuple[str, ...] = ()  # the image's own places, which no mount may hide
    tools: BorrowedTools = field(default_factory=BorrowedTools)
    # Under a rootless engine, our files are root's. So it starts as root, and its supervisor then becomes `user`.
    starts_as_root: bool = False
    processor: str = ""  # of the image, by Linux's name for it
    # With no network, runc's loopback is all that it needs. Docker's own set-up of one doubles the time to start.
    skips_networking: bool = False

    def paths(self, spec: BoxSpec) -> BoxPaths:
        on_volume = replace(BOX_PATHS, project=f"{TRANSFER_VOLUME}/project", home=f"{TRANSFER_VOLUME}/home")
        usual = BOX_PATHS if self.binds_project else on_volume
        # A tmpfs or a volume is named to the engine as it is, with no link to stand in for an odd name.
        odd = [str(spec.user_home)] if not is_plain(str(spec.user_home)) else []
        paths = real_paths_in_image(spec, (*self.in_use, *odd), usual)
        if spec.needs_second_name and not self.binds_project:  # A nameless volume cannot be mounted twice.
            return replace(paths, project=BOX_PATHS.project)
        needs_volume = not (self.binds_project or paths.project.startswith((f"{paths.home}/", f"{paths.tmp}/")))
        return replace(paths, project=usual.project) if needs_volume and not is_plain(paths.project) else paths

    def own_volumes(self, spec: BoxSpec) -> list[str]:
        """The places of the volumes that transferred files go to, besides the two that every such box has."""
        if self.binds_project:
            return []
        volumes = folders_to_make(self.paths(spec), spec, (BOX_PATHS.tmp, TRANSFER_VOLUME), self.in_use)
        if odd := next((volume for volume in volumes if not is_plain(volume)), None):
            raise cannot_show(odd)
        return volumes

    @property
    def attached(self) -> str:
        return ATTACHED if self.binds_others else f"{TRANSFER_VOLUME}/attached"


def own_ids() -> tuple[int, int]:
    """Who the code runs as, so that what it writes is ours. Root's stand-in is given the copy instead."""
    if sys.platform == "win32" or os.geteuid() == 0:
        return UNPRIVILEGED
    return os.geteuid(), os.getegid()


def choose_access(spec: BoxSpec, image_user: str, *, can_bind: bool, is_rootless: bool, stays_root: bool) -> Access:
    """`stays_root` is for a rootless engine on which the supervisor has failed to become another user."""
    ours = Access(_user(own_ids()), True, True, starts_as_root=is_rootless)
    if spec.policy.mount is Mount.READ_WRITE:
        if own_ids() != UNPRIVILEGED or sys.platform == "win32":
            return ours
        owner = spec.folder.root.stat()
        return Access(_user((0, 0) if is_rootless else (owner.st_uid, owner.st_gid)), True, True)
    if image_user.partition(":")[0] not in ("", "root", "0"):
        # What the image installed may be readable only by its own user, who cannot write our copy.
        return Access(image_user, False, can_bind)
    if can_bind and not (is_rootless and (stays_root or own_ids() == UNPRIVILEGED)):
        return ours
    return Access(_user(UNPRIVILEGED), False, can_bind)


def container_config(
    spec: BoxSpec, access: Access, labels: dict[str, str], mounts: Mounts, engine: Engine
) -> dict[str, Any]:
    """The body of the engine's "create a container" call."""
    policy = spec.policy
    memory_bytes = max(policy.memory_mb, 6) * _MB
    in_memory = f"rw,exec,nosuid,nodev,mode=1777,size={memory_bytes}"
    in_memory_folders = [BOX_PATHS.support]
    user = "0:0" if access.starts_as_root else access.user
    if access.binds_project:  # Older runtimes give a tmpfs the mode of the image's folder, which for /root is 700.
        # Podman has its own word for "the user's", and would fill each with what the image has there.
        in_memory += ",U,notmpcopyup" if engine.is_podman else ",uid={},gid={}".format(*user.split(":"))
        home = access.paths(spec).home
        in_memory_folders += [home, *_made_environments(spec, access)]
        taken = tuple(f"{place}/" for place in python_mounts(spec))
        above = access.tools.folders_above(home, BOX_PATHS.support, "/root")  # Only root enters the image's.
        in_memory_folders += [folder for folder in above if not f"{folder}/".startswith(taken)]
    return {
        "Image": spec.image,
        "Entrypoint": ["python3"],
        "Cmd": list(PYTHON_ARGUMENTS),
        "User": user,
        "WorkingDir": "/",
        "Hostname": "helse",
        **({"NetworkDisabled": True} if access.skips_networking else {}),
        "Labels": labels,
        "Healthcheck": {"Test": ["NONE"]},
        "StopSignal": "SIGKILL",
        # When Helse hangs up, for whatever reason, the supervisor's stdin ends and it exits.
        **dict.fromkeys(("OpenStdin", "StdinOnce", "AttachStdin", "AttachStdout", "AttachStderr"), True),
        "HostConfig": {
            "AutoRemove": not policy.keep,
            "Init": False,  # The supervisor must be process 1, which the code cannot signal.
            **_security(access, engine),
            "ReadonlyRootfs": True,
            "IpcMode": "private",
            "NetworkMode": (spec.docker_network or "bridge") if policy.network else "none",
            "ExtraHosts": [] if policy.network else ["helse:127.0.0.1"],
            **({} if policy.network else _own_name_server(engine)),
            **({"Memory": memory_bytes, "MemorySwap": memory_bytes} if engine.info.get("MemoryLimit", True) else {}),
            "PidsLimit": _host_tasks(policy, engine),
            "ShmSize": memory_bytes,
            "LogConfig": {"Type": "none"},  # A log would be slow, and would keep secrets that pass through.
            **({"Runtime": policy.runtime} if policy.runtime else {}),
            "Tmpfs": (_closed_folders(mounts) if engine.is_podman else {})
            | dict.fromkeys(in_memory_folders, in_memory),
            "Mounts": mounts,
        },
    }


def _security(access: Access, engine: Engine) -> dict[str, Any]:
    options = ["no-new-privileges"]
    if engine.has_selinux and access.binds_project:  # The other way would relabel the person's own files for good.
        options.append("label=disable")
    if access.starts_as_root and engine.has_stock_filter and not engine.is_podman:
        options.append(f"seccomp={profile_with_user_namespaces()}")
    # Linux asks for this of whoever maps root into a user namespace. The supervisor drops it before any code runs.
    return {"CapDrop": ["ALL"], "SecurityOpt": options, **({"CapAdd": ["SETFCAP"]} if access.starts_as_root else {})}


def _own_name_server(engine: Engine) -> dict[str, Any]:
    """Lets the supervisor answer look-ups, and stand in for any port of an allowed host."""
    low_ports = {"Sysctls": {"net.ipv4.ip_unprivileged_port_start": "0"}}
    # Podman refuses a name server for a container with no network, so there a resolv.conf is mounted.
    return low_ports if engine.is_podman else {**low_ports, "Dns": [NAME_SERVER], "DnsSearch": ["."]}


def _closed_folders(mounts: Mounts) -> dict[str, str]:
    """In a read-only root, Podman would make these writable and in memory, with no limit."""
    taken = {mount["Target"] for mount in mounts}
    return {folder: "mode=555,size=1m" for folder in ("/run", "/var/tmp") if folder not in taken}


def _host_tasks(policy: Policy, engine: Engine) -> int:
    """gVisor's own threads count too, and it crashes at the limit. So there the supervisor sets the real one."""
    processes = most_tasks(policy)
    return min(4 * processes + _GVISOR_TASKS, 1 << 22) if engine.is_gvisor(policy.runtime) else processes


def container_mounts(spec: BoxSpec, access: Access, covers: Path, *, is_podman: bool) -> Mounts:
    """`covers` holds what `DockerBackend._make_covers` puts there. What the borrowed tools need is made there."""
    project = access.paths(spec).project
    # On disk, so that temporary files do not count as memory. A nameless volume goes with its container.
    mounts: Mounts = [{"Type": "volume", "Target": BOX_PATHS.tmp}]
    if access.binds_project and is_podman:  # It would cover a volume there with a tmpfs of its own.
        mounts = [_bind(covers / "tmp", BOX_PATHS.tmp, read_only=False)]
    if access.binds_others and is_podman and not spec.policy.network:
        mounts.append(_bind(covers / "resolv.conf", "/etc/resolv.conf"))
    if access.skips_networking:  # The engine then writes neither.
        mounts += [_bind(covers / name, f"/etc/{name}") for name in ("hosts", "resolv.conf")]
    if access.binds_project:
        mounts.append(_bind(spec.folder.root, project, read_only=spec.policy.mount is Mount.READ_ONLY))
        mounts += [_bind(covers / name, f"/etc/{name}") for name in ("passwd", "group")]
        mounts += [_bind(covers / "closed", "/etc/shadow")] if access.starts_as_root else []
        mounts += [_bind(shown.copy, place) for shown in spec.shown for place in shown.places]
        for source, path, _ in spec.folder.repositories:
            mounts.append(_bind(source, posixpath.join(project, path), read_only=False))
        for path, is_folder in spec.folder.masked:
            if not (spec.folder.root / path).is_symlink():  # A mount would land on what the link leads to.
                mounts.append(_bind(covers / ("empty" if is_folder else "blank"), f"{project}/{path}"))
        for path, source, is_copy in spec.folder.dependency_mounts(spec.project):
            mounts.append(_bind(source, f"{project}/{path}", read_only=not is_copy))
    else:
        mounts.append({"Type": "volume", "Target": TRANSFER_VOLUME})
        empty = {"Type": "volume", "VolumeOptions": {"NoCopy": True}}  # whatever the image has there
        mounts += [{**empty, "Target": volume} for volume in access.own_volumes(spec)]
        if spec.project:
            mounts += [_bind(spec.project / path, place) for path, place in linked_dependencies(spec, access).items()]
    if access.binds_project and (replaced := replaced_folder(spec)):
        mounts = [mount for mount in mounts if mount["Target"] != f"{project}/{replaced}"]
    if access.binds_others:
        mounts += [
            _bind(source, place) for place, source in (access.tools.make_sources(covers) | python_mounts(spec)).items()
        ]
        mounts += [_bind(folder, f"{ATTACHED}/{name}") for name, folder in spec.attachments.items()]
    if access.binds_project and has_second_name(access.paths(spec), spec):
        mounts += _again_at(BOX_PATHS.project, project, mounts)
    return mounts


def _made_environments(spec: BoxSpec, access: Access) -> list[str]:
    """Where the box makes a Python environment in place of the project's, under both of the project's names."""
    replaced = replaced_folder(spec)
    return [f"{top}/{replaced}" for top in (access.paths(spec).project, BOX_PATHS.project) if replaced]


def _again_at(name: str, project: str, mounts: Mounts) -> Mounts:
    """No link can be made in a read-only root, so the project's second name repeats every mount that is in it."""
    inside = [mount for mount in mounts if f"{mount['Target']}/".startswith(f"{project}/")]
    return [{**mount, "Target": name + mount["Target"].removeprefix(project)} for mount in inside]


def linked_dependencies(spec: BoxSpec, access: Access) -> dict[str, str]:
    """Those that do not travel with a transferred project, each with the place where the real one is attached."""
    copies = spec.folder.copies
    return {
        path: dependency_place(number, path)
        for number, path in enumerate(spec.folder.dependencies if access.binds_others else ())
        if path not in copies or copies[path].size_bytes > MAX_SENT_BYTES
    }


def dependency_place(number: int, path: str) -> str:
    """Where a transferred project's link to a dependency folder leads. Node needs the name to stay the same."""
    name = path.rpartition("/")[2]
    return f"/run/helse/dependencies/{number}/{name if is_plain(name) else 'folder'}"


def _bind(source: Path, target: str, *, read_only: bool = True) -> dict[str, Any]:
    return {"Type": "bind", "Source": str(source), "Target": target, "ReadOnly": read_only}


def _user(ids: tuple[int, int]) -> str:
    return f"{ids[0]}:{ids[1]}"
