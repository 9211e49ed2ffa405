"""A run that fails on something the person can see is told why the box lacked it."""

from dataclasses import replace

import pytest

from helse_desktop.model.events import Notice
from helse_desktop.model.policy import Git
from helse_desktop.runs.approval import APPROVED_AHEAD
from helse_desktop.runs.missing_files import explain_missing_files
from helse_desktop.runs.plan import Request


@pytest.fixture
async def plan(service, project, tmp_path, jail):
    (project / ".helseignore").write_text("raw/\n")
    (project / "a.csv").touch()
    (project / "shared").symlink_to(tmp_path)
    return await service.prepare(Request("print(1)", project=project, options={"level": jail}))


async def test_each_cause_is_named_in_each_languages_wording(plan, project):
    for said, expected in {
        "FileNotFoundError: [Errno 2] No such file or directory: 'talk.key'": "never gets talk.key",
        "Error: ENOENT: no such file or directory, open '/project/raw/a b.csv'": "never gets raw/a b.csv",
        "ls: cannot access 'raw': No such file or directory": "never gets raw",
        "script.sh: line 1: ./.env: No such file or directory": "never gets .env",
        "cat: shared/absent: No such file or directory": "shared is a link",
        f"cat: {project}/raw/a.csv: No such file or directory": "never gets raw/a.csv",
    }.items():
        [notice] = explain_missing_files(plan, said)
        assert expected in notice


async def test_a_missing_repository_is_put_down_to_the_option_that_withheld_it(plan):
    said = "fatal: not a git repository (or any parent up to mount point /)"
    assert explain_missing_files(plan, said) == []
    [notice] = explain_missing_files(replace(plan, policy=replace(plan.policy, git=Git.NONE)), said)
    assert "--git none" in notice


async def test_a_file_that_is_simply_missing_gets_no_excuse(plan, project):
    for name in ("b.csv", f"{project}/b.csv", "/etc/absent.key", "../.env", "a\0b", "x" * 3000):
        assert explain_missing_files(plan, f"cat: {name}: No such file or directory") == []
    assert explain_missing_files(replace(plan, project=None), "cat: .env: No such file or directory") == []


async def test_a_module_beside_the_script_is_not_offered_as_a_strangers_package(service, project, tmp_path, jail):
    (tmp_path / "my_helpers.py").touch()
    code = "import my_helpers\nimport absent_thing"
    plan = await service.prepare(Request(code, tmp_path / "job.py", project=project, options={"level": jail}))
    assert (await service.packages.suggestions(plan)).missing == ("absent-thing",)
    run = await service.start(plan.request, APPROVED_AHEAD)
    run.close_stdin()
    notices = [event.text async for batch in run.follow() for event in batch if isinstance(event, Notice)]
    assert any(f"my_helpers is in {tmp_path}" in notice for notice in notices)
    assert (await run.wait()).remedies == ()
