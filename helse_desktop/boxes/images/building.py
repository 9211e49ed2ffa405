"""Building an image. It gets its name only once it is whole and usable, so a failure keeps the previous one."""

from __future__ import annotations

import contextlib
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from helse_desktop.base.disk import is_disk_full
from helse_desktop.base.errors import HelseError, InputError, RefusedError
from helse_desktop.boxes.engine.discovery import Engine
from helse_desktop.boxes.engine.errors import engine_errors, lost_contact
from helse_desktop.boxes.images import buildkit
from helse_desktop.boxes.images.build_log import BuildLog
from helse_desktop.boxes.images.contents import HAS_NO_PYTHON, NO_PYTHON_FIX, python_problem
from helse_desktop.boxes.images.context import PACKED_DOCKERFILE, Context
from helse_desktop.boxes.images.dockerfile import DockerfileError
from helse_desktop.boxes.images.jobs import Job
from helse_desktop.boxes.images.ownership import Stamp
from helse_desktop.boxes.images.python_layer import with_python
from helse_desktop.model.events import Progress


@dataclass(frozen=True)
class Builder:
    engine: Engine
    scratch: Path
    network: str | None
    note_layers: Callable[[list[str]], None]  # is told of the unnamed images that a build made, to prune them later

    def build(self, context: Context, stamp: Stamp, job: Job, *, use_cache: bool = True) -> None:
        image_id = self._make(context, stamp, stamp.digest, job, use_cache)
        if (problem := python_problem(self.engine, image_id)) == HAS_NO_PYTHON:
            job.log("The image has no Python, which Helse needs, so that is added.\n")
            subject = f"{context.name}: the image that it makes"
            image_id = self._add_python(self.engine.image(image_id), subject, stamp, job, use_cache)
        elif problem:
            raise DockerfileError(context.dockerfile.path, 0, f"the image that it makes {problem}.", NO_PYTHON_FIX)
        self._name(image_id, stamp, job)

    def derive(self, image: Mapping[str, Any], name: str, stamp: Stamp, job: Job) -> None:
        self._name(self._add_python(image, f"The image {name}", stamp, job, True), stamp, job)

    def _add_python(self, image: Mapping[str, Any], subject: str, stamp: Stamp, job: Job, use_cache: bool) -> str:
        context = with_python(image)
        try:
            image_id = self._make(context, stamp, context.digest(), job, use_cache)
        except DockerfileError as error:
            fix = error.fix if "no network" in error.fix else NO_PYTHON_FIX
            raise InputError(f"{subject} has no Python, and its package manager could not add one.", fix) from error
        if problem := python_problem(self.engine, image_id):
            raise InputError(f"{subject} {problem}, even with what its package manager offers.", NO_PYTHON_FIX)
        return image_id

    def _name(self, image_id: str, stamp: Stamp, job: Job) -> None:
        job.check()
        with engine_errors(f"name the image {stamp.name}"):
            self.engine.api.tag(image_id, stamp.name, force=True)
        job.emit(Progress(f"Built {stamp.name}", 1, 1))

    def _make(self, context: Context, stamp: Stamp, digest: str, job: Job, use_cache: bool) -> str:
        dockerfile = context.dockerfile
        client = buildkit.find_client(self.engine, dockerfile) if dockerfile.buildkit_use else None
        log = BuildLog(dockerfile, job)
        job.emit(Progress("Sending the files to Docker"))
        with self._pack(context, stamp, digest, job) as archive:
            try:
                if client:
                    return buildkit.build(client, self.engine, archive, log, job, self.network, use_cache=use_cache)
                return self._build_classic(archive, log, job, use_cache)
            finally:
                self.note_layers(log.layers)

    def _pack(self, context: Context, stamp: Stamp, digest: str, job: Job) -> IO[bytes]:
        dockerfile = context.dockerfile
        try:
            with contextlib.ExitStack() as on_failure:
                archive = on_failure.enter_context(tempfile.TemporaryFile(dir=self.scratch))
                if context.pack(archive, dockerfile.followed_by(stamp.instruction), job.check) != digest:
                    raise RefusedError(
                        f"{dockerfile.path.name}, or a file that it copies, changed after the build was approved.",
                        "Nothing was built. Look at it and approve it again.",
                    )
                on_failure.pop_all()
        except OSError as error:
            full = is_disk_full(error)
            raise HelseError(
                f"The build's files cannot be gathered in {self.scratch}: "
                f"{'the disk is full' if full else error.strerror}.",
                "Free some space: `helse prune` helps." if full else "Check that you can write there.",
            ) from error
        return archive

    def _build_classic(self, archive: IO[bytes], log: BuildLog, job: Job, use_cache: bool) -> str:
        import docker.errors

        image_id = ""
        with self.engine.new_client() as client, job.interruptible(client.interrupt), engine_errors("build the image"):
            try:
                for message in client.build(
                    fileobj=archive,
                    custom_context=True,
                    dockerfile=PACKED_DOCKERFILE,
                    network_mode=self.network,
                    nocache=not use_cache,
                    rm=True,
                    forcerm=True,
                    decode=True,
                ):
                    if reason := message.get("error") or (message.get("errorDetail") or {}).get("message"):
                        raise log.failure(str(reason))
                    if "stream" in message:
                        log.write(message["stream"])
                    elif "status" in message and not message.get("progressDetail"):
                        log.write(f"{message.get('id', '')} {message['status']}\n".lstrip())
                    image_id = (message.get("aux") or {}).get("ID") or image_id
            except docker.errors.APIError as error:
                raise log.failure(str(error.explanation)) from error
        if not image_id:
            raise lost_contact("build the image")
        return image_id
