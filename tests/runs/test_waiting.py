"""A run in the window does not use up its limit while it waits for the person."""

import asyncio

import pytest

from helse_desktop.model.events import ScreenSize, Status
from helse_desktop.model.results import Origin
from helse_desktop.runs.approval import APPROVED_AHEAD
from helse_desktop.runs.interaction import Interaction, interaction_of
from helse_desktop.runs.plan import Request
from helse_desktop.runs.terminal import Terminal
from tests.support.running import printed

ASKS = "print('ready'); print('got', input())"
NODE = "console.log('ready'); process.stdin.once('data', line => { console.log('got', String(line)); process.exit() })"


def start(service, level, code, language="python", terminal=None, origin=Origin.WINDOW):
    request = Request(code, options={"level": level, "timeout": 2, "language": language}, origin=origin)
    return service.start(request, APPROVED_AHEAD, can_ask=True, terminal=terminal)


async def test_waiting_for_input_does_not_use_up_the_limit(service, level):
    async def answer_late(code, language="python", terminal=None):
        run = await start(service, level, code, language, terminal)
        await printed(run, "ready")
        await asyncio.sleep(3)
        await run.write(b"Ada\n")
        result = await run.wait()
        return result.status, "got Ada" in result.stdout

    hidden = "import getpass; print('got', getpass.getpass('ready'))"
    keys = "echo ready; read -e name; echo got $name"
    cases = [(ASKS,), (NODE, "javascript"), (hidden, "python", Terminal(24, 80)), (keys, "bash", Terminal(24, 80))]
    assert await asyncio.gather(*(answer_late(*case) for case in cases)) == [(Status.OK, True)] * 4


async def test_the_limit_holds_for_whatever_is_not_only_waiting_for_a_person(service, jail):
    busy = "import threading\nthreading.Thread(target=input, daemon=True).start()\nwhile True: pass"
    runs = [
        await start(service, jail, "import time; print('Name: ', end=''); time.sleep(60)", terminal=Terminal(24, 80)),
        await start(service, jail, "import os; os.read(os.pipe()[0], 1)"),
        await start(service, jail, busy),
        await start(service, jail, ASKS, origin=Origin.COMMAND_LINE),
    ]
    service.parts.environ["HELSE_IDLE_TIMEOUT"] = "1"
    runs.append(await start(service, jail, ASKS))
    assert [(await run.wait()).status for run in runs] == [Status.TIMED_OUT] * 5


async def test_history_knows_the_size_that_output_was_made_for(service, jail):
    run = await start(service, jail, "stty size; read; stty size", "bash", terminal := Terminal(10, 50))
    await printed(run, "10 50")
    terminal.resize(20, 70)
    await run.write(b"\n")
    assert "20 70" in (await run.wait()).stdout
    sizes = [event for event in await service.history.events(run.id) if isinstance(event, ScreenSize)]
    assert sizes == [ScreenSize(10, 50), ScreenSize(20, 70)]


@pytest.mark.parametrize(
    ("code", "wanted"),
    [
        ("import os, curses", Interaction.FULL_SCREEN),
        ("from textual.app import App", Interaction.FULL_SCREEN),
        ("import getpass\r\nkey = getpass.getpass()", Interaction.TERMINAL),
        ("from rich.console import Console", Interaction.TERMINAL),
        ("const { input } = require('@inquirer/prompts')", Interaction.TERMINAL),
        ("read -r -sp 'Password: ' key", Interaction.TERMINAL),
        ("name = input('Name: ')", Interaction.LINES),
        ("read -p 'Name: ' name", Interaction.LINES),
        ("import getpass, richard\nprint(getpass.getuser(), form.input('rich'), file.read())", Interaction.NONE),
    ],
)
def test_what_a_script_wants_is_told_from_its_text(code, wanted):
    assert interaction_of(Request(code)) is wanted
