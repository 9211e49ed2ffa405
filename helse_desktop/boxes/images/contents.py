"""Looking inside an image, in a closed container: whether it has Python, and which packages it holds."""

from __future__ import annotations

import contextlib
import re
import threading
from dataclasses import dataclass

from helse_desktop.base.errors import InputError
from helse_desktop.base.text import printable
from helse_desktop.boxes.engine.discovery import Engine, user_of
from helse_desktop.boxes.engine.errors import engine_errors

NO_PYTHON_FIX = "Helse needs `python3`, 3.8 or later, on the image's PATH. Install it, or start from python:3.11-slim."
HAS_NO_PYTHON = "has no Python"
_TIMEOUT_S = 60
_MAX_OUTPUT_BYTES = 4 << 20
_MISSING_PROGRAM = re.compile(r"executable file.*not found|no such file or directory", re.IGNORECASE)
_WRONG_PROCESSOR = "exec format error"
_REPORT_VERSION = "import sys; print('helse %d %d' % sys.version_info[:2])"
_REPORT_PACKAGES = r"""
import glob, json, os, re
from importlib import metadata
def report(kind, name, version):
    print("helse", kind, name, version)
def read(path):
    with open(path, errors="replace") as file:
        return file.read()
for found in metadata.distributions():
    report("python", found.metadata.get("Name"), found.metadata.get("Version"))
for folder in ("/usr/local/lib", "/usr/lib", ""):
    for pattern in ("[!@]*", "@*/*"):
        for path in glob.glob(folder + "/node_modules/" + pattern + "/package.json"):
            try:
                package = json.loads(read(path))
                report("npm", package["name"], package["version"])
            except (OSError, ValueError, KeyError):
                pass
for path, name, version in (("/var/lib/dpkg/status", "Package", "Version"), ("/lib/apk/db/installed", "P", "V")):
    for record in read(path).split("\n\n") if os.access(path, os.R_OK) else ():
        fields = dict(re.findall(r"(?m)^(\w+): ?(.*)$", record))
        if name in fields and fields.get("Status", " installed").endswith(" installed"):
            report("system", fields[name], fields.get(version))
"""
_KINDS = ("python", "npm", "system")


@dataclass(frozen=True)
class InstalledPackage:
    kind: str  # "python", "npm" or "system"
    name: str
    version: str


def python_problem(engine: Engine, image: str) -> str | None:
    """Why Helse cannot run code in the image, to follow "the image ...". None when it can."""
    output = _run_python(engine, image, _REPORT_VERSION)
    if version := re.search(r"^helse (\d+) (\d+)", output or "", re.MULTILINE):
        return None if (int(version[1]), int(version[2])) >= (3, 8) else f"has only Python {version[1]}.{version[2]}"
    if output is None:
        return HAS_NO_PYTHON
    if _WRONG_PROCESSOR in output:
        return "is made for another processor"
    return "has a Python that does not start, or that only root can use"


def installed_packages(engine: Engine, image: str) -> list[InstalledPackage]:
    found: dict[tuple[int, str], InstalledPackage] = {}
    for line in (_run_python(engine, image, _REPORT_PACKAGES) or "").splitlines():
        match line.split():
            case ["helse", kind, name, version] if kind in _KINDS and name != "None":
                package = InstalledPackage(kind, printable(name[:200]), printable(version[:100]))
                found.setdefault((_KINDS.index(kind), name.lower()), package)  # The first on the path is the one used.
    if not found and (problem := python_problem(engine, image)):
        raise InputError(f"The packages of {image} cannot be listed: it {problem}.", NO_PYTHON_FIX)
    return [package for _, package in sorted(found.items())]


def _run_python(engine: Engine, image: str, program: str) -> str | None:
    """What the program printed, or None when the image has no Python."""
    import docker.errors

    with engine_errors("look inside the image"):
        try:
            return _run(engine, image, ["python3", "-c", program])
        except docker.errors.APIError as error:
            if _WRONG_PROCESSOR in str(error):
                return _WRONG_PROCESSOR
            if _MISSING_PROGRAM.search(str(error)):
                return None
            raise


def _run(engine: Engine, image: str, command: list[str]) -> str:
    import docker.errors
    import docker.types

    # As in a run: never root, but the image's own user may be the only one who can read its Python.
    user = user_of(engine.find_image(image) or {})
    with engine.new_client() as client:
        container = client.create_container(
            image,
            entrypoint=command,
            command=[],
            user="65534:65534" if user.partition(":")[0] in ("", "root", "0") else user,
            working_dir="/",
            healthcheck={"test": ["NONE"]},
            use_config_proxy=False,
            host_config=client.create_host_config(
                auto_remove=True,
                network_mode="none",
                read_only=True,
                cap_drop=["ALL"],
                security_opt=["no-new-privileges"],
                mem_limit="512m",
                pids_limit=64,
                log_config=docker.types.LogConfig(type="none"),
            ),
        )["Id"]

        def remove() -> None:
            with contextlib.suppress(docker.errors.APIError, OSError):  # It normally removes itself.
                engine.api.remove_container(container, force=True, v=True)

        deadline = threading.Timer(_TIMEOUT_S, remove)
        deadline.start()
        try:
            stream = client.attach(container, stream=True)
            client.start(container)
            output = bytearray()
            for chunk in stream:
                output += chunk
                if len(output) > _MAX_OUTPUT_BYTES:
                    break
            return output.decode(errors="replace")
        finally:
            deadline.cancel()
            remove()
