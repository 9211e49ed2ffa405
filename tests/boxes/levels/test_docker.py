"""What only the Docker level has: the container itself, and engines that do not share our disk."""

import os

import pytest

from helse_desktop.boxes.engine import labels
from helse_desktop.model.events import Status
from helse_desktop.service.core import Service
from tests.support.folders import write
from tests.support.processes import KERNEL_GAPS, UNDER_GVISOR, containers_of, docker_api
from tests.support.relay import EngineRelay
from tests.support.running import Runner, eventually, printed


@pytest.fixture
def relay(docker):
    relay = EngineRelay()
    yield relay
    relay.close()


@pytest.fixture
async def remote(relay, project):
    async with Service({**os.environ, "DOCKER_HOST": relay.url}) as service:
        yield Runner(service, project)


async def test_the_container_is_locked_down_and_removed(run, docker):
    live = await run.start("print('up'); input()", level=docker, memory=256, processes=64)
    await printed(live, "up")
    with docker_api() as api:
        container = api.inspect_container(containers_of(live.id)[0]["Id"])
    config, engine = container["HostConfig"], run.service.parts.engines.connect()
    if not engine.is_rootless:  # There the supervisor gives up root by itself, as test_isolation shows.
        assert container["Config"]["User"].partition(":")[0] not in ("", "0", "root")
        assert (config["CapAdd"] or [], config["SecurityOpt"]) == ([], ["no-new-privileges"])
    assert config["CapDrop"] == ["ALL"] or engine.is_podman  # It lists them one by one.
    assert (config["ReadonlyRootfs"], config["NetworkMode"], config["Privileged"]) == (True, "none", False)
    tasks = 772 if UNDER_GVISOR else 65
    if not (engine.is_rootless and engine.info["CgroupVersion"] == "1"):  # It has no cgroup to set them in.
        assert (config["Memory"], config["MemorySwap"], config["PidsLimit"]) == (256 << 20, 256 << 20, tasks)
    live.stop()
    await live.wait()
    await eventually(lambda: not containers_of(live.id))


@pytest.mark.parametrize("network", ["none", "bridge"])
async def test_keep_leaves_the_container_stopped(run, docker, network):
    result = await run("print(1)", level=docker, keep=True, network=network == "bridge")
    (kept,) = containers_of(result.id)
    with docker_api() as api:
        mode = api.inspect_container(kept["Id"])["HostConfig"]["NetworkMode"]
        api.remove_container(kept["Id"], v=True, force=True)
    assert (result.status, kept["State"], mode) == (Status.OK, "exited", network)


async def test_the_images_own_packages_import_quietly(run, docker):
    result = await run("import six, pandas, scipy, sklearn\nprint('imported')", level=docker)
    assert (result.stdout, result.stderr) == ("imported\n", "")


async def test_a_childs_memory_kill_is_reported_although_its_parent_carries_on(run, docker):
    code = "python3 -c 'x = b\"a\" * (600 << 20)'; exit 0"
    assert (await run(code, level=docker, language="bash", memory=64)).status is Status.OUT_OF_MEMORY


async def test_a_sweep_removes_only_this_homes_orphans(service, docker):
    home = service.parts.home.id
    owned = {
        "orphan": {labels.HOME: home, labels.OWNER: "0" * 16},
        "kept": {labels.HOME: home, labels.OWNER: "0" * 16, labels.KEEP: "1"},
        "live": {labels.HOME: home, labels.OWNER: service.parts.owner.id},
        "another home's": {labels.HOME: "other", labels.OWNER: "0" * 16},
    }
    with docker_api() as api:
        ids = {name: api.create_container("helse-sandbox", labels=names)["Id"] for name, names in owned.items()}
        await service.parts.levels.sweep()
        left = {container["Id"] for container in api.containers(all=True)}
        for container_id in left & set(ids.values()):
            api.remove_container(container_id)
    assert [name for name in ids if ids[name] not in left] == ["orphan"]


async def test_a_container_that_is_killed_from_outside_is_an_error_that_keeps_output_and_changes(run, docker):
    live = await run.start("open('half', 'w').close(); print('up'); input()", level=docker)
    await printed(live, "up")
    with docker_api() as api:
        api.kill(containers_of(live.id)[0]["Id"])
    result = await live.wait()
    assert (result.status, result.stdout.strip(), result.changes[0].path) == (Status.ERROR, "up", "half")
    assert "ended unexpectedly" in result.message


async def test_an_engine_that_goes_away_mid_run_is_named_and_its_container_ends(remote, relay):
    live = await remote.start("print('up'); input()", level="docker")
    await printed(live, "up")
    relay.close()
    result = await live.wait()
    assert (result.status, result.stdout.strip()) == (Status.ERROR, "up")
    assert "Docker stopped answering" in result.message
    await eventually(lambda: not containers_of(live.id))


async def test_a_remote_engine_gets_the_files_and_sends_back_the_changes(remote, project):
    (project / "out").mkdir()
    for name in ("out/v1", "same.txt", "edited.txt", "tool.sh", ".env"):
        (project / name).write_text(f"{name}\n")
    code = "ls -A; rm -r out; mkdir out; seq 9 > out/v2; echo more >> edited.txt; chmod +x tool.sh; ln -s same.txt link"
    live = await remote.start(code + "; read", level="docker", language="bash")
    await printed(live, "tool.sh")
    assert [mount for mount in containers_of(live.id)[0]["Mounts"] if mount["Type"] == "bind"] == []
    await live.write(b"\n")
    result = await live.wait()
    assert result.stdout.split() == ["edited.txt", "out", "same.txt", "tool.sh"]
    assert {change.path: change.kind for change in result.changes} == {
        "edited.txt": "modified",
        "link": "added",
        "out/v1": "deleted",
        "out/v2": "added",
        "tool.sh": "modified",
    }
    await remote.service.reviews.apply(result.id)
    assert (project / "edited.txt").read_text() == "edited.txt\nmore\n"
    assert os.access(project / "tool.sh", os.X_OK)


async def test_a_remote_engine_has_the_real_paths_and_what_is_read(remote, project, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", "/home/someone")
    (tmp_path / "a.csv").write_text("1\n")
    code = f"pwd -P; echo ~; stat -c %u ~; cat ../a.csv; echo x >>../a.csv || echo saved >{project}/b.txt"
    result = await remote(code, level="docker", language="bash", read=[str(tmp_path / "a.csv")])
    assert result.stdout.split() == [str(project), "/home/someone", "10001", "1"], result.message
    assert ([change.path for change in result.changes], set(result.not_enforced) - KERNEL_GAPS) == (["b.txt"], {"read"})


async def test_a_remote_engine_gets_no_dependency_folder_and_says_why(remote, project):
    (project / "node_modules").mkdir()
    (project / "node_modules/.npmrc").write_text("private")
    result = await remote("ls -A node_modules; touch node_modules/made", level="docker", language="bash")
    assert (result.stdout, result.exit_code, result.changes) == ("", 0, ())
    assert any(notice.startswith("node_modules stays on this machine, because") for notice in result.notices)


async def test_a_remote_engine_does_read_only_and_refuses_read_write(remote, project):
    (project / "a.txt").write_text("old")
    result = await remote("open('a.txt', 'w')", level="docker", mount="read-only")
    assert ("PermissionError" in result.stderr, result.changes) == (True, ())
    assert set(result.not_enforced) - KERNEL_GAPS == {"read_only"}
    result = await remote("print(1)", level="docker", mount="read-write")
    assert result.status is Status.ERROR
    assert "remote" in result.message


async def test_code_that_names_project_finds_it_on_a_remote_engine(remote, project):
    (project / "a.txt").write_text("old")
    result = await remote("cat /project/a.txt; mv /project/a.txt b.txt", level="docker", language="bash")
    assert (result.stdout, [change.path for change in result.changes]) == ("old", ["b.txt"])


async def test_node_modules_are_sent_when_asked_and_without_left_out_files(run, remote, project):
    private = (".npmrc", "tiny/.env", "tiny/id.pem", "@corp/a/index.js", "tiny/.ssh/config")
    write(project / "node_modules", {"tiny/index.js": "module.exports = 7", **dict.fromkeys(private, "private")})
    write(project, {".helseignore": "node_modules/@corp/", "venv/pyvenv.cfg": ""})
    code = "node -p 'require(\"tiny\")' && find node_modules venv -type f"
    await run(code, level="docker", language="bash")  # It leaves a whole copy, which the next run must not send.

    without = await remote(code, level="docker", language="bash")
    sent = await remote(code, level="docker", language="bash", **without.remedies[0].options)

    assert (without.status, without.remedies[0].label) == (Status.FAILED, "Send node_modules")
    assert (sent.stdout, sent.remedies, sent.changes) == ("7\nnode_modules/tiny/index.js\n", (), ())
