"""Engines that differ from the tests' own, which is made to behave as they do. `.ci/set-ups` runs the real ones."""

import os

import pytest

from helse_desktop.boxes.docker import backend, container
from helse_desktop.boxes.engine.discovery import Engine
from helse_desktop.model.events import Notice, Status
from helse_desktop.model.policy import Level
from tests.support.processes import containers_of, docker_api
from tests.support.running import printed

NEW_NAMESPACE = "python3 -c 'import ctypes; print(ctypes.CDLL(None).unshare(0x10000000))'"


@pytest.fixture
def careless(monkeypatch, docker):
    """`careless(**fields)` has the engine make its containers with those in place of what Helse asks for."""
    make = backend.container_config

    def override(**fields):
        def config(*arguments):
            made = make(*arguments)
            return made | {"HostConfig": made["HostConfig"] | fields}

        monkeypatch.setattr(backend, "container_config", config)

    return override


@pytest.fixture
def rootless(monkeypatch, docker):
    """Root's own engine is to root what a rootless one is to its user: our files are those of the container's root."""
    if os.geteuid() != 0:
        pytest.skip("Only root's files are a container's root's.")

    async def nobody(*_):
        return None

    monkeypatch.setattr(Engine, "is_rootless", True)
    monkeypatch.setattr(backend.DockerBackend, "folder_owner", nobody)
    for module in (backend, container):
        monkeypatch.setattr(module, "own_ids", lambda: (1234, 5678))


async def test_helses_own_filter_makes_up_for_an_engines_that_lets_namespaces_through(run, careless, monkeypatch):
    monkeypatch.setattr(Engine, "is_rootless", False)
    careless(SecurityOpt=["no-new-privileges", "seccomp=unconfined"])
    result = await run(NEW_NAMESPACE, level="docker", language="bash")
    assert (result.stdout, result.not_enforced) == ("-1\n", ())


async def test_what_a_container_finds_open_is_reported_and_then_shown_before_the_next_run(run, careless, monkeypatch):
    monkeypatch.setattr(Engine, "is_rootless", False)
    monkeypatch.setattr(backend, "seccomp_program", lambda *_, **__: None)
    careless(SecurityOpt=["seccomp=unconfined"], ReadonlyRootfs=False)
    first = await run.start(NEW_NAMESPACE, level="docker", language="bash")
    notices = [event.text async for batch in first.follow() for event in batch if isinstance(event, Notice)]
    result = await first.wait()
    assert (result.stdout, result.not_enforced) == ("0\n", ("seccomp", "filesystem"))
    assert sum(notice.startswith("Not enforced: ") for notice in notices) == 2

    second = await run.start("true", level="docker", language="bash")
    assert tuple(second.plan.probe.not_enforced) == (await second.wait()).not_enforced == ("seccomp", "filesystem")

    careless()
    assert set((await run.service.probe())[Level.DOCKER].not_enforced) == {"seccomp", "filesystem"}
    assert "filesystem" not in (await run.service.probe(refresh=True))[Level.DOCKER].not_enforced


async def test_a_process_limit_that_nothing_enforces_is_reported(run, rootless, careless):
    careless(PidsLimit=0)  # Nor does the kernel hold the real root to a user's limit.
    assert (await run("print(1)", level="docker")).not_enforced == ("processes",)


async def test_under_a_rootless_engine_the_code_is_the_person_in_the_mounted_copy(run, rootless, project):
    (project / "private").write_text("mine\n")
    (project / "private").chmod(0o600)
    code = f"""whoami; stat -c %u:%g private; cat /project/private; touch made ~/made; {NEW_NAMESPACE}
grep -h '^CapEff' /proc/1/status /proc/self/status | cut -f2; readlink /proc/1/fd/0 || echo closed"""
    result = await run(code, level="docker", language="bash")
    assert result.stdout.split() == ["sandbox", "1234:5678", "mine", "-1", "0" * 16, "0" * 16, "closed"]
    assert (result.stderr, result.not_enforced, [change.path for change in result.changes]) == ("", (), ["made"])


async def test_where_it_cannot_stop_being_root_files_are_transferred_and_a_live_run_says_so(run, rootless, monkeypatch):
    monkeypatch.setattr(Engine, "has_stock_filter", False)  # The engine's own then stays, and refuses the namespace.
    result = await run("id -u; touch made", level="docker", language="bash")
    assert (result.stdout, result.not_enforced, len(result.changes)) == ("10001\n", (), 1)
    result = await run("id -u", level="docker", language="bash", mount="read-write")
    assert (result.stdout, result.not_enforced) == ("0\n", ("non_root",))


@pytest.mark.parametrize("mount", ["review", "read-write"])
async def test_under_selinux_nothing_is_mounted_unless_the_run_is_live_and_says_so(run, docker, monkeypatch, mount):
    monkeypatch.setattr(Engine, "has_selinux", True)
    live = await run.start("open('made', 'w').close(); print('up'); input()", level=docker, mount=mount)
    await printed(live, "up")
    with docker_api() as api:
        found = api.inspect_container(containers_of(live.id)[0]["Id"])
    await live.write(b"\n")
    result = await live.wait()
    assert (result.status, [change.path for change in result.changes]) == (Status.OK, ["made"])
    assert [
        any(each["Type"] == "bind" for each in found["Mounts"]),
        "label=disable" in found["HostConfig"]["SecurityOpt"],
        "selinux" in live.plan.probe.not_enforced,
    ] == [mount == "read-write"] * 3
