"""A path or a variable that only the run lacks gets a notice, also with exit 0, and a remedy that works."""

import json
import os
import shlex
import subprocess

import pytest

from helse_desktop.model.results import Origin
from helse_desktop.runs.plan import Request
from helse_desktop.service.core import Service
from tests.support.folders import write
from tests.support.running import result_of

GLOB = "import glob\nprint([open(name).read() for name in glob.glob('../data/*.csv')])"
HOME_FILE = "import os\nprint(open(os.path.expanduser('~/Downloads/x.csv')).read())"
DOTENV = """
import os
try:
    from dotenv import load_dotenv
    load_dotenv()
except ImportError:
    pass
print(os.getenv("MODE", "default"), os.getenv("API_TOKEN"))
"""


@pytest.fixture
async def service(tmp_path, tmp_path_factory, project, monkeypatch):
    write(tmp_path, {"data/a.csv": "rows"})
    write(home := tmp_path_factory.mktemp("me"), {"Downloads/x.csv": "rows", ".aws/config": "k", ".config/a": "k"})
    write(project, {".env": "MODE=staging\nAPI_TOKEN=hunter2hunter2\nOTHER=unasked\n", "talk.key": "slides"})
    (project / "shared").symlink_to("../data")
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("REGION", "north")
    async with Service() as service:
        yield service


@pytest.fixture
def prepare(service, project, jail):
    def prepare(code, language="python", **options):
        return service.prepare(Request(code, project=project, options={"level": jail, "language": language, **options}))

    return prepare


@pytest.mark.parametrize(
    ("code", "labels", "printed"),
    [
        (GLOB, ["Let it read the folder data", "as the project"], "['rows']"),
        (HOME_FILE, ["Let it read x.csv"], "rows"),
        ("import glob\nprint(glob.glob('shared/*.csv'))", ["Let it read the folder data"], "['shared/a.csv']"),
        ("print(open('atad/..'[::-1] + '/a.csv').read())", ["Let it read a.csv", "as the project"], "rows"),
        (DOTENV, ["Pass MODE"], "staging None"),
        ("import os\nprint(os.environ['NOIGER'[::-1]])", ["Pass REGION"], "north"),
    ],
    ids=["glob", "home", "link", "unforeseen path", "dotenv", "unforeseen variable"],
)
async def test_each_remedy_gives_what_the_code_gets_outside(run, service, local_isolated_level, code, labels, printed):
    result = await run(code, language="python", level=local_isolated_level)
    assert result.stdout.strip() != printed
    assert sum("--read" in notice or "--env" in notice for notice in result.notices) == 1, result.notices
    for label in labels:
        [remedy] = [remedy for remedy in result.remedies if label in remedy.label]
        again = await result_of(service, service.request_again(result, remedy.options))
        assert again.stdout.strip() == printed, again.stderr
        assert remedy not in again.remedies


async def test_variables_are_offered_by_name_a_key_alone_and_no_value_is_kept(run, prepare, jail):
    result = await run(DOTENV, language="python", level=jail)
    assert [remedy.options for remedy in result.remedies] == [{"env": ["MODE"]}, {"env": ["API_TOKEN"]}]
    assert not any(word in json.dumps(result.to_json()) for word in ("staging", "hunter2", "unasked", "OTHER"))
    [lack] = (await prepare("require('dotenv').config()", "javascript")).lacks
    assert [remedy.options for remedy in lack.remedies] == [{"env": ["MODE"]}, {"env": ["OTHER"]}]
    assert "It sets MODE, API_TOKEN, OTHER." in lack.notice


async def test_a_left_out_file_is_named_and_never_offered(prepare):
    [lack] = (await prepare("cat talk.key || true", "bash")).lacks
    assert ("never gets talk.key" in lack.notice, lack.remedies) == (True, ())


@pytest.mark.parametrize("path", ["~", "~/*", "/", "~/.aws/config", "~/.config", "/etc/passwd", "/tmp", "/proc/1/maps"])
async def test_keys_the_home_folder_and_the_system_are_never_offered(prepare, path):
    assert [remedy for lack in (await prepare(f"cat {path}", "bash")).lacks for remedy in lack.remedies] == []


async def test_it_is_quiet_when_the_run_lacks_nothing(prepare, tmp_path):
    for code in (
        "cat ../absent ../data/*.json ~/Downloads/y.csv shared/absent absent.key",
        'echo "$MODE $UNSET_HERE $PATH $HOME $TMPDIR"',
        f"date > {tmp_path}/data/a.csv; cat {tmp_path}/data/a.csv",
        "cat $1 /tmp/$2 " + "x" * 3000,
    ):
        assert (await prepare(code, "bash")).lacks == (), code


@pytest.mark.parametrize("code", [GLOB, HOME_FILE, DOTENV, "import os; os.environ['REGION']"])
async def test_an_agent_learns_nothing_of_what_this_machine_has(service, project, tmp_path, jail, code):
    request = Request(code, project=project, options={"level": jail, "language": "python"}, origin=Origin.AGENT)
    result = await result_of(service, request)
    assert (result.notices, result.remedies) == ((), ())


def test_the_command_line_prints_remedies_that_can_be_pasted(helse, tmp_path, jail):
    write(tmp_path, {"data/a.csv": "rows"})
    first = helse("run", "--yes", "--level", jail, "-c", GLOB)
    assert (first.returncode, first.stdout) == (0, "[]\n")
    assert f"add: --read {os.path.realpath(tmp_path)}/data" in first.stderr
    commands = [line.partition(": helse ")[2] for line in first.stderr.splitlines() if ": helse rerun" in line]
    assert [helse(*shlex.split(command), "--yes").stdout for command in commands] == ["['rows']\n"] * 2


@pytest.mark.parametrize("command", ["sh test.sh", "git log --format=%s -1"])
async def test_a_command_in_a_part_of_a_repository_is_offered_the_whole(service, project, jail, command):
    write(project, {"name": "Start\n", "app/test.sh": 'cat "${PWD%/*}/name" 2>/dev/null'})
    commit = "git init -q && git add app name && git -c user.name=A -c user.email=a@a.test commit -qm Start"
    subprocess.run(commit, shell=True, cwd=project, check=True)

    part = await result_of(service, Request(command, project=project / "app", is_command=True, options={"level": jail}))
    (remedy,) = part.remedies
    whole = await result_of(service, service.request_again(part, remedy.options))

    assert (remedy.label, part.stdout == "Start\n") == ("Use the whole repository", False)
    assert (whole.stdout, whole.remedies) == ("Start\n", ())
