"""`helse exec`, and `--quiet`."""

import json
import os
import subprocess

import pytest

from tests.support.terminal import converse


@pytest.fixture
def below(project):
    """A folder inside a repository."""
    subprocess.run(["git", "init", "-q", project], check=True)
    (project / "top.txt").write_text("top\n")
    (project / "tests").mkdir()
    return project / "tests"


def test_a_command_gives_what_it_gives_outside_and_needs_no_approval(helse, jail, below):
    words = ["", "a b", "*", "$HOME", "it's", "\r\n", "\u00a0", "```\nx\n```", "--json", "--", os.fsdecode(b"\xff\\")]
    command = ["sh", "-c", 'cat ../top.txt -; printf "[%s]" "$@"; printf oops >&2; exit 3', "sh", *words]
    outside = subprocess.run(command, cwd=below, input=b"in\n", capture_output=True, check=False)
    inside = helse("exec", "--quiet", "--level", jail, "--", *command, cwd=below, stdin=b"in\n")
    assert (inside.returncode, inside.stdout, inside.stderr) == (3, outside.stdout, outside.stderr)


def test_output_that_goes_to_one_pipe_keeps_its_order(helse, jail):
    argv = helse.argv("exec", "-q", "--level", jail, "sh", "-c", "echo a; echo b >&2; echo c; echo d >&2")
    assert subprocess.check_output(argv, cwd=helse.folder, input=b"", stderr=subprocess.STDOUT) == b"a\nb\nc\nd\n"


def test_history_finds_and_repeats_a_command_from_the_folder_that_it_was_typed_in(helse, jail, project, below):
    result = helse.json("exec", "--level", jail, "touch", "a", cwd=below)
    assert (result["project"], result["language"], result["notices"]) == (str(project), "bash", [])
    assert ([change["path"] for change in result["changes"]], result["unforeseen"]) == (["tests/a"], [])
    assert "30 min" in helse("show", "last", cwd=below).stdout
    again = helse.json("rerun", "last", "--", "b c", cwd=below)
    assert [change["path"] for change in again["changes"]] == ["tests/a", "tests/b c"]
    assert [run["title"] for run in helse.json("history", cwd=below)] == ["touch a 'b c'", "touch a"]
    assert helse("apply", "last", cwd=below).returncode == 0
    assert (below / "b c").exists()


def test_an_unknown_command_exits_127_and_none_is_a_usage_error(helse, jail):
    unknown = helse("exec", "--level", jail, "--", "no-such-program", "x")
    assert (unknown.returncode, "no-such-program: command not found" in unknown.stderr) == (127, True)
    assert helse("exec", "--").returncode == 2


@pytest.mark.parametrize(
    "arguments",
    [("--", "rm", "-rf", "/"), ("--level", "host", "true"), ("--network", "true"), ("--env", "HOME", "true")],
)
def test_a_danger_host_or_widened_access_is_refused_when_nobody_can_be_asked(helse, jail, arguments):
    refused = helse("exec", "--quiet", "--level", jail, *arguments)
    assert (refused.returncode, "add --yes" in refused.stderr) == (126, True)


def test_on_a_terminal_the_command_has_one_and_a_warning_is_not_asked_about(helse, jail):
    script = "rm -f old.txt; test -t 0 -a -t 1 -a -t 2 && printf 'na''me? '; read name; echo \"hi $name\"; sleep 30"
    code, shown = converse(
        helse, ["exec", "--level", jail, "sh", "-c", script], [("name? ", "Ada\r"), ("hi Ada", "\x03")]
    )
    assert (code, "Deletes old.txt" in shown, "Run it?" in shown) == (130, True, False)


def test_on_a_terminal_widened_access_is_asked_about_in_full_even_when_quiet(helse, jail):
    arguments = ["exec", "--quiet", "--level", jail, "--env", "HOME", "--env", "A=b c", "true"]
    code, shown = converse(helse, arguments, [("Run it?", "y\n")])
    assert (code, "with 'A=b c'" in shown, "Can read your variable HOME" in shown) == (0, True, True)
    assert "Exit 0" not in shown


def test_quiet_still_says_why_helse_ended_a_run(helse, jail):
    ended = helse("exec", "--quiet", "--level", jail, "--timeout", "0.2", "sleep", "30")
    assert (ended.returncode, ended.stderr) == (124, "helse: Timed out: the limit is 200 ms.\n")


def test_run_says_which_project_it_took_and_offers_the_repository(helse, jail, project, below):
    narrow = helse.json("run", "--yes", "--level", jail, "-c", "cat ../top.txt", cwd=below)
    assert (narrow["project"], narrow["status"]) == (str(below), "failed")
    offered = narrow["notices"][0].partition("add: ")[2].split()
    wider = json.loads(helse("rerun", narrow["id"], "--yes", "--json", *offered, cwd=below).stdout)
    assert (wider["stdout"], wider["notices"]) == ("top\n", [])
