import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from helse_desktop.base.errors import InputError
from helse_desktop.base.home import Home
from helse_desktop.boxes.images.dockerfile import parse_dockerfile
from helse_desktop.boxes.images.recipes import find_definition, project_context
from helse_desktop.model.events import Status
from helse_desktop.runs.plan import Request
from tests.support.folders import write
from tests.support.images import BASE

FILE = ".devcontainer/devcontainer.json"
STAGES = """\
ARG BASE=nothing
FROM $BASE AS Dev
ARG OTHER=1 \\
    WORD
COPY tool.txt /
RUN echo "$WORD" > /word

FROM nothing AS release
"""


@pytest.fixture
def read(project, helse_home):
    def read(settings, files=None):
        write(project, {FILE: settings if isinstance(settings, str) else json.dumps(settings), **(files or {})})
        return project_context(find_definition(project), project, Home.under(helse_home))

    return read


async def test_it_is_used_only_with_consent_and_gives_its_build_and_variables_and_nothing_else(
    run, service, workshop, project, tmp_path, monkeypatch
):
    word = 'a "b" $HOME \\ `c`'
    settings = {
        "build": {"dockerfile": "Dockerfile", "context": "..", "target": "dev", "args": {"BASE": BASE, "WORD": word}},
        "containerEnv": {"WORD": word, "TOKEN": "${localEnv:HOME}", "MODE": "${localEnv:HOME:usual}"},
        "remoteEnv": {"PATH": "${containerEnv:PATH}:${containerWorkspaceFolder}/bin"},
        "initializeCommand": f"touch {tmp_path}/ran",
        "mounts": [f"source={tmp_path},target=/mounted,type=bind"],
        "privileged": True,
    }
    write(project, {FILE: json.dumps(settings), ".devcontainer/Dockerfile": STAGES, "tool.txt": "copied\n"})
    plan = await service.prepare(Request("print(1)", project=project, options={"level": "docker"}))
    assert plan.policy.image == "helse-sandbox" and "does not use the project's devcontainer.json" in plan.notices[-1]

    code = 'cat /tool.txt /word; printf "%s\\n" "$WORD" "${TOKEN-unset} $MODE ${PATH##*:}"; ls /mounted'
    result = await run(code, language="bash", level="docker", trust_project=True)
    assert result.stdout.splitlines() == ["copied", word, word, "unset usual /project/bin"], result.message
    assert "No such file" in result.stderr and not (tmp_path / "ran").exists()
    assert any(each.endswith("initializeCommand, mounts, privileged, containerEnv.TOKEN.") for each in result.notices)

    (project / "tool.txt").write_text("changed")
    assert (await run("print(1)", level="docker")).status is Status.REFUSED


async def test_one_that_cannot_be_used_does_not_stop_a_trusted_run_and_says_why_when_chosen(service, docker, project):
    write(project, {FILE: '{"dockerComposeFile": "compose.yml"}'})
    plan = await service.prepare(Request("print(1)", project=project, options={"level": docker}, trust_project=True))
    assert plan.policy.image == "helse-sandbox"
    with pytest.raises(InputError, match="Docker Compose"):
        await service.images.use(project, "devcontainer")


async def test_a_reset_takes_the_choice_of_it_back(service, docker, project):
    write(project, {FILE: json.dumps({"image": BASE})})
    await service.images.use(project, "devcontainer")
    assert (await service.images.overview(project)).in_use != "helse-sandbox"

    await service.images.use(project, None)

    assert (await service.images.overview(project)).in_use == "helse-sandbox"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_it_is_read_as_editors_save_it(project, helse_home, encoding):
    text = '// Café\r\n{ /* "image": "a" */ "image": " node:24 ", "remoteEnv": {"URL": "http://x//y", "N": 1,},\r\n}'
    (project / ".devcontainer.json").write_bytes(text.encode(encoding))
    context = project_context(find_definition(project), project, Home.under(helse_home))
    assert (context.dockerfile.text, context.skipped) == ('FROM node:24\nENV URL="http://x//y"\nENV N="1"\n', ())


def test_a_sandbox_dockerfile_comes_first(read):
    assert read({"image": "node"}, {"sandbox.Dockerfile": "FROM own"}).dockerfile.bases == ["own"]


def test_a_context_below_the_top_still_leaves_out_what_runs_do_not_see(read):
    files = {".devcontainer/Dockerfile": "FROM a\nCOPY . /", ".devcontainer/notes": "", ".devcontainer/.env": ""}
    context = read({"dockerFile": "Dockerfile"}, files | {".helseignore": "/.devcontainer/notes"})
    assert context.files == ("Dockerfile", "devcontainer.json")


@pytest.mark.parametrize(
    ("settings", "problem"),
    [
        ('{\n"image": "a"\n"name": "b"}', "line 3: it is not valid JSON"),
        ("[" * 5000, "not valid JSON"),
        ("[]", "one object"),
        ({"image": ["a"]}, "`image` must be text"),
        ({"image": "a\nRUN b"}, "not the name of an image"),
        ({"image": "${localEnv:IMAGE}"}, "takes a value from this machine"),
        ({"dockerComposeFile": "compose.yml"}, "Docker Compose"),
        ({"build": {"dockerfile": "../../Dockerfile"}}, "outside the project"),
        ({"build": {"dockerfile": "Dockerfile", "context": "/etc"}}, "outside the project"),
        ({"build": {"dockerfile": "Dockerfile", "context": "link"}}, "outside the project"),
        ({"build": {"dockerfile": "../.env"}}, "left out"),
        ({"build": {"dockerfile": "Missing\ud800\0"}}, "no file Missing"),
        ({"build": {"dockerfile": "Dockerfile", "target": "test"}}, "no stage test"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_what_cannot_be_honoured_is_named(read, project, settings, problem):
    write(project, {".devcontainer/Dockerfile": STAGES, ".env": "FROM secret"})
    (project / ".devcontainer/link").symlink_to(project.parent)
    with pytest.raises(InputError, match=problem):
        read(settings)


def test_no_variable_can_add_a_step(read):
    @given(st.dictionaries(st.text("A_=\n"), st.text('a"\\`$ \n{}:#'), max_size=3))
    def check(variables):
        steps = read({"image": "a", "containerEnv": variables}).dockerfile.instructions
        assert [step.keyword for step in steps] == ["FROM"] + ["ENV"] * (len(steps) - 1)
        assert [step.line for step in steps] == list(range(1, len(steps) + 1))

    check()


def test_build_arguments_leave_each_step_on_its_line():
    before = parse_dockerfile(STAGES, Path("Dockerfile"))
    after = before.with_arguments({"WORD": 'WORD="x"'})
    assert [step.line for step in after.instructions] == [step.line for step in before.instructions]
    assert after.instructions[2].text == 'ARG OTHER=1 WORD="x"'
