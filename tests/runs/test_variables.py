"""`--env`."""

import zlib

import pytest

from helse_desktop.base.errors import InputError
from helse_desktop.config.options import parse_option
from helse_desktop.model.policy import Level, Policy
from helse_desktop.runs.history.records import pack_events, pack_result
from helse_desktop.runs.plan import Request
from tests.support.running import result_of

KEY = "correct-horse-battery"
AWKWARD = " a, b;\n'c'=$d "


async def test_a_run_gets_what_is_set_what_is_passed_on_and_the_time_zone_and_no_more(run, service, level):
    service.environ.update(MINE="mine", OTHER="other", TZ="XYZ-9")
    result = await run(
        'echo "[$SET][$MINE][$OTHER][${EMPTY-unset}]"; date +%z', level=level, env=[f"SET={AWKWARD}", "MINE", "EMPTY="]
    )
    assert result.stdout == f"[{AWKWARD}][mine][][]\n+0900\n"


async def test_a_value_that_is_passed_on_is_not_stored_and_a_key_is_redacted(run, service, jail):
    service.environ.update(API_TOKEN=KEY, DATABASE="postgres://me:hunter22@db/x", PLAIN="unprinted")
    result = await run("echo $API_TOKEN $DATABASE ${#PLAIN}", level=jail, env=["API_TOKEN", "DATABASE", "PLAIN"])
    assert result.stdout == "[redacted API_TOKEN] [redacted DATABASE] 9\n"
    stored = zlib.decompress(pack_result(await service.history.get(result.id)))
    stored += zlib.decompress(pack_events(await service.history.events(result.id)))
    assert not [value for value in (KEY, "hunter22", "unprinted") if value.encode() in stored]
    service.environ["PLAIN"] = "new"
    assert (await result_of(service, service.request_again(result))).stdout.endswith(" 3\n")


async def test_only_a_named_variable_comes_from_the_projects_env_file(run, project, jail):
    (project / ".env").write_text("MODE=staging\nOTHER=x\nHELSE_ENV=OTHER\nTZ=XYZ-9\n")
    result = await run('echo "$MODE,$OTHER"', level=jail, env="MODE")
    assert result.stdout == "staging,\n"
    assert any("from the project's .env" in notice for notice in result.notices)


def test_passing_on_widens_access_and_setting_does_not():
    passing, setting = Policy(Level.JAIL, env=("A", "B=1", "C")), Policy(Level.JAIL, env=("B=1",))
    assert (passing.widened_access(), setting.widened_access()) == (["Can read your variables A, C"], [])
    assert (passing.is_closed, passing.can_start_ahead, setting.can_start_ahead) == (False, False, True)
    assert "could still read your variable A" in passing.why_new_box(setting)
    assert setting.why_new_box(Policy(Level.JAIL)) == ""


async def test_a_key_that_is_written_out_gets_a_notice(service, project):
    plan = await service.prepare(Request("true", project=project, options={"env": f"API_KEY={KEY}"}))
    assert "`--env API_KEY` passes on your own" in plan.notices[0]


async def test_variables_cannot_defeat_the_import_guard(run, project, jail):
    (project / "lib").mkdir()
    (project / "lib/sitecustomize.py").write_text("")
    (project / "lib/mine.py").write_text("print('mine')")
    code = "for name in ['mine', 'so' + 'cket']: __import__(name[:])"
    result = await run(code, level=jail, allow_imports="json", env="PYTHONPATH=lib")
    assert (result.stdout, "socket is not among the allowed imports" in result.stderr) == ("mine\n", True)
    for name in ("HELSE_ALLOWED_IMPORTS", "HELSE_HOOKS", "PYTHONHOME", "PYTHONUSERBASE", "LD_PRELOAD"):
        with pytest.raises(InputError, match=f"cannot give the run {name}"):
            await run(code, level=jail, allow_imports="json", env=f"{name}=")


async def test_variables_cannot_take_a_run_past_the_gateway(run, jail):
    for name in ("https_proxy", "HTTP_PROXY", "NO_PROXY", "HELSE_GATEWAY_PORT"):
        with pytest.raises(InputError, match=f"cannot give the run {name}"):
            await run("true", level=jail, env=f"{name}=x")
    code = "fetch('http://blocked.test/').catch(() => {}); console.log(process.title)"
    result = await run(code, level=jail, env="NODE_OPTIONS=--title=mine")
    assert (result.stdout, [(c.host, c.allowed) for c in result.connections]) == ("mine\n", [("blocked.test", False)])


@pytest.mark.parametrize(
    "given", ["=x", "1A=x", "A B", "A=\0", "A=" + "x" * 40_000, [1], {"A=B": "c"}], ids=lambda g: ascii(g)[:12]
)
def test_a_malformed_variable_is_refused(given):
    with pytest.raises(InputError, match="--env cannot be"):
        parse_option("env", given)


def test_the_last_value_of_a_name_counts():
    assert parse_option("env", ["A=1", "B", "A=2", "B=3"]) == ("A=2", "B=3")
    assert parse_option("env", {"A": 1, "B": None}) == ("A=1", "B")


async def test_the_audit_says_which_variables_are_really_seen(service, project):
    async def outcome(code):
        return (await service.audit(Request(code, project=project, options={"env": "MINE"}))).findings[0].outcome

    assert await outcome("echo $MINE") == "The code will really see the value."
    assert await outcome("echo $MINE $OTHER") == "The code will really see MINE, and not the rest."
    assert await outcome("echo $OTHER") == "Your OTHER is not passed to the script."
