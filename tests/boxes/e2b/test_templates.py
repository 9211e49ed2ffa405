import asyncio
import json
import subprocess
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from helse_desktop.boxes.e2b.recipe import recipe_of
from helse_desktop.boxes.images.dockerfile import DockerfileError, parse_dockerfile
from helse_desktop.boxes.images.names import PRESETS
from helse_desktop.model.events import SetupOutput, Status
from tests.support.running import eventually

BASE = "FROM python:3.11-slim"
TOOL = f"""{BASE}
ARG WHO=builder
ENV TOOLS=/opt/tools
USER user
ENV PATH=$TOOLS/bin:$PATH \\
    GREETING="hello $WHO"
USER root
COPY . $TOOLS/bin/
RUN chmod +x $TOOLS/bin/greet && greet && seq 250
EXPOSE 80
CMD ["sleep", "1000"]
"""


def write_dockerfile(project, text):
    (project / "sandbox.Dockerfile").write_text(text)


async def build(service, project, name=None):
    """Returns its log."""
    need, events = await service.e2b.need_to_build(project, name), []
    if need.untrusted:
        await service.images.trust(need)
    await service.e2b.build(need, project, events.append)
    return "".join(event.untrusted_text for event in events if isinstance(event, SetupOutput))


async def test_a_projects_dockerfile_needs_consent_is_built_once_and_keeps_its_variables(run, e2b, service, project):
    write_dockerfile(project, TOOL)
    (project / "greet").write_text('#!/bin/sh\necho "$GREETING"\n')
    (project / ".env").write_text("TOKEN=private")
    code = 'greet; ls -A $TOOLS/bin; echo "$LANG [$WHO] $HOME"'
    assert ((await run(code, language="bash")).status, e2b.requests) == (Status.REFUSED, [])
    first, second = await asyncio.gather(*(run(code, language="bash", trust_project=True) for _ in range(2)))
    expected = f"hello builder\ngreet\nsandbox.Dockerfile\nC.UTF-8 [] {project.home().resolve()}\n"
    assert first.stdout == second.stdout == expected, first.message
    assert e2b.requests.count("POST /v3/templates") == 1
    events = [event for result in (first, second) for event in await service.history.events(result.id)]
    log = "".join(event.untrusted_text for event in events if isinstance(event, SetupOutput))
    assert "hello builder\n" + "".join(f"{number}\n" for number in range(1, 251)) in log


async def test_a_changed_dockerfile_is_a_new_template_and_pruning_takes_the_old_and_the_failed(e2b, service, project):
    write_dockerfile(project, f"{BASE}\nRUN echo broken && false\n")
    with pytest.raises(DockerfileError, match=r"the build failed at E2B \(failed to run command"):
        await build(service, project)
    for version in (1, 2):
        write_dockerfile(project, f"{BASE}\nRUN echo {version}\n")
        await build(service, project)
    failed, old, new = e2b.templates
    assert (await service.e2b.templates(project)).in_use == new
    assert {template.name for template in await service.e2b.prunable(project)} == {failed, old}


async def test_the_log_comes_while_it_builds_and_stop_says_that_e2b_goes_on(run, e2b, project):
    write_dockerfile(project, f"{BASE}\nRUN echo be''gun; sleep 60\n")
    live = await run.start("print(1)", trust_project=True)
    seen = ""
    async for batch in live.follow():
        seen += str(batch)
        if "begun" in seen:
            live.stop()
    assert ((await live.wait()).status, e2b.sandboxes) == (Status.STOPPED, [])
    assert "E2B cannot cancel a build" in seen


@pytest.mark.parametrize(
    ("steps", "words"),
    [
        (f"RUN true\n{BASE}", "line 3: E2B cannot build a Dockerfile with several stages"),
        ("ENV A=1\nCOPY --from=other /a /b", "line 3: E2B cannot build this"),
    ],
)
async def test_what_e2b_cannot_build_is_refused_with_its_line(e2b, service, project, steps, words):
    write_dockerfile(project, f"{BASE}\n{steps}\n")
    with pytest.raises(DockerfileError, match=words):
        await build(service, project)
    assert e2b.templates == {}


async def test_a_template_with_no_python_says_so(run, project):
    write_dockerfile(project, f"{BASE}\nRUN rm -f /usr/bin/python3 /usr/local/bin/python3\n")
    assert "has no Python 3.8 or later" in (await run("echo 1", language="bash", trust_project=True)).message


async def test_a_build_that_is_under_way_is_followed_and_not_cancelled(e2b, service, project):
    e2b.begins_builds = False
    write_dockerfile(project, f"{BASE}\nRUN true\n")
    first = asyncio.create_task(build(service, project))
    template = await eventually(lambda: next((one for one in list(e2b.builds) if one.steps), None))
    first.cancel()
    await asyncio.wait([first])
    e2b.requests.clear()
    second = asyncio.create_task(build(service, project))
    await eventually(lambda: any(route.endswith("/status") for route in e2b.requests))
    template.say("the first build")
    template.status = "ready"
    assert (len(e2b.builds), await asyncio.wait_for(second, 20)) == (1, "the first build\n")


@pytest.mark.parametrize("preset", PRESETS, ids=lambda preset: preset.name)
async def test_every_step_of_a_preset_reaches_e2b_also_under_a_from_that_names_it(e2b, service, project, preset):
    """They download a great deal, so the stand-in is not let to begin them."""
    e2b.begins_builds = False
    write_dockerfile(project, f"FROM {preset.image}\nRUN echo own\n")
    building = asyncio.create_task(build(service, project))
    template = await eventually(lambda: next((one for one in list(e2b.templates.values()) if one.steps), None))
    building.cancel()
    await asyncio.wait([building])
    own = parse_dockerfile(preset.dockerfile.read_text(), preset.dockerfile).instructions
    wanted = [step.arguments.split() for step in own if step.keyword == "RUN"] + [["echo", "own"]]
    sent = [step["args"][0].split() for step in template.steps if "zz-helse" not in step["args"][0]]
    assert (template.image, [step for step in sent if step in wanted]) == ("python:3.11-slim", wanted)


@pytest.mark.slow
@pytest.mark.timeout(1800)
async def test_the_browser_preset_builds_and_renders_a_page(run):
    code = "from playwright.sync_api import sync_playwright as p\nwith p() as it:\n    page = it.chromium.launch().new_page()\n    page.set_content('<p>drawn')\n    print(page.inner_text('p'))"
    result = await run(code, image="helse-sandbox-browser")
    assert result.stdout == "drawn\n", result.message + result.stderr


def test_the_command_line_builds_lists_and_removes_a_template(e2b, helse, project):
    write_dockerfile(project, f"{BASE}\nRUN echo bu''ilding\n")
    built = helse("image", "build", "--level", "e2b", "--trust-project", "--json")
    name = json.loads(built.stdout)["name"]
    assert "building\n" in built.stderr
    assert [(one["name"], one["state"], one["in_use"]) for one in helse.json("image list", "--level", "e2b")] == [
        (name, "ready", True)
    ]
    assert (helse("image", "rm", "--level", "e2b", "--yes", name).returncode, e2b.templates) == (0, {})


def exported(arguments):
    """What the step that Helse puts before `ENV arguments` makes of it."""
    recipe = recipe_of(parse_dockerfile(f"{BASE}\nENV {arguments}\n", Path("Dockerfile")))
    step = recipe.text.split("\n")[2].removeprefix("RUN ").rpartition(" >> ")[0]
    script = f'OLD="an old"; eval "$({step})"; printf %s "$A"'
    return subprocess.run(["bash", "-c", script], capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize(
    ("arguments", "value"),
    [
        ("A=$OLD/x B=2", "an old/x"),
        ("A  two  words", "two  words"),
        (r"""A='$OLD'"-${NONE:-else}-\$OLD"\ x""", "$OLD-else-$OLD x"),
        ("A=$(echo)`echo`;*", "$(echo)`echo`;*"),
        ('A=""', ""),
    ],
)
def test_an_env_means_what_it_does_to_docker(arguments, value):
    assert exported(arguments) == value


@given(st.text('ab "$`\\(){};#=!', max_size=12))
def test_a_value_in_single_quotes_stays_as_it_is(value):
    assert exported(f"A='{value}'") == value
