"""From a project's Dockerfile to a program's output."""

import os

import pytest

from helse_desktop.model.events import SetupOutput, Status
from tests.support.images import BASE
from tests.support.package_servers import wheel


@pytest.fixture
def run_here(run, workshop):
    async def run_in_the_projects_image(code, **options):
        return await run(code, level="docker", trust_project=True, **options)

    return run_in_the_projects_image


async def test_the_first_run_builds_with_a_live_log_and_the_second_does_not(run, workshop, project, service):
    file_name, packed = wheel("answers", code="ANSWER = 42\n")
    (project / file_name).write_bytes(packed)
    (project / "requirements.txt").write_text("--no-index\n--find-links /wheels\nanswers\n")
    workshop.dockerfile("COPY *.whl /wheels/", "COPY requirements.txt .", "RUN pip install -r requirements.txt")
    logs = []
    for trust_project in (True, False):
        live = await run.start("import answers; print(answers.ANSWER)", level="docker", trust_project=trust_project)
        events = [event async for batch in live.follow() for event in batch]
        logs.append("".join(event.untrusted_text for event in events if isinstance(event, SetupOutput)))
        assert (await live.wait()).stdout == "42\n"
    assert "RUN pip install -r requirements.txt" in logs[0]
    assert logs[1] == ""
    assert (await service.images.removable(workshop.name)).last_used_at


async def test_an_image_with_its_own_user_entrypoint_workdir_and_environment(run_here, workshop, project, service):
    workshop.dockerfile(
        "RUN useradd --create-home app && chmod 700 /home/app",
        "USER app",
        "WORKDIR /home/app",
        "RUN python -m venv --without-pip env && cd env/lib/python*/site-packages && echo 'ANSWER = 42' >answers.py",
        "ENV PATH=/home/app/env/bin:$PATH GREETING=hello",
        'ENTRYPOINT ["false"]',
    )
    (project / "input.txt").write_text("from the project")
    code = f"import answers, os; open('{project}/out.txt', 'w'); os.mkdir(os.environ['HOME'] + '/.cache')\n"
    code += "print(answers.ANSWER, os.environ['GREETING'], *open('input.txt'))"
    result = await run_here(code)
    assert (result.status, result.stdout) == (Status.OK, "42 hello from the project\n"), result.message
    assert [change.path for change in result.changes] == ["out.txt"]


async def test_an_image_that_ends_as_root_still_runs_code_as_someone_else(run_here, workshop):
    workshop.dockerfile("WORKDIR /elsewhere", "USER root", 'ENTRYPOINT ["sleep", "300"]')
    result = await run_here("import os; print(os.getuid() != 0, os.getcwd())")
    assert result.stdout == f"True {result.project}\n"


def test_yes_alone_does_not_accept_a_projects_dockerfile(helse, workshop):
    workshop.dockerfile()
    result = helse.json("run", "--level", "docker", "--yes", "-c", "print(1)")
    assert (result["status"], workshop.image_id()) == ("refused", None)
    assert "--trust-project" in result["message"]
    assert helse.json("run", "--level", "docker", "--yes", "--image", BASE, "-c", "print(1)")["stdout"] == "1\n"


@pytest.mark.parametrize("step", ["RUNN typo", "RUN false", "COPY missing /"])
def test_a_broken_dockerfile_is_an_error_with_its_line(helse, workshop, step):
    workshop.dockerfile(step)
    done = helse("run", "--level", "docker", "--yes", "--trust-project", "-c", "print(1)")
    assert (done.returncode, done.stdout) == (125, "")
    assert "sandbox.Dockerfile, line 2" in done.stderr


async def test_a_broken_dockerfile_does_not_hold_up_other_levels(run, project):
    (project / "sandbox.Dockerfile").write_text("nonsense")
    assert (await run("print(1)", level="host")).stdout == "1\n"


async def test_an_unknown_image_and_one_without_python_are_errors_that_say_so(run_here, registry):
    unknown = await run_here("print(1)", image=registry.new_name())
    assert (unknown.status, "There is no image" in unknown.message) == (Status.ERROR, True)
    empty = await run_here("print(1)", image=registry.publish())
    assert (empty.status, "Python" in empty.message) == (Status.ERROR, True)


async def test_a_kept_container_is_listed_under_its_run(run_here, service):
    result = await run_here("print(1)", image=BASE, keep=True)
    assert [(kept.run_id, kept.running) for kept in await service.images.containers()] == [(result.id, False)]
    await service.images.remove_container(result.id)


@pytest.mark.slow
@pytest.mark.timeout(900)
async def test_the_common_shape_of_dockerfile_works_as_it_stands(run_here, workshop, project):
    (project / "requirements.txt").write_text("six\n")
    workshop.dockerfile(
        "RUN apt-get update && apt-get install -y git curl",
        "COPY requirements.txt .",
        "RUN pip install -r requirements.txt",
    )
    result = await run_here("import shutil, six; print(all(map(shutil.which, ['git', 'curl'])))")
    assert result.stdout == "True\n", result.message


SCREENSHOT = """
import functools, http.server, pathlib, tempfile, threading
from playwright.sync_api import sync_playwright

site = pathlib.Path(tempfile.mkdtemp())
(site / "index.html").write_text('<body style="background: #0af"><h1></h1><script>'
                                 'document.querySelector("h1").textContent = "Served in the box: " + 6 * 7</script>')
handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=site)
server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler)
threading.Thread(target=server.serve_forever, daemon=True).start()
with sync_playwright() as playwright:
    page = playwright.chromium.launch().new_page(viewport={"width": 480, "height": 160})
    page.goto(f"http://127.0.0.1:{server.server_port}/")
    print(page.inner_text("h1"))
    page.screenshot(path="page.png")
"""


@pytest.mark.slow
@pytest.mark.timeout(900)
async def test_the_browser_preset_takes_a_screenshot_of_a_page_served_in_the_box(run_here, service, project):
    from PySide6.QtGui import QImage

    result = await run_here(SCREENSHOT, image="helse-sandbox-browser")
    assert result.stdout == "Served in the box: 42\n", result.message + result.stderr
    await service.reviews.apply(result.id)
    picture = QImage(os.fspath(project / "page.png"))
    assert (picture.width(), picture.pixelColor(470, 150).name()) == (480, "#00aaff")


@pytest.mark.slow
async def test_the_minimal_preset_runs_python_and_bash(run_here):
    for code in ("print(1)", "#!/bin/bash\necho 1"):
        assert (await run_here(code, image="helse-sandbox-minimal")).stdout == "1\n"
