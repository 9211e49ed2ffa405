"""Secrets from the vault to a real box, and what is left of them afterwards."""

import base64
import json

import psutil
import pytest

from helse_desktop.access.credentials.definition import Secret
from helse_desktop.boxes.engine import labels
from helse_desktop.model.events import Status
from tests.support.folders import files_holding
from tests.support.keyring import keyring_helpers
from tests.support.running import eventually, printed
from tests.support.terminal import converse

VALUE = "tok/Zq81+first-value-7731"
MARK = "[redacted API]"


@pytest.fixture
def saved(passphrase, launch):
    """Ask for this before `run` or `service`, which read the environment."""
    vault = launch()
    vault.save(Secret("API"), VALUE)
    return vault


async def test_an_env_secret_is_readable_yet_on_no_command_line_and_not_in_the_container(saved, run, isolated_level):
    code = "import os; print(os.environ['API'][::-1], 'HELSE_PASSPHRASE' in os.environ, 'ready'); input()"
    live = await run.start(code, level=isolated_level, env_secret=["API"])
    assert f"{VALUE[::-1]} False" in await printed(live, "ready")
    for process in psutil.Process().children(recursive=True):
        assert VALUE not in " ".join(process.as_dict(["cmdline"])["cmdline"] or [])
    if isolated_level == "docker":
        parts = run.service.parts
        api = parts.engines.connect().api
        (container,) = api.containers(filters={"label": f"{labels.HOME}={parts.home.id}"})
        assert VALUE not in json.dumps([api.inspect_container(container), api.top(container)])
    await live.write(b"\n")
    assert (await live.wait()).status is Status.OK


async def test_a_value_printed_in_pieces_is_in_no_output_history_or_export(saved, run, level, helse_home):
    code = """
import base64, os, sys, urllib.parse
value = os.environ["API"]
print("start " + value[:9], end="", flush=True)
input()
print(value[9:], base64.b64encode(value.encode()).decode(), urllib.parse.quote(value, safe=""))
raise ValueError(value)
"""
    live = await run.start(code, level=level, env_secret=["API"])
    assert await printed(live, "start ") == "start "
    await live.write(b"\n")
    result = await live.wait()
    assert result.stdout == f"start {MARK} {MARK} {MARK}\n"
    assert result.stderr.endswith(f"ValueError: {MARK}\n")
    history = run.service.history
    kept = [result, await history.events(result.id), await history.export(result.id)]
    assert "first-value" not in repr([*kept, await history.report_for_ai(result.id)])
    assert files_holding(helse_home, "first-value") == []
    assert files_holding(helse_home, base64.b64encode(VALUE.encode()).decode()) == []


async def test_a_value_in_the_code_its_arguments_or_its_input_stays_out_of_history(saved, run, jail, helse_home):
    code = f"import sys; print({VALUE!r} == sys.argv[1] == input())"
    result = await run(code, args=[VALUE], stdin=VALUE.encode() + b"\n", level=jail, env_secret=["API"])
    assert result.stdout == "True\n"
    assert files_holding(helse_home / "state", "first-value") == []


async def test_a_value_in_a_files_name_stays_out_of_history_and_the_file_still_applies(saved, run, jail, project):
    await run.service.secrets.save(Secret("API"), "first-value-7731")
    result = await run('touch "cache-$API"; mkfifo "pipe-$API"', language="bash", level=jail, env_secret=["API"])
    assert [change.path for change in result.changes] == [f"cache-{MARK}"]
    assert "first-value" not in repr([result, await run.service.history.events(result.id)])
    await run.service.reviews.apply(result.id)
    assert (project / "cache-first-value-7731").exists()


async def test_a_saved_value_leaves_an_export_even_when_the_run_did_not_name_it(saved, run, jail):
    result = await run(f"print({VALUE!r})", level=jail)
    assert "first-value" not in await run.service.history.export(result.id)


def test_a_changed_file_that_holds_a_value_is_flagged_and_left_as_it_is(saved, helse, jail, project):
    code = 'echo "key=$API" > leak.txt; echo fine > other.txt'
    ran = helse("run", "-c", code, "--language", "bash", "--level", jail, "--env-secret", "API", "--yes")
    assert "leak.txt holds the secret API" in ran.stderr
    assert "other.txt holds" not in ran.stderr
    assert "first-value" not in helse("export", "last").stdout
    applied = helse("apply", "last")
    assert "holds the secret API" in applied.stdout + applied.stderr
    assert (project / "leak.txt").read_text() == f"key={VALUE}\n"


async def test_a_minted_token_reaches_its_host_and_never_the_box(saved, run, isolated_level, web):
    await run.service.secrets.save(Secret("API", (web.entry,), command="printf 'minted-%s' 7731"), None)
    code = f"""
import os, urllib.request
echoed = urllib.request.urlopen("{web.url}/echo").read().decode()
print(os.environ["API"], "minted-" in echoed + str(os.environ))
"""
    result = await run(code, level=isolated_level, secret=["API"])
    assert result.stdout == "helse-placeholder-for-API False\n", result.stderr
    assert web.seen[0].headers["Authorization"] == "Bearer minted-7731"


async def test_a_mint_that_fails_ends_the_run_before_the_code_starts(saved, run, jail):
    await run.service.secrets.save(Secret("API", command="echo not logged in >&2; false"), None)
    result = await run("print('ran')", level=jail, env_secret=["API"])
    assert (result.status, result.stdout) == (Status.ERROR, "")
    assert "not logged in" in result.message


def test_a_run_says_what_is_wrong_with_its_secret(saved, helse, jail):
    def message(*options, **variables):
        answer = json.loads(
            helse("run", "-c", "print(1)", "--level", jail, "--yes", "--json", *options, env=variables).stdout
        )
        assert (answer["status"], answer["stdout"]) == ("error", "")
        return answer["message"]

    assert "no secret NOPE" in message("--env-secret", "NOPE")
    assert "no host" in message("--secret", "API")
    assert "passphrase is wrong" in message("--env-secret", "API", HELSE_PASSPHRASE="other")


def test_a_run_on_a_terminal_asks_for_the_passphrase(saved, helse, jail, monkeypatch):
    monkeypatch.delenv("HELSE_PASSPHRASE")
    arguments = ("run", "-c", "import os; print(os.environ['API'])", "--level", jail, "--env-secret", "API", "--yes")
    code, shown = converse(helse, arguments, [("Passphrase: ", "my-phrase\n")])
    assert (code, MARK in shown) == (0, True)


def test_with_a_locked_keyring_a_run_on_a_terminal_can_be_given_the_value(gnome_keyring, launch, helse, jail):
    launch().save(Secret("API"), VALUE)
    gnome_keyring.lock()
    arguments = ("run", "-c", "import os; print(os.environ['API'][::-1])", "--level", jail, "--env-secret", "API", "-y")
    code, shown = converse(helse, arguments, [("Value of API: ", "stand-in\n")])
    assert (code, "ni-dnats" in shown) == (0, True)


async def test_a_run_without_secrets_never_asks_the_keyring_and_one_that_waits_for_it_can_be_stopped(
    gnome_keyring, launch, run, jail
):
    launch().save(Secret("API"), VALUE)
    gnome_keyring.freeze()
    assert (await run("print(1)", level=jail)).stdout == "1\n"
    live = await run.start("print(1)", level=jail, env_secret=["API"])
    await eventually(lambda: keyring_helpers(psutil.Process()))
    live.stop()
    assert (await live.wait()).status is Status.STOPPED
    assert keyring_helpers(psutil.Process()) == []
