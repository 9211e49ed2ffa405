"""`helse shell` on a real terminal, and `helse session` beside it."""

import contextlib
import re

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helse_desktop.cli.terminal_codes import ScreenFilter
from tests.support.processes import running, unique_sleep
from tests.support.programs import needs
from tests.support.running import wait_until
from tests.support.terminal import OnTerminal
from tests.support.visiting import SERVE, get
from tests.support.web import Web


class Shell(OnTerminal):
    def enter(self, line):
        """At the next prompt."""
        self.expect(r"\x1b\[0m [$#] ")
        self.type(f"{line}\r")


@pytest.fixture
def open_shell(helse):
    with contextlib.ExitStack() as shells:
        yield lambda *arguments, **env: shells.enter_context(
            contextlib.closing(Shell(helse, ("shell", *arguments), env))
        )


@pytest.fixture
async def notes(service):
    await service.workspaces.create("notes")
    return (await service.workspaces.get("notes")).root


def test_the_shell_is_a_terminal_with_a_size_ctrl_c_and_jobs(notes, open_shell, level):
    shell, sleep = open_shell("--workspace", "notes", "--level", level, "--yes"), unique_sleep()
    shell.enter("stty size; echo é > made.txt; echo ${PWD/#$HOME/HOME}")
    shell.expect(r"24 200\r\nHOME/workspace")
    shell.resize(31, 123)
    shell.enter('until [ "$(stty size)" != "24 200" ]; do sleep 0.02; done; stty size')
    shell.expect("31 123")

    shell.enter(sleep)
    wait_until(lambda: running(sleep))
    shell.type("\x1a")
    shell.expect("Stopped")
    shell.enter("fg")
    shell.expect(re.escape(sleep))
    wait_until(lambda: psutil.Process(running(sleep)[0]).status() != psutil.STATUS_STOPPED)
    shell.type("\x03")
    shell.enter("echo status $?; exit 7")
    shell.expect("status 130")
    shell.expect("added +made.txt")
    assert (shell.wait(), (notes / "made.txt").read_text(), running(sleep)) == (7, "é\n", [])


def test_an_idle_shell_on_a_project_comes_back_and_leaves_one_change_set(open_shell, helse, project, jail):
    (project / "a.txt").write_text("old\n")
    shell = open_shell("--level", jail, HELSE_IDLE_TIMEOUT="2")
    shell.enter("echo new > a.txt; for n in {1..24}; do printf .; sleep 0.1; done; echo ' lived'$?")
    shell.expect(r"\. lived0")
    shell.expect("shut down after 2 s idle")
    shell.expect("Press Enter for a new shell")
    shell.type("\r")
    shell.enter(r"cp a.txt b.txt; printf '\e]52;c;aGk=\a\e[?1049h'; exit")
    shell.expect("2 files changed in the copy, with those of the steps before. Your project is unchanged.")
    assert (shell.wait(), (project / "a.txt").read_text()) == (0, "old\n")
    assert ("\x1b]52" in shell.shown, "\x1b[?1049l" in shell.shown) == (False, True)

    assert [run["review"] for run in helse.json("history")] == ["pending", "carried"]
    assert helse("apply", "last").returncode == 0
    assert [(project / name).read_text() for name in ("a.txt", "b.txt")] == ["new\n"] * 2


def test_a_shell_outlives_a_limit_and_saves_when_its_terminal_is_closed(notes, open_shell, helse, jail):
    shell, sleep = open_shell("--workspace", "notes", "--level", jail, "--memory", "64"), unique_sleep()
    shell.enter("echo 1 > a; python3 -c 'import time; x = b\"a\" * (150 << 20); time.sleep(20)'")
    shell.expect(r"Out of memory[\s\S]*add --memory 256[\s\S]*Press Enter")
    shell.type("\r")
    shell.enter(f"cp a b; {sleep}")
    wait_until(lambda: running(sleep))
    shell.hang_up()
    assert (shell.process.wait(60), running(sleep)) == (130, [])
    assert [change["path"] for change in helse.json("show", "last")["changes"]] == ["b"]


def test_a_shell_is_listed_previewed_and_stopped_from_another_terminal(notes, open_shell, helse, jail):
    shell = open_shell("--workspace", "notes", "--level", jail, "--preview", "8123")
    url = shell.expect(r"Port 8123 of the sandbox is at (\S+)\s")[1]
    shell.type(f"echo hello > page; {SERVE.replace(' 0 ', ' 8123 ')}; echo serving$?\r")
    shell.expect("serving0")
    assert get(url, "/page") == (200, b"hello\n")

    (listed,) = helse.json("session list")
    assert (listed["workspace"], listed["origin"], listed["busy"]) == ("notes", "command_line", False)
    assert helse("session", "preview", "notes", "8123").stdout == f"{url}\n"
    assert re.search(rf"notes +Jail +a shell +1[45]:\d\d +8123 at {url}", helse("session", "list").stdout)
    assert helse.json("session stop", listed["id"]) == {"stopped": [listed["id"]]}
    shell.expect("The session was stopped")
    assert shell.wait() == 130


@needs("curl")
def test_wider_access_and_unknown_hosts_are_asked_about(open_shell, jail):
    first, second = Web(), Web()
    try:
        shell = open_shell("--level", jail, "--allow-host", "example.org")
        shell.expect(r"Can contact example.org[\s\S]*Open the shell\? \[y/N\] ")
        shell.type("y\r")
        # A command that was being typed when the question came is not an answer.
        for port, answer, status in ((first.port, "apt\r", 403), (second.port, "o\r", 200)):
            shell.enter(f"curl -s http://host.helse.internal:{port}/ -o /dev/null -w 'got %{{http_code}}'")
            shell.expect(f"Allow host.helse.internal:{port} ")
            shell.type(answer)
            shell.expect(f"got {status}")
    finally:
        first.stop()
        second.stop()


async def test_a_killed_shell_leaves_no_process_no_session_and_its_files(notes, service, open_shell, jail):
    shell, sleep = open_shell("--workspace", "notes", "--level", jail), unique_sleep()
    shell.enter(f"echo work > kept.txt; {sleep}")
    wait_until(lambda: running(sleep))
    assert len(await service.sessions.list()) == 1
    shell.close()
    wait_until(lambda: not running(sleep))
    assert (await service.sessions.list(), await service.workspaces.read("notes", "kept.txt")) == ([], b"work\n")


def test_without_a_terminal_commands_come_from_stdin_once_approved(helse, jail):
    assert helse("shell", "--level", jail, stdin="echo hi\n").returncode == 126
    done = helse("shell", "--level", jail, "--yes", stdin="echo hi\nexit 3\n")
    assert (done.returncode, done.stdout) == (3, "hi\n")


def test_a_full_screen_programs_codes_pass():
    screen = "\x1b[?1049h\x1b[2J\x1b[1;1H\x1b[38;5;81mé\x1b(B\x1b[m\x1b7\x1b[?25l\x1b[2 q\x1b8\r\n\a\b"
    assert ScreenFilter().feed(screen) == screen


_PIECES = ["\x1b", "]", "52;c;aGk=", "\x07", "P", "\\", "[", "21", "t", "5i", "\n", "\x9d", "\x05", "m", "k", "\0"]


@given(st.lists(st.lists(st.sampled_from(_PIECES), max_size=8).map("".join), max_size=6))
def test_no_code_that_reaches_beyond_the_screen_passes_however_it_is_split(chunks):
    shown = "".join(map(ScreenFilter().feed, chunks))
    assert not re.search(r"\x1b(?!\[\d*[mP])|[\x05\x9d]", shown)
