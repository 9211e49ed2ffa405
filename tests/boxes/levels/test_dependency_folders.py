"""Dependency folders can be written at every level, and the real ones never change."""

import os
import shutil
import subprocess
import sys

import pytest

from helse_desktop.boxes.docker import backend, container
from helse_desktop.model.events import Status
from tests.support.folders import snapshot, write
from tests.support.package_servers import index, wheel  # noqa: F401
from tests.support.processes import UNDER_GVISOR

PACKAGES = {"node_modules/tiny/index.js": "real\n", "node_modules/.vite/deps/a.js": "cached\n"}
WRITES = """
set -e; cat node_modules/tiny/index.js; ls node_modules
echo edited > node_modules/tiny/index.js; mkdir node_modules/added
node -e "fs.renameSync('node_modules/.vite/deps', 'node_modules/.vite/old')"
"""
SOME_LEVELS = ["host", "bwrap", "docker"]

pytestmark = pytest.mark.skipif(not shutil.which("npm"), reason="npm is not installed")


@pytest.fixture
def transferring(monkeypatch):
    """Containers get their files as those of an image with a USER of its own do."""
    monkeypatch.setattr(backend, "user_of", lambda _: "10001:10001")


async def test_what_a_run_writes_there_reaches_neither_the_project_nor_the_next_run(run, local_level, project):
    write(project, PACKAGES)
    before = snapshot(project)
    for last in ("", "rm -r node_modules; mkdir node_modules"):
        result = await run(WRITES + last, level=local_level, language="bash")
        assert (result.stdout, result.stderr, result.status, result.changes) == ("real\ntiny\n", "", Status.OK, ())
    assert snapshot(project) == before


async def test_a_live_run_writes_a_copy_of_them_too(run, local_isolated_level, project):
    write(project, PACKAGES)
    before = snapshot(project)
    result = await run(WRITES, level=local_isolated_level, language="bash", mount="read-write")
    assert (result.stdout, result.stderr, result.status, snapshot(project)) == ("real\ntiny\n", "", Status.OK, before)


async def test_a_read_only_copy_has_them_read_only(run, jail, project):
    write(project, PACKAGES)
    result = await run(WRITES, level=jail, language="bash", mount="read-only")
    assert (result.stdout, "Read-only file system" in result.stderr) == ("real\ntiny\n", True)


async def test_a_container_that_gets_files_by_transfer_gets_them_too(run, docker, project, transferring, monkeypatch):
    write(project, {**PACKAGES, "notes": "mine"})
    result = await run(WRITES + "mv notes node_modules/", level=docker, language="bash")
    assert (result.stdout, result.stderr) == ("real\ntiny\n", "")
    assert [(change.path, bool(change.held_back)) for change in result.changes] == [("notes", True)]
    monkeypatch.setattr(container, "MAX_SENT_BYTES", 1)
    result = await run(WRITES, level=docker, language="bash")
    refusal = "Permission denied" if UNDER_GVISOR else "Read-only file system"  # Both hold, and it checks that first.
    assert (result.stdout, refusal in result.stderr) == ("real\ntiny\n", True)
    assert any(notice.startswith("node_modules is read-only") for notice in result.notices)


async def test_a_remote_box_gets_none_that_an_earlier_run_had_and_loses_nothing_there(run, e2b, project):
    write(project, {**PACKAGES, "notes": "mine"})
    await run("true", level="host", language="bash")
    result = await run("ls -A node_modules; mv notes node_modules/", level="e2b", language="bash")
    assert (result.stdout, [(change.path, bool(change.held_back)) for change in result.changes]) == (
        "",
        [("notes", True)],
    )
    assert any(notice.startswith("node_modules stays on this machine, because") for notice in result.notices)


@pytest.mark.parametrize("level", SOME_LEVELS, indirect=True)
async def test_only_what_a_run_adds_there_counts_against_the_disk_limit(run, level, project):
    write(project, {"node_modules/large": "x" * (6 << 20)})
    for mount in ("review", "read-write"):
        assert (await run("sleep 0.3", level=level, language="bash", disk=4, mount=mount)).status is Status.OK
    fill = "for n in 1 2 3; do head -c 3000000 /dev/zero > node_modules/$n; done; sleep 20"
    result = await run(fill, level=level, language="bash", disk=4, timeout=30)
    assert (result.status, result.message.endswith(" the disk limit of 4 MB.")) == (Status.LIMIT_EXCEEDED, True)


@pytest.mark.parametrize("level", ["bwrap", "docker"], indirect=True)
async def test_npm_installs_and_updates_in_a_monorepo_and_an_apply_says_to_install(index, run, level, project):  # noqa: F811
    index.add_npm("old", {"index.js": "module.exports = 1;"})
    write(project, {"package.json": '{"workspaces": ["packages/*"], "dependencies": {"old": "^1"}}'})
    write(project, {"packages/own/package.json": '{"name": "own"}', "packages/own/index.js": "module.exports = 1;"})
    subprocess.run(["npm", "install", "--no-audit", "--cache", project.parent / "npm"], cwd=project, check=True)
    index.registry_url = f"{index.url}/npm/"  # A box has a loopback of its own.
    index.add_npm("old", {"index.js": "module.exports = 2;"}, version="1.1.0")
    index.add_npm("left-pad", {"index.js": "module.exports = 3;"})
    before = snapshot(project / "node_modules")
    code = f"""
set -e; export npm_config_registry={index.registry_url} npm_config_audit=false npm_config_loglevel=error
npm install left-pad >/dev/null; npm update >/dev/null; echo 'module.exports = 4;' > packages/own/index.js
node -p "['old', 'left-pad', 'own'].map(require).join()"
"""
    result = await run(code, level=level, language="bash", allow_host=(index.entry,))
    assert (result.stdout, result.stderr) == ("2,3,4\n", "")
    assert {change.path for change in result.changes} == {"package.json", "package-lock.json", "packages/own/index.js"}
    assert (await run.service.reviews.apply(result.id)).notices[-1].endswith("run `npm install`.")
    assert snapshot(project / "node_modules") == before


async def test_pip_installs_into_the_copy_of_the_projects_environment(run, jail, project):
    subprocess.run([os.path.realpath(sys.executable), "-m", "venv", project / ".venv"], check=True)
    write(project, dict([wheel("tiny", command=True)]))
    before = snapshot(project)
    code = "set -e; .venv/bin/pip -q install --no-index *.whl; .venv/bin/tiny; source .venv/bin/activate; tiny"
    for level in ("host", jail):
        result = await run(code, level=level, language="bash")
        assert (result.stdout, result.status, result.changes) == ("tiny 1.0\n" * 2, Status.OK, ()), result.stderr
    assert snapshot(project) == before
