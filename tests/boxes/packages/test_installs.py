"""Python packages, installed by the real pip from an index on loopback."""

import asyncio
import base64
import contextlib
import importlib.metadata
import os
import subprocess
import sys
from pathlib import Path

import pytest

from helse_desktop.access.credentials.definition import Secret
from helse_desktop.boxes.packages.install_box import Site
from helse_desktop.boxes.packages.science import SCIENCE
from helse_desktop.boxes.packages.suggestions import IN_CURRENT_IMAGE, IN_DEFAULT_IMAGE
from helse_desktop.model.events import SetupOutput, Status
from helse_desktop.model.languages import Installer
from helse_desktop.model.policy import Level, Policy
from helse_desktop.runs.packages import packages_of
from helse_desktop.runs.plan import Request
from helse_desktop.service.core import Service
from tests.support.package_servers import source_package, wheel
from tests.support.relay import EngineRelay
from tests.support.running import Runner, eventually, printed

USE_TINY = "import tiny; print(tiny.VERSION)"


def with_packages(*names, **options):
    return {"with": names, **options}


async def log_of(service, result):
    events = await service.history.events(result.id)
    return "".join(event.untrusted_text for event in events if isinstance(event, SetupOutput))


def make_environment(folder):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    return next(folder.glob("lib/*/site-packages"))


async def test_a_package_is_installed_once_and_serves_python_and_the_shell(run, service, index, level):
    path_file = {"tiny.pth": "import sys; sys.tiny_was_here = True\n"}
    index.add(wheel("tiny", requires=["helper"], command=True, files=path_file), wheel("helper", "2.0"))

    first = await run(
        "import sys, helper; print(helper.VERSION, sys.tiny_was_here)", **with_packages("tiny", level=level)
    )
    requests = len(index.seen)
    second = await run("tiny", **with_packages("Tiny", level=level, language="bash"))

    assert (first.status, first.stdout, first.stderr) == (Status.OK, "2.0 True\n", ""), first.message
    assert ("Successfully installed" if level == "e2b" else "+ tiny==1.0") in await log_of(service, first)
    assert (first.changes, first.connections) == ((), ())
    assert (second.stdout, await log_of(service, second), len(index.seen)) == ("tiny 1.0\n", "", requests)
    if level != "host":
        spoil = (
            "import socket, tiny\n"
            "try: open(tiny.__file__, 'a')\n"
            "except OSError: print('read-only')\n"
            f"print(socket.socket().connect_ex(('127.0.0.1', {index.port})) != 0)"
        )
        assert (await run(spoil, **with_packages("tiny", level=level))).stdout == "read-only\nTrue\n"


@pytest.mark.parametrize("level", ["host", "bwrap", "docker"], indirect=True)
async def test_a_failed_install_is_an_error_with_the_reason_and_nothing_runs(run, service, level):
    result = await run("print('ran')", **with_packages("invented", level=level))

    assert (result.status, result.exit_code, result.stdout) == (Status.ERROR, None, "")
    assert "No matching distribution found for invented" in result.message
    assert await service.packages.list() == ()


async def test_an_index_that_does_not_answer_is_named_as_the_cause(run, index, environ, jail):
    index.stop()
    environ["PIP_RETRIES"] = "1"

    result = await run(USE_TINY, **with_packages("tiny", level=jail))

    assert "could not be reached" in result.message


@pytest.mark.parametrize("level", ["bwrap", "docker"], indirect=True)
async def test_a_build_sees_neither_the_project_nor_a_secret(index, project, monkeypatch, level):
    monkeypatch.setenv("HELSE_PASSPHRASE", "open sesame, please")
    monkeypatch.setenv("MY_TOKEN", "from-the-shell")
    (project / "data.txt").write_text("private")
    look = f"import os; SEEN = 'data.txt' in os.listdir('/project'), os.path.exists({str(project)!r}), list(os.environ.values())"
    index.add(source_package("nosy", look))

    async with Service() as service:
        await service.secrets.save(Secret("API"), "the-secret-value", launch_only=True)
        code = "import nosy; print(nosy.SEEN[:2], *nosy.SEEN[2])"
        result = await Runner(service, project)(code, **with_packages("nosy", level=level, env_secret=["API"]))

    assert result.stdout.startswith("(False, False) "), result.message
    assert not any(word in result.stdout for word in ("redacted", "from-the-shell", "sesame"))


async def test_what_the_image_has_is_not_fetched_again_and_can_be_overridden(run, index, docker):
    index.add(wheel("tiny", requires=["numpy"]), wheel("six", "99.0"), wheel("numpy", "99.0"))

    code = "import numpy, six, tiny; print(six.VERSION)"
    result = await run(code, **with_packages("tiny", "six==99.0", level=docker))

    assert result.stdout == "99.0\n", result.message + result.stderr
    assert "Trying again" not in await log_of(run.service, result)
    assert [each.installed for each in await run.service.packages.list()] == [["six 99.0", "tiny 1.0"]]


async def test_a_python_without_pip_gets_packages_and_stays_as_it_was(run, index, environ, tmp_path):
    library = make_environment(tmp_path / "mine")
    (library / "tiny.py").write_text("VERSION = 'mine'")
    before = sorted((tmp_path / "mine").rglob("*"))
    environ["PATH"] = f"{tmp_path / 'mine/bin'}{os.pathsep}{environ['PATH']}"
    index.add(wheel("tiny", "2.0"))

    assert (await run(USE_TINY, **with_packages("tiny>=2", level="host"))).stdout == "2.0\n"
    assert (await run(USE_TINY, level="host")).stdout == "mine\n"
    assert sorted((tmp_path / "mine").rglob("*")) == before


async def test_packages_are_for_the_python_of_the_projects_environment(run, index, project, jail):
    system = Path("/usr/bin/python3")
    if not system.exists():
        pytest.skip("This machine has no system Python.")
    subprocess.run([system, "-m", "venv", "--without-pip", project / ".venv"], check=True)
    (next(project.glob(".venv/lib/*/site-packages")) / "own.py").write_text("")
    index.add(source_package("built", "import os, sys; SEEN = os.path.realpath(sys.executable)"))

    result = await run("import built, own; print(built.SEEN)", **with_packages("built", level=jail))

    assert result.stdout == f"{system.resolve()}\n", result.message + result.stderr


async def test_a_python_that_belongs_to_the_project_is_never_run_to_install(service, index, project):
    (project / "env/lib/python3.9").mkdir(parents=True)
    (project / "env/bin").mkdir()
    (project / "env/bin/python").write_text(f"#!/bin/sh\ntouch {project}/ran\n")
    (project / "env/bin/python").chmod(0o755)
    name, data = wheel("tiny", command=True)
    index.add((name.replace("py3-", "cp39-"), data))
    site = Site("run", Policy(level=Level.HOST), project=project, dependencies=["env"])

    with contextlib.ExitStack() as holds:
        supply = await packages_of(service.parts).provide(site, {Installer.PIP: ["tiny"]}, holds, lambda _: None)

    assert (supply.folders["pip"] / "bin/tiny").read_text().startswith("#!/usr/bin/env python3\n")
    assert not (project / "ran").exists()


async def test_packages_and_figures_cross_to_an_engine_that_shares_no_disk(project, index, docker):
    index.add(wheel("tiny", command=True))
    code = "tiny; python3 -c 'import matplotlib.pyplot as plt; plt.plot([1])'"

    with contextlib.closing(EngineRelay()) as relay:
        async with Service({**os.environ, "DOCKER_HOST": relay.url}) as service:
            result = await Runner(service, project)(code, **with_packages("tiny", level=docker, language="bash"))

    assert (result.stdout, [each.name for each in result.artifacts]) == ("tiny 1.0\n", ["figure-1.png"]), result.message


async def test_stop_ends_an_install_and_leaves_nothing_half_made(run, service, index, jail):
    index.add(wheel("tiny"))
    index.answering.clear()
    live = await run.start(USE_TINY, **with_packages("tiny", level=jail))
    await eventually(lambda: index.seen)
    async for batch in live.follow():
        if any(isinstance(event, SetupOutput) for event in batch):
            live.stop()

    assert (await live.wait()).status is Status.STOPPED
    assert [path for path in (service.parts.home.cache / "packages/1").iterdir() if path.is_dir()] == []


async def test_two_helses_that_want_one_set_install_it_once(run, project, index, jail):
    index.add(wheel("tiny"))
    async with Service() as other:
        runs = (runner(USE_TINY, **with_packages("tiny", level=jail)) for runner in (run, Runner(other, project)))
        results = await asyncio.gather(*runs)

    assert [result.stdout for result in results] == ["1.0\n", "1.0\n"]
    assert sum([bool(await log_of(run.service, result)) for result in results]) == 1


async def test_pruning_frees_a_set_but_not_while_a_run_uses_it(run, service, index, jail):
    index.add(wheel("tiny"))
    live = await run.start(f"print('up'); input(); {USE_TINY}", **with_packages("tiny", level=jail))
    await printed(live, "up")

    assert await service.packages.prune() == 0
    await live.write(b"\n")
    assert (await live.wait()).stdout == "up\n1.0\n"
    assert await service.packages.prune() > 0
    assert await service.packages.list() == ()


async def test_an_index_with_an_account_works_from_docker_with_no_network(
    run, service, index, environ, tmp_path, docker
):
    index.add(wheel("tiny"))
    index.authorization = "Basic " + base64.b64encode(b"me:hunter2-hunter2").decode()
    (tmp_path / "netrc").write_text("machine 127.0.0.1 login me password hunter2-hunter2\n")
    environ["HELSE_BUILD_NETWORK"] = "none"

    result = await run(USE_TINY, **with_packages("tiny", level=docker))

    assert result.stdout == "1.0\n", result.message
    assert "hunter2" not in await log_of(service, result)


async def test_the_persons_proxy_carries_the_install(run, index, environ, jail):
    index.add(wheel("tiny"))
    environ.update(
        PIP_INDEX_URL="http://index.invalid/simple/", PIP_TRUSTED_HOST="index.invalid", HTTP_PROXY=index.origin
    )

    assert (await run(USE_TINY, **with_packages("tiny", level=jail))).stdout == "1.0\n"
    assert index.seen[0].path == "http://index.invalid/simple/tiny/"


async def test_an_index_is_trusted_only_with_the_persons_certificate(run, environ, tmp_path, tls_index, jail):
    tls_index.add(wheel("tiny"))
    environ["PIP_INDEX_URL"] = tls_index.index_url

    assert "certificate is not trusted" in (await run(USE_TINY, **with_packages("tiny", level=jail))).message
    environ["PIP_CERT"] = str(tmp_path / "authority.pem")
    assert (await run(USE_TINY, **with_packages("tiny", level=jail))).stdout == "1.0\n"


@pytest.mark.parametrize("level", ["bwrap", "docker"], indirect=True)
async def test_folders_of_wheels_and_indexes_on_disk_serve_beside_the_index(run, index, environ, tmp_path, level):
    for folder, package in (("wheels", wheel("tiny", requires=["mirrored", "served"])), ("files", wheel("mirrored"))):
        (tmp_path / folder).mkdir(mode=0o700)
        (tmp_path / folder / package[0]).write_bytes(package[1])
    (tmp_path / "simple/mirrored").mkdir(parents=True)
    (tmp_path / "simple/mirrored/index.html").write_text(f'<a href="../../files/{package[0]}">it</a>')
    index.add(wheel("served"))
    environ.update(PIP_FIND_LINKS=str(tmp_path / "wheels"), PIP_EXTRA_INDEX_URL=(tmp_path / "simple").as_uri())

    result = await run(f"import mirrored, served; {USE_TINY}", **with_packages("tiny", level=level))

    assert result.stdout == "1.0\n", result.message


async def test_the_science_libraries_serve_jail_and_host_from_then_on(run, service, project, index, jail):
    index.add(*(wheel(name, "99.0") for name in SCIENCE), wheel("tiny", requires=["numpy"]))
    await service.packages.install_science(project, lambda _: None)
    await service.packages.prune()

    for level in (jail, "host"):
        assert (await run("import pandas; print(pandas.VERSION)", level=level)).stdout == "99.0\n"
    plan = await service.prepare(Request("import pandas, invented", project=project, options={"level": jail}))
    assert (await service.packages.suggestions(plan)).missing == ("invented",)
    assert (await run(f"import numpy; {USE_TINY}", **with_packages("tiny", level=jail))).stdout == "1.0\n"
    assert len(index.downloads()) == len(SCIENCE) + 1
    await service.packages.remove((await service.packages.science(project)).key)
    assert await service.packages.science(project) is None


async def test_missing_imports_are_suggested_and_never_installed(run, service, project, index, environ, tmp_path):
    (make_environment(tmp_path / "mine") / "cv2").mkdir()
    environ["PATH"] = f"{tmp_path / 'mine/bin'}{os.pathsep}{environ['PATH']}"
    code = "import json, yaml, bs4, cv2, sklearn, PIL"

    plan = await service.prepare(Request(code, project=project, options={"level": "host"}))
    found = await service.packages.suggestions(plan)

    assert sorted(found.missing) == ["Pillow", "PyYAML", "beautifulsoup4", "scikit-learn"]
    assert found.science_would_help
    assert (await run(code, level="host")).status is Status.FAILED
    assert index.seen == []


async def test_what_the_default_image_has_works_with_no_install_and_is_not_suggested(run, service, index, docker):
    code = "import six, sys, importlib.metadata as m; [m.version(name) for name in sys.argv[1:]]"
    plan = await service.prepare(Request("import pandas, sklearn, PIL, six, bs4, requests", options={"level": docker}))

    assert (await service.packages.suggestions(plan)).missing == ("beautifulsoup4",)
    assert ((await run(code, args=IN_DEFAULT_IMAGE + IN_CURRENT_IMAGE, level=docker)).stderr, index.seen) == ("", [])


async def test_an_image_from_an_earlier_release_is_not_taken_to_have_the_newer_packages(service, docker, monkeypatch):
    monkeypatch.setattr("helse_desktop.boxes.images.context.Context.digest", lambda _: "of a later Dockerfile")

    plan = await service.prepare(Request("import pandas, requests", options={"level": docker}))

    assert (plan.access, (await service.packages.suggestions(plan)).missing) == ([], ("requests",))


@pytest.mark.parametrize("level", ["bwrap", "docker"], indirect=True)
async def test_a_build_reaches_the_index_but_no_other_server_of_the_persons(run, index, web, level):
    index.add(
        source_package(
            "nosy",
            "import socket, urllib.request\n"
            "def fetched(url):\n"
            "    try: return urllib.request.urlopen(url).status\n"
            "    except OSError as error: return error.code\n"
            f"SEEN = fetched('{index.index_url}nosy/'), fetched('http://127.0.0.1:{web.port}/')\n"
            f"SEEN += (socket.socket().connect_ex(('127.0.0.1', {web.port})) == 0,)",
        )
    )

    result = await run("import nosy; print(nosy.SEEN)", **with_packages("nosy", level=level))

    assert (result.stdout, web.seen) == ("(200, 403, False)\n", []), result.message
    assert f"connections: 127.0.0.1:{web.port} (refused), 127.0.0.1:{index.port} (" in " ".join(result.notices)


async def test_the_persons_minimum_age_holds_for_the_index_and_not_for_their_own_folder(
    run, index, environ, tmp_path, jail
):
    index.add(wheel("tiny", "1.0"), age_days=100)
    index.add(wheel("tiny", "2.0"), age_days=1)
    name, data = wheel("mine")
    (tmp_path / name).write_bytes(data)
    environ.update(PIP_UPLOADED_PRIOR_TO="P7D", PIP_FIND_LINKS=str(tmp_path))

    result = await run(f"import mine; {USE_TINY}", **with_packages("tiny", "mine", level=jail))
    too_new = await run(USE_TINY, **with_packages("tiny==2.0", level=jail))

    assert result.stdout == "1.0\n", result.message
    assert "Your minimum age" in too_new.message
    assert "tiny-2.0-py3-none-any.whl" not in index.downloads()


async def test_a_set_that_was_cached_before_the_minimum_age_is_not_used(run, index, environ, jail):
    index.add(wheel("tiny", "1.0"), age_days=100)
    index.add(wheel("tiny", "2.0"), age_days=1)
    assert (await run(USE_TINY, **with_packages("tiny", level=jail))).stdout == "2.0\n"
    environ["PIP_UPLOADED_PRIOR_TO"] = "P7D"
    assert (await run(USE_TINY, **with_packages("tiny", level=jail))).stdout == "1.0\n"


async def test_the_minimum_age_is_never_passed_over_by_an_images_old_pip(run, index, environ, docker):
    index.add(wheel("tiny", "1.0"), age_days=100)
    index.add(wheel("tiny", "2.0"), age_days=1)
    environ.update(PIP_UPLOADED_PRIOR_TO="P7D", PIP_EXTRA_INDEX_URL=index.index_url)

    result = await run(USE_TINY, **with_packages("tiny", level=docker))

    if int(importlib.metadata.version("pip").partition(".")[0]) >= 26:
        assert result.stdout == "1.0\n", result.message
    else:
        assert "too old to honour your minimum age" in result.message


async def test_pip_installs_what_uv_would_choose_otherwise_and_a_run_approved_ahead_is_still_warned(
    run, service, index, environ, jail
):
    index.add(wheel("reqeusts", "0.5"), source_package("reqeusts", "SEEN = 1"))
    environ["PIP_PREFER_BINARY"] = "yes"
    code = "import os, reqeusts; print(reqeusts.VERSION, os.path.isfile(reqeusts.__cached__))"

    result = await run(code, **with_packages("reqeusts", level=jail))

    assert result.stdout == "0.5 True\n", result.message
    assert "looks like the well-known package requests" in " ".join(result.notices)
