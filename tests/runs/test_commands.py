"""Typed commands, the folder that a run starts in, and its notices."""

import os
import random
import subprocess

import pytest

import helse_desktop
from helse_desktop.base.errors import InputError
from helse_desktop.runs.commands import command_line
from helse_desktop.runs.plan import Request
from helse_desktop.runs.projects import enclosing_repository
from tests.support.running import result_of


def test_bash_reads_any_words_back_exactly():
    chance = random.Random(13)
    pieces = [*"'\"\\$`!*?~#&;|<>(){}[] =\n\r\tafx0é\u00a0\u202e\ufeff\x01\x7f", os.fsdecode(b"\xff")]
    words = ["".join(chance.choices(pieces, k=chance.randrange(8))) for _ in range(2000)]
    line = command_line(["printf", r"%s\0", *words])
    assert line.isprintable()
    printed = subprocess.run(["bash", "-c", line], capture_output=True, check=True).stdout
    assert printed.split(b"\0")[:-1] == list(map(os.fsencode, words))


async def test_a_command_can_be_longer_than_one_argument_and_a_keyword_is_no_command(service, project, jail):
    request = Request("", is_command=True, project=project, options={"level": jail, "validation": False})
    long = await result_of(service, request, code=command_line(["sh", "-c", "echo $#", "sh", *["x" * 99] * 2000]))
    assert long.stdout == "2000\n"
    assert (await result_of(service, request, code=command_line(["while"]))).exit_code == 127


async def test_a_command_has_30_minutes_unless_a_limit_is_set(service, project):
    request = Request("true", is_command=True, project=project)
    assert (await service.prepare(request)).policy.timeout_s == 1800
    (project / ".env").write_text("HELSE_TIMEOUT=60\n")
    assert (await service.prepare(request)).policy.timeout_s == 60


def test_the_enclosing_repository_is_the_nearest_and_never_the_home_folder(tmp_path):
    home, inner = tmp_path / "home", tmp_path / "home/work/module"
    (inner / "src").mkdir(parents=True)
    subprocess.run(["git", "init", "-q", home], check=True)
    assert enclosing_repository(inner / "src", {"HOME": str(home)}) is None
    (inner / ".git").write_text("gitdir: elsewhere\n")
    assert enclosing_repository(inner / "src", {"HOME": str(home)}) == inner


async def test_a_run_starts_in_the_folder_that_it_is_given(run, project, level):
    (project / "sub").mkdir()
    (project / "sub/near.py").write_text("NAME = 'near'\n")
    result = await run("import near\nopen('out.txt', 'w').write(near.NAME)", level=level, cwd="sub")
    assert ([change.path for change in result.changes], result.unforeseen) == (["sub/out.txt"], ()), result.stderr


async def test_scripts_find_themselves_and_their_neighbours_from_there(run, project, jail):
    (project / "sub").mkdir()
    (project / "sub/near.js").write_text("module.exports = 7")
    (project / "main.py").write_text(code := "import os\nopen(os.path.dirname(__file__) + '/made', 'w')")
    result = await run(code, path=project / "main.py", level=jail, cwd=str(project / "sub"))
    assert ([change.path for change in result.changes], result.unforeseen) == (["made"], ())
    assert (await run("console.log(require('./near'))", level=jail, cwd="sub/")).stdout == "7\n"


def test_the_audit_reads_paths_from_the_start_folder(project):
    def rules(code, **options):
        return [finding.rule for finding in helse_desktop.audit(code, project=project, **options).findings]

    assert rules("rm -rf *", cwd="sub") == ["delete-folder"]
    assert rules("rm -rf ../*", cwd="sub") == ["delete-project"]
    assert rules("cat ../a.txt", cwd=project / "sub") == ["read-file"]
    assert rules('rm -rf "$TARGET"', env={"TARGET": "/etc"}) == ["delete-outside"]


async def test_a_start_folder_that_cannot_be_used_is_explained(run, project, jail, tmp_path):
    (project / "away").symlink_to(tmp_path)
    for outside in ("..", "/etc", "away"):
        with pytest.raises(InputError, match="outside the project"):
            await run("pwd", level=jail, cwd=outside)
    (project / "hidden").mkdir()
    (project / ".helseignore").write_text("hidden\n")
    for folder, words in {"typo": "no folder typo", "hidden": "left out", ".helseignore": "not a folder"}.items():
        result = await run("pwd", level=jail, cwd=folder)
        assert (result.status, words in result.message) == ("error", True), result.message


async def test_notices_hold_the_plans_and_then_the_runs_and_are_kept_in_history(run, service, jail):
    result = await run("sleep 30 >/dev/null 2>&1 &", level=jail, env=["NOT_SET_ANYWHERE"])
    assert result.to_json()["notices"] == [
        "NOT_SET_ANYWHERE is not set in your environment, so the run does not get it.",
        "Ended 1 background process that the script left running.",
    ]
    assert (await service.history.get(result.id)).notices == result.notices
