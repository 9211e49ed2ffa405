"""`helse agent`, as a person uses it."""

import contextlib
import json
import subprocess
import venv

import pytest

from helse_desktop.ui.terminal.emulator import Emulator
from tests.support.coding_agents import add_preset
from tests.support.git import make_repository
from tests.support.package_servers import index, wheel  # noqa: F401
from tests.support.terminal import OnTerminal

QUESTION = r"Allow host.helse.internal:\d+"


@pytest.fixture
def open_agent(helse, jail):
    with contextlib.ExitStack() as opened:

        def start(*arguments):
            agent = OnTerminal(helse, ("agent", "toy", "--level", jail, *arguments), {})
            return opened.enter_context(contextlib.closing(agent))

        yield start


def screen_of(shown):
    emulator = Emulator(24, 200, lambda _: None)
    emulator.feed(shown.encode())
    return emulator.text()


def test_the_first_start_asks_for_a_key_and_installs_with_one_approval(
    index,  # noqa: F811
    helse,
    helse_home,
    open_agent,
    web,
    passphrase,
):
    index.add(wheel("toy-agent", command=True))
    add_preset(helse_home, command=["toy-agent"], packages=["toy-agent"], secrets=["TOY_KEY"], hosts=[web.entry])
    refused = helse("agent", "toy", "--yes")
    assert (refused.returncode, "`helse secret set TOY_KEY --host" in refused.stderr) == (125, True)

    agent = open_agent()
    agent.expect("Enter to skip")
    agent.type("made-up-key-123\r")
    agent.expect(r"(?s)Installs the package toy-agent.*\[y/N\]")
    agent.type("y\r")
    agent.expect("toy-agent 1.0")
    assert (agent.wait(), "made-up-key" in agent.shown) == (0, False)

    again = helse("agent", "toy", "--level", "bwrap")
    assert (again.stdout, len(index.downloads())) == ("toy-agent 1.0\n", 1)
    assert helse("agent", "toy", "--level", "bwrap", "--allow-host", "more.test").returncode == 126
    assert helse.json("agent reset", "toy")["deleted"]
    assert helse("agent", "toy", "--level", "bwrap").returncode == 126


def test_its_packages_do_not_shadow_the_projects_in_the_commands_that_it_runs(index, helse, helse_home, project, jail):  # noqa: F811
    show = "import pinned; print(pinned.VERSION, flush=True)"
    code = f"def main():\n    {show}\n    import subprocess; subprocess.run(['python', '-c', {show!r}])\n"
    index.add(wheel("pinned", "2.0"))
    index.add(wheel("toy-agent", code=code, requires=["pinned"], command=True))
    venv.create(project / ".venv", symlinks=True)
    (next(project.glob(".venv/lib/*/site-packages")) / "pinned.py").write_text("VERSION = '1.0'")
    add_preset(helse_home, command=["toy-agent"], packages=["toy-agent"])

    assert helse("agent", "toy", "--yes", "--level", jail).stdout.split() == ["2.0", "1.0"]


def test_a_failed_install_says_why_and_leaves_pending_work_alone(index, helse, helse_home, jail):  # noqa: F811
    earlier = helse.json("exec", "--level", jail, "--", "touch", "one.txt")
    add_preset(helse_home, packages=["no-such-agent"])

    failed = helse("agent", "toy", "--yes", "--level", jail, "--after", "last")

    assert (failed.returncode, "no-such-agent could not be installed" in failed.stderr) == (125, True)
    assert helse.json("show", earlier["id"])["review"] == "pending"


def test_on_exit_it_lists_the_turns_the_changes_and_the_commands(helse, helse_home, open_agent):
    add_preset(helse_home)
    agent = open_agent()
    agent.type("echo 1 > one.txt\r")
    agent.expect("turn 1 is over")
    agent.type("echo 2 > two.txt; exit 3\r")

    step = agent.expect(r"Step (\w+): toy, turn 1 changed one.txt")[1]
    run = agent.expect(r"(?s)added +one.txt.*added +two.txt.*`helse diff (\w+)`.*`helse apply \1`")[1]
    agent.expect(f"`helse agent toy --after {run}`")

    assert agent.wait() == 3
    assert [each["id"] for each in helse.json("steps")] == [step, run]
    again = json.loads(helse("rerun", run, "--yes", "--json", stdin="echo 3 > three.txt\n").stdout)
    assert again["agent"] == "toy"
    assert helse.json("show", again["after"])["name"] == "toy, turn 1"


@pytest.mark.parametrize("is_full_screen", [False, True])
def test_a_question_about_a_host_leaves_the_agents_screen_as_it_drew_it(helse_home, open_agent, web, is_full_screen):
    program = f"""
import signal, sys, urllib.request
def draw(*_): print("\\x1b[2J\\x1b[3;5Hfirst line\\x1b[5;1Hreply: " + reply, end="", flush=True)
reply = ""
print("\\x1b[?1049h" * {is_full_screen})
draw()
if {is_full_screen}: signal.signal(signal.SIGWINCH, draw)
reply = urllib.request.urlopen("{web.url}").read().decode()
print(reply, end="", flush=True)
input()
"""
    add_preset(helse_home, command=["python3", "-c", program])
    agent = open_agent("--yes")
    agent.expect(QUESTION)
    assert "Type a letter" in screen_of(agent.shown + agent.expect("then Enter")[0])

    agent.type("\x1b[Io\r")

    agent.expect(r"(?s)first line.*reply: hello" if is_full_screen else "hello")
    assert screen_of(agent.shown).split()[-4:] == ["first", "line", "reply:", "hello"]
    assert "Allow host" not in screen_of(agent.shown)


def test_the_work_is_kept_when_helse_itself_is_killed(helse, helse_home, project, local_level):
    make_repository(project, "git config user.name T; git config user.email t@helse.test")
    add_preset(helse_home)
    argv = helse.argv("agent", "toy", "--yes", "--level", local_level)
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd=project, text=True) as agent:
        agent.stdin.write("echo 1 > one.txt; git add .; git commit -qm One; echo n > ~/notes\n")
        agent.stdin.write("echo 2 >> one.txt; rm a.txt; echo half-way; read\n")
        agent.stdin.flush()
        assert "half-way\n" in iter(agent.stdout.readline, "")
        agent.kill()

    assert helse("exec", "--yes", "--level", local_level, "--", "true").returncode == 0  # It must not take that copy.

    step, run = helse.json("steps")
    assert (run["status"], run["review"], run["after"], run["own_changes"]) == ("interrupted", "pending", step["id"], 2)
    assert "Its files were stored afterwards" in helse.json("show", run["id"])["message"]
    look = "cat ~/notes one.txt; ls a.txt; git log -1 --format=%s\n"
    resumed = helse("agent", "toy", "--yes", "--level", local_level, "--after", run["id"], stdin=look)
    assert resumed.stdout.split()[:4] == ["n", "1", "2", "One"]
