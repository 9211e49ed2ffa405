"""Testing before applying: the guessed command, and that the tests see just what the apply then writes."""

import json

import pytest

import helse_desktop
from helse_desktop.base.errors import ConflictError, InputError
from helse_desktop.files.selection import Resolution
from helse_desktop.runs.guessing_tests import guess_test_command
from tests.support.folders import NUMBERED, THREE_HUNKS, snapshot, write
from tests.support.git import sh
from tests.support.levels import LOCAL_LEVELS, require_level
from tests.support.programs import needs
from tests.support.running import result_of

JEST = '{"scripts": {"test": "jest"}}'
EVERY_FILE = "find . -type f | LC_ALL=C sort | xargs cksum"


@pytest.mark.parametrize(
    ("files", "command"),
    [
        ({"pyproject.toml": "[tool.pytest.ini_options]", "Makefile": "test:\n"}, "python -m pytest"),
        ({"tests/test_a.py": "", "package.json": "{not json"}, "python -m pytest"),
        ({"manage.py": "", "package.json": JEST}, "python manage.py test"),
        ({"package.json": "\ufeff" + JEST}, "npm test"),
        ({"package.json": JEST, "pnpm-lock.yaml": ""}, "pnpm test"),
        ({"package.json": '{"packageManager": "yarn@4", "scripts": {"test": "jest"}}'}, "yarn test"),
        ({"package.json": '{"scripts": {"test": "echo \\"Error: no test specified\\" && exit 1"}}'}, ""),
        ({"Cargo.toml": "", "Makefile": "test:\n"}, "cargo test"),
        ({"go.mod": ""}, "go test ./..."),
        ({"pom.xml": "", "mvnw": ""}, "./mvnw test"),
        ({"Makefile": "all: a\r\ntest := 1\r\ncheck: all\r\n"}, "make check"),
        ({"pyproject.toml": "\0\1\2", "package.json": "[]"}, ""),
    ],
)
def test_the_command_is_guessed(files, command):
    assert guess_test_command(files, lambda name: files[name].encode()) == command


async def test_a_guess_counts_the_runs_files_and_a_choice_outlasts_the_run(run, service):
    first, second = [await run(f"touch {name}", language="bash", level="host") for name in ("go.mod", "a")]
    assert [await service.trials.command(each.id) for each in (first, second)] == ["go test ./...", ""]
    await service.trials.remember(first.id, " make it ")
    assert await service.trials.command(second.id) == "make it"


@pytest.mark.parametrize("level", LOCAL_LEVELS)
async def test_the_tests_see_just_what_the_apply_writes(run, service, project, tmp_path, level):
    write(project, {"parts": NUMBERED, "both": "1\n2\n3\n", "gone": "x", "old": "moved"})
    write(project, {"wanted": THREE_HUNKS})
    script = "cat wanted > parts; sed -i s/3/run/ both; rm gone; mv old new; echo 1 > .envrc"
    result = await run(script, language="bash", level=require_level(level), env="GRANTED=1")
    write(project, {"both": "mine\n2\n3\n"})
    with pytest.raises(ConflictError):
        await service.trials.request(result.id, "true")
    for paths, options in (
        (["gone"], {"hunks": {"parts": [2]}}),
        (None, {"on_conflict": Resolution.MERGE}),
    ):
        before = snapshot(project)
        request = await service.trials.request(
            result.id, f"{EVERY_FILE}; echo -n $GRANTED; touch made", paths, **options
        )
        trial = await result_of(service, request)
        assert (trial.status, trial.level, trial.changes, snapshot(project)) == ("ok", result.level, (), before)
        await service.reviews.apply(result.id, paths, **options)
        assert trial.stdout == sh(project, EVERY_FILE)
    await service.reviews.discard(result.id)
    with pytest.raises(InputError, match="no pending changes to test"):
        await service.trials.request(result.id, "true")


def test_the_api_applies_only_what_passes(project):
    result = helse_desktop.run("echo 1 > good; echo 1 > bad", project=project, level="host", language="bash")
    with pytest.raises(InputError, match="cannot tell how"):
        helse_desktop.apply(result.id, test=True)
    with pytest.raises(helse_desktop.HelseError, match="the tests did not pass"):
        helse_desktop.apply(result.id, test="test ! -e bad")
    assert helse_desktop.apply(result.id, ["good"], test="test ! -e bad").review == "partly_applied"
    assert list(snapshot(project)) == ["good"]


@needs("make")
def test_the_command_line_applies_only_what_passes_and_remembers_the_command(helse, project):
    write(project, {"Makefile": "test:\n\t@echo checking; test ! -e bad\n"})
    helse.json("run", "--yes", "--level", require_level("bwrap"), "--language", "bash", "-c", "touch good bad")
    failed = helse("apply", "last", "--test")
    assert (failed.returncode, failed.stdout, list(snapshot(project))) == (1, "checking\n", ["Makefile"])
    assert "Testing with: make test" in failed.stderr and "Nothing was applied" in failed.stderr
    refused = helse("apply", "last", "--json", "--test-command", "echo own; test ! -e bad")
    assert (refused.returncode, json.loads(refused.stdout)["test"]["exit_code"]) == (1, 1)
    passed = helse.json("apply", "last", "--test", "good")
    assert (passed["review"], passed["test"]["stdout"]) == ("partly_applied", "own\n")
    assert (helse.json("undo", "last")["review"], list(snapshot(project))) == ("pending", ["Makefile"])
