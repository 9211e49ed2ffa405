"""The contract, part 4: a box that runs one command after another."""

import asyncio
import socket
from dataclasses import replace

import pytest

from helse_desktop.boxes.base import BoxOutOfMemoryError, BoxSpec, Breach, Command, Folder
from helse_desktop.runs.plan import Request
from tests.support.processes import UNDER_GVISOR, running, unique_sleep
from tests.support.running import eventually


@pytest.fixture
async def box(service, level, project):
    plan = await service.prepare(Request("print(1)", options={"level": level, "memory": 96}))
    backend = await service.parts.levels.backend(plan.policy.level)
    copy = service.parts.copies.acquire(project, owner=await backend.folder_owner(plan.policy))
    spec = BoxSpec("kept", plan.policy, Folder(copy.root), image=plan.policy.image, in_home=True)
    box = await backend.open(spec, lambda event: None)
    box.folder = spec.folder
    yield box
    await box.close()
    copy.release()


def shell(text):
    return Command(["bash", "-c", text], lingers=True)


async def read_until(process, text=None):
    seen = b""
    async for item in process.output():
        seen += item[1] if isinstance(item, tuple) else b""
        if text and text.encode() in seen:
            break
    return seen.decode()


async def test_the_folder_is_the_workspace_in_the_home_and_follows_both_sides(box):
    assert await read_until(await box.spawn(shell('[ "$PWD" = ~/workspace ] && echo 1 > made && echo yes'))) == "yes\n"
    await box.collect()
    (box.folder.root / "made").rename(box.folder.root / "moved")
    await box.sync(box.folder, lambda event: None)
    assert await read_until(await box.spawn(shell("ls"))) == "moved\n"


async def test_background_processes_outlive_their_command_but_not_a_later_stop_or_the_box(box):
    older, newer = unique_sleep(), unique_sleep()
    assert (
        await read_until(await box.spawn(shell(f"(sleep 0.5; echo unheard; exec {older}) & echo started")))
        == "started\n"
    )
    await eventually(lambda: running(older))
    process = await box.spawn(shell(f"setsid {newer} & {newer}"))
    await eventually(lambda: len(running(newer)) == 2)
    process.stop()
    await process.wait()
    assert (len(running(older)), running(newer)) == (1, [])
    await box.close()
    assert running(older) == []


async def test_the_memory_limit_holds_between_commands(box):
    sleep = unique_sleep()
    hoard = "python3 -c 'import time; time.sleep(0.6); x = b\"a\" * (200 << 20); time.sleep(20)'"
    exit_ = await (await box.spawn(shell(f"{sleep} >/dev/null 2>&1 & {hoard} >/dev/null 2>&1 &"))).wait()
    await eventually(lambda: not running(sleep))
    assert exit_.breach in (None, Breach.MEMORY)
    if UNDER_GVISOR:  # It does not say what each process uses, so the kernel ends all of it.
        with pytest.raises(BoxOutOfMemoryError):
            await (await box.spawn(shell("true"))).wait()
    else:
        assert (await (await box.spawn(shell("true"))).wait()).breach is None


async def test_a_terminal_has_a_size_and_ctrl_c(box):
    sleep = unique_sleep()
    process = await box.spawn(replace(shell(f"stty size; read; stty size; {sleep}"), terminal=(24, 80)))
    await read_until(process, "24 80")
    process.resize(30, 100)
    await process.write(b"\n")
    await read_until(process, "30 100")
    await eventually(lambda: running(sleep))
    await process.write(b"\x03")
    assert (await process.wait()).code == 130


async def test_a_server_in_the_box_can_be_reached_from_the_host(box):
    code = "import socket; s = socket.create_server(('127.0.0.1', 0)); print(s.getsockname()[1], flush=True); c = s.accept()[0]; c.sendall(c.makefile('rb').read().upper())"
    port = int(await read_until(await box.spawn(Command(["python3", "-c", code])), "\n"))
    ours, theirs = socket.socketpair()
    with ours, theirs:
        ours.sendall(b"hello")
        ours.shutdown(socket.SHUT_WR)
        await asyncio.wait_for(box.previews.carry(theirs, port), 30)
        assert ours.recv(100) == b"HELLO"
