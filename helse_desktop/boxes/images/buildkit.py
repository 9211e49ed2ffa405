"""Building through Docker's command-line client, for Dockerfiles that need BuildKit, which the SDK cannot drive."""

from __future__ import annotations

import codecs
import contextlib
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import IO

from helse_desktop.base.launching import NO_CONSOLE
from helse_desktop.boxes.engine.discovery import Engine
from helse_desktop.boxes.images.build_log import BuildLog
from helse_desktop.boxes.images.context import PACKED_DOCKERFILE
from helse_desktop.boxes.images.dockerfile import Dockerfile, DockerfileError
from helse_desktop.boxes.images.jobs import Job

_FIRST_WITHOUT_BUILDKIT = 23  # From this release on, the client needs the buildx plug-in.


def find_client(engine: Engine, dockerfile: Dockerfile) -> str | None:
    """The client to build with. None for Podman, whose own builder knows BuildKit's syntax."""
    if engine.is_podman:
        return None
    client = shutil.which("docker", path=engine.dialer.environ.get("PATH", os.defpath))
    if client and has_buildkit(client, _environment(engine)):
        return client
    feature, line = dockerfile.buildkit_use or ("This file", 0)
    missing = "the `docker` command has no buildx plug-in" if client else "there is no `docker` command"
    raise DockerfileError(
        dockerfile.path,
        line,
        f"{feature} needs BuildKit, and {missing}.",
        "Install Docker's client with buildx (the package docker-buildx-plugin or docker-buildx), or do without it.",
    )


def build(
    client: str, engine: Engine, archive: IO[bytes], log: BuildLog, job: Job, network: str | None, *, use_cache: bool
) -> str:
    """Returns the new image's id."""
    with tempfile.TemporaryDirectory(prefix="helse-build-") as folder:
        id_file = Path(folder, "id")
        command = [client, "build", "--progress=plain", f"--file={PACKED_DOCKERFILE}", f"--iidfile={id_file}"]
        command += [f"--network={network}"] if network else []
        command += [] if use_cache else ["--no-cache"]
        with subprocess.Popen(
            [*command, "-"],
            stdin=archive,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=_environment(engine),
            creationflags=NO_CONSOLE,
        ) as process:
            assert process.stdout is not None
            decoder = codecs.getincrementaldecoder("utf-8")("replace")
            try:
                with job.interruptible(lambda: _end(process.pid)):
                    while data := os.read(process.stdout.fileno(), 1 << 16):
                        log.write(decoder.decode(data))
            except BaseException:
                _end(process.pid)
                raise
        if process.returncode != 0:
            raise log.failure()
        return id_file.read_text().strip()


def _end(pid: int) -> None:
    """The plug-in that does the building is the client's child. The engine stops once both have hung up."""
    import psutil

    with contextlib.suppress(psutil.Error):
        client = psutil.Process(pid)
        for process in [*client.children(recursive=True), client]:
            with contextlib.suppress(psutil.Error):
                process.kill()


def has_buildkit(client: str, environment: dict[str, str]) -> bool:
    def ask(*arguments: str) -> subprocess.CompletedProcess[bytes]:
        return subprocess.run(
            [client, *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            env=environment,
            timeout=20,
            creationflags=NO_CONSOLE,
        )

    try:
        release = re.search(rb"Docker version (\d+)", ask("--version").stdout)
        return bool(release and int(release[1]) < _FIRST_WITHOUT_BUILDKIT) or ask("buildx", "version").returncode == 0
    except (OSError, subprocess.TimeoutExpired):
        return False


def _environment(engine: Engine) -> dict[str, str]:
    """Point the client at the engine that we found, and at that engine's own builder."""
    replaced = ("DOCKER_CONTEXT", "DOCKER_TLS", "DOCKER_TLS_VERIFY", "DOCKER_CERT_PATH", "BUILDX_BUILDER")
    environment = {name: value for name, value in engine.dialer.environ.items() if name not in replaced}
    if tls := engine.dialer.endpoint.tls:
        environment |= {"DOCKER_CERT_PATH": str(tls.folder), "DOCKER_TLS_VERIFY" if tls.verify else "DOCKER_TLS": "1"}
    return environment | {"DOCKER_HOST": engine.url, "DOCKER_BUILDKIT": "1"}
