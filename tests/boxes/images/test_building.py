import asyncio
import os
import shutil
import subprocess
import uuid
from pathlib import Path

import pytest

from helse_desktop.base.errors import HelseError, InputError, RefusedError
from helse_desktop.boxes.images import buildkit, records
from helse_desktop.boxes.images.build_log import BuildLog
from helse_desktop.boxes.images.catalog import ImageState
from helse_desktop.boxes.images.dockerfile import DockerfileError, parse_dockerfile
from helse_desktop.boxes.images.jobs import Job
from helse_desktop.boxes.images.need import ImageAction
from helse_desktop.model.events import Progress, SetupOutput
from helse_desktop.model.policy import DEFAULT_IMAGE
from tests.support.running import eventually


class Builds:
    def __init__(self, service, project):
        self.images = service.images
        self.project = project
        self.events = []

    async def __call__(self, **options):
        need = await self.images.need(self.project)
        await self.images.trust(need)
        return await self.images.build(need, self.events.append, **options)

    @property
    def log(self):
        return "".join(event.untrusted_text for event in self.events if isinstance(event, SetupOutput))

    async def failure(self, kind=DockerfileError):
        with pytest.raises(kind) as caught:
            await self()
        return caught.value

    async def state(self, name):
        return next(image.state for image in (await self.images.overview(self.project)).images if image.name == name)


@pytest.fixture
def build(service, workshop):
    return Builds(service, workshop.project)


@pytest.fixture
def buildkit_client(engine, service):
    """Put first on PATH a Docker client that has BuildKit: a machine may have several."""
    for folder in os.get_exec_path():
        if (client := shutil.which("docker", path=folder)) and buildkit.has_buildkit(client, dict(os.environ)):
            service.parts.environ["PATH"] = folder + os.pathsep + os.environ["PATH"]
            return
    pytest.skip("No Docker client here has BuildKit.")


async def test_an_image_is_rebuilt_when_what_it_copies_changes_and_only_then(build, workshop, project, monkeypatch):
    monkeypatch.setattr(records, "_SETTLED_NS", 0)
    workshop.dockerfile("COPY wanted.txt /", "RUN cat /wanted.txt")
    (project / "wanted.txt").write_text(first := uuid.uuid4().hex)
    assert await build()
    assert first in build.log
    steps = [event.label for event in build.events if isinstance(event, Progress) and event.label.startswith("Step")]
    assert steps[1:] == ["Step 2 of 4: COPY wanted.txt /", "Step 3 of 4: RUN cat /wanted.txt"]

    (project / "other.txt").write_text("not copied")
    os.utime(project / "wanted.txt", (0, 0))
    need = await build.images.need(project)
    assert (need.action, need.untrusted, need.image_id) == (ImageAction.NONE, False, workshop.image_id())
    assert not await build()

    (project / "wanted.txt").write_text(second := uuid.uuid4().hex)
    os.utime(project / "wanted.txt", (0, 0))
    need = await build.images.need(project)
    assert (need.action, need.untrusted, need.copied) == (ImageAction.BUILD, True, ("wanted.txt",))
    assert await build.state(workshop.name) is ImageState.OUT_OF_DATE
    assert await build()
    assert workshop.shell("cat /wanted.txt") == second
    assert await build.state(workshop.name) is ImageState.CURRENT


async def test_an_image_holds_no_keys_and_nothing_of_ours(build, workshop, project):
    workshop.dockerfile("COPY . /copied")
    for name, text in {".env": "A=1", "id_rsa": "", "a.py": "", "b.log": "", ".dockerignore": "*.log"}.items():
        (project / name).write_text(text)
    await build()
    assert workshop.shell("ls -A /copied").split() == ["a.py", "sandbox.Dockerfile"]


async def test_nothing_is_built_without_consent_to_exactly_those_files(service, workshop, project):
    path = workshop.dockerfile("COPY a /")
    (project / "a").write_text("approved")
    need = await service.images.need(project)
    with pytest.raises(RefusedError, match="--trust-project"):
        await service.images.build(need, print)
    await service.images.trust(need)
    for file in (project / "a", path):
        approved = file.read_text()
        file.write_text(approved + "\nRUN echo slipped in\n")
        with pytest.raises(RefusedError, match="changed after the build was approved"):
            await service.images.build(need, print)
        file.write_text(approved)
    assert workshop.image_id() is None


async def test_a_failed_or_cancelled_build_keeps_the_previous_image(build, workshop):
    workshop.dockerfile()
    await build()
    previous = workshop.image_id()

    workshop.dockerfile("# The tool", "RUN echo 'E: Unable to locate package gti' \\", "  && exit 100")
    error = await build.failure()
    assert error.line == 3
    assert "exit code 100: E: Unable to locate package gti" in error.problem

    mark = uuid.uuid4().hex
    workshop.dockerfile(f"RUN echo $((6 * 7)){mark}; sleep 300")
    building = asyncio.ensure_future(build())
    await eventually(lambda: f"42{mark}" in build.log)
    building.cancel()
    with pytest.raises(asyncio.CancelledError):
        await building
    await eventually(lambda: not any(mark in container["Command"] for container in workshop.api.containers(all=True)))
    assert workshop.image_id() == previous


async def test_a_build_that_floods_its_log_can_still_be_cancelled(build, workshop):
    workshop.dockerfile("RUN yes | head -c 200000000")
    building = asyncio.ensure_future(build())
    await eventually(lambda: "y\ny\n" in build.log)
    building.cancel()
    with pytest.raises(asyncio.CancelledError):
        await building
    assert workshop.image_id() is None


async def test_an_image_that_cannot_be_given_python_never_gets_the_name(build, workshop):
    workshop.dockerfile(base=workshop.without_python())
    assert "the image that it makes has no Python" in (await build.failure(InputError)).problem
    assert workshop.image_id() is None


async def test_an_unknown_base_is_named_with_its_line(build, workshop, registry):
    workshop.dockerfile(base=(name := registry.new_name()))
    assert f"line 1: There is no image {name}" in (await build.failure()).problem


async def test_what_only_the_engine_refuses_has_its_line_too(build, workshop):
    workshop.dockerfile("", "HEALTHCHECK sometimes")
    assert (await build.failure()).line == 3


async def test_a_step_that_runs_out_of_space_says_that_the_disk_is_full(build, workshop):
    workshop.dockerfile("RUN cp /etc/passwd /dev/full")
    assert "its disk is full" in (await build.failure(HelseError)).problem


def test_a_full_disk_here_is_explained(jail, helse, helse_home, workshop, project):
    workshop.dockerfile("COPY data /")
    (project / "data").write_bytes(bytes(1 << 20))
    small_disk = ["bwrap", "--dev-bind", "/", "/", "--size", "65536", "--tmpfs", helse_home / "cache/images"]
    command = helse.argv("image", "build", "--trust-project")
    done = subprocess.run([*small_disk, *command], cwd=project, capture_output=True, text=True)
    assert done.returncode == 1
    assert "the disk is full. Free some space" in done.stderr


async def test_builds_that_start_together_are_one_build(build, workshop):
    workshop.dockerfile(f"RUN echo {uuid.uuid4()}")
    await asyncio.gather(build(), build())
    assert build.log.count("Step 1/") == 1


async def test_a_forced_build_repeats_every_step(build, workshop):
    workshop.dockerfile("RUN cat /proc/sys/kernel/random/uuid >/made")
    await build()
    before = workshop.shell("cat /made")
    assert await build(fresh=True)
    assert workshop.shell("cat /made") != before


async def test_buildkit_syntax_goes_through_the_docker_command(buildkit_client, build, workshop, project):
    (project / "input").write_text(mark := uuid.uuid4().hex)
    step = "RUN --mount=type=bind,source=input,target=/input cp /input /output"
    workshop.dockerfile(step)
    assert await build()
    assert workshop.shell("cat /output") == mark
    assert await build.state(workshop.name) is ImageState.CURRENT

    workshop.dockerfile(step, "", "RUN frobnicate")
    error = await build.failure()
    assert error.line == 4
    assert "frobnicate: not found" in error.problem

    workshop.dockerfile(step, "RUN echo $((6 * 7)) waiting; sleep 300")
    building = asyncio.ensure_future(build())
    await eventually(lambda: "42 waiting" in build.log)
    building.cancel()
    with pytest.raises(asyncio.CancelledError):
        await building
    assert workshop.shell("cat /output") == mark


async def test_buildkit_syntax_without_the_docker_command_is_explained(build, service, workshop, project):
    service.parts.environ["PATH"] = str(project)
    workshop.dockerfile("RUN --mount=type=cache,target=/cache true")
    assert "line 2: RUN --mount needs BuildKit, and there is no `docker`" in (await build.failure()).problem


async def test_an_unchanged_copy_of_a_preset_is_that_preset(service, workshop, project):
    preset = await service.images.need(None)
    (project / "sandbox.Dockerfile").write_text(preset.dockerfile)
    assert await service.images.need(project) == preset
    assert (await service.images.overview(project)).in_use == DEFAULT_IMAGE


async def test_an_engines_own_failure_is_not_blamed_on_a_line(build, workshop, service):
    service.parts.environ["HELSE_BUILD_NETWORK"] = "no-such-network"
    workshop.dockerfile(f"RUN echo {uuid.uuid4()}")
    error = await build.failure(HelseError)
    assert not isinstance(error, DockerfileError) and "no-such-network" in error.problem and "engine's" in error.fix


def test_podmans_own_words_become_plain_ones():
    def failure(steps, log, reason):
        followed = BuildLog(parse_dockerfile(f"FROM a\n{steps}\n", Path("sandbox.Dockerfile")), Job())
        followed.write(f"STEP 1/3: FROM a\nSTEP 2/3: RUN b\n{log}")
        return followed.failure(reason)

    struct = (
        'building at STEP "ECHO ": Build error: Unknown instruction: "ECHO" &imagebuilder.Step{Env:[]string{"A=b"}}'
    )
    heredoc = failure("RUN <<EOT\necho 1\nEOT", "STEP 3/3: echo 1\n", struct)
    assert heredoc.problem == "sandbox.Dockerfile, line 2: this Podman cannot read here-documents."
    ended = 'building at STEP "RUN b": while running runtime: exit status 1'
    assert failure("RUN b", "b: not found\n", ended).line == 2
    engines = failure("RUN b", "error running container: cgroups in hybrid mode not supported\n", ended)
    assert not isinstance(engines, DockerfileError) and "hybrid mode" in engines.problem
