"""`helse run --each`: one script over many files."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import TYPE_CHECKING

import click

from helse_desktop.base.errors import HelseError
from helse_desktop.base.text import count, printable, some_paths
from helse_desktop.cli.common import print_json, say, say_first, warn, with_service
from helse_desktop.cli.ending import exit_code_of
from helse_desktop.cli.live import LiveOutput, stop_on_signals
from helse_desktop.cli.terminal_codes import write_output
from helse_desktop.model.changes import ReviewState
from helse_desktop.model.events import Status
from helse_desktop.model.results import RunResult, blank_result, result_of_error
from helse_desktop.service.core import Service
from helse_desktop.service.exports.batches import Batch, Item, contested_paths, tally

if TYPE_CHECKING:
    from helse_desktop.cli.run import CommandFlags

_COULD_NOT_RUN = 125
_STOPPED = 130
_LISTED = 20
_IN_HISTORY = "more, which `helse history` lists"


def run_batch(start: Callable[[Service], Awaitable[Batch]], flags: CommandFlags) -> int:
    is_live = not flags.as_json and not flags.text_format

    async def work(service: Service) -> tuple[Sequence[Item], int]:
        batch = await start(service)
        with stop_on_signals(batch.stop):
            await (_show_in_order(batch) if is_live else _show_progress(batch))
            items = await batch.wait()
        troubled = [item for item in items if item.problem]
        for item in troubled if is_live else ():
            say(_line(item), colour="red")
        return items, _COULD_NOT_RUN if troubled else _exit_code(batch)

    try:
        items, code = with_service(work)
    except HelseError as error:
        return _fail(result_of_error(error), flags)
    except (KeyboardInterrupt, click.Abort):
        return _fail(blank_result(Status.STOPPED, "Stopped before the code started."), flags)
    if flags.as_json:
        print_json([item.to_json() for item in items])
    elif flags.text_format:
        for item in items:
            text = item.result.to_text() if item.result else ""
            write_output(f"==> {printable(item.file)} <==\n" + (text and text.removesuffix("\n") + "\n"))
    else:
        _summarise(items)
    return code


async def _show_in_order(batch: Batch) -> None:
    """Each run's output whole, in the files' order. The first that has not ended is shown as it comes."""
    terminal, changes = LiveOutput(shows_output=True), batch.follow()
    for number, item in enumerate(batch.items, 1):
        while not (item.run or item.result):
            await anext(changes)
        if item.run:
            await terminal.replay(item.run, batch.stop)
            result = await item.run.wait()
            line = f"[{number}/{len(batch.items)}] {printable(item.file)}: {result.message}"
            await asyncio.to_thread(say, line, colour=None if result.status is Status.OK else "red")


async def _show_progress(batch: Batch) -> None:
    ended: set[str] = set()
    async for item in batch.follow():
        if item.run and item.result and item.file not in ended:
            ended.add(item.file)
            await asyncio.to_thread(say, f"[{len(ended)}/{len(batch.items)}] {_line(item)}")


def _exit_code(batch: Batch) -> int:
    return _STOPPED if batch.was_stopped else next(filter(None, map(exit_code_of, batch.results)), 0)


def _summarise(items: Sequence[Item]) -> None:
    results = [(item, item.result) for item in items if item.result]
    troubled = [(item, result) for item, result in results if result.status is not Status.OK]
    say(f"{tally(items)}.", colour="red" if troubled else "green")
    say_first([f"{result.id}  {_line(item)}" for item, result in troubled if item.run], _LISTED, _IN_HISTORY)
    if unstarted := [result for item, result in troubled if not item.run]:
        say(f"  {count(len(unstarted), 'file')}: {unstarted[0].message}")
    if applied := sum(result.applied for _, result in results):
        say(f"The changes of {count(applied, 'run')} are in your project. `helse undo RUN` undoes one run.")
    if pending := [(item, result) for item, result in results if result.review is ReviewState.PENDING]:
        say(f"The changes of {count(len(pending), 'run')} are not applied. Use `helse diff RUN` and `helse apply RUN`:")
        changed = [
            f"{result.id}  {printable(item.file)}: {some_paths([change.path for change in result.changes])}"
            for item, result in pending
        ]
        say_first(changed, _LISTED, _IN_HISTORY)
        if contested := contested_paths(items):
            warn(
                f"Several runs changed {some_paths(contested)}, each in its own copy, so only one version can be kept."
            )


def _line(item: Item) -> str:
    return f"{printable(item.file)}: {item.result.message if item.result else ''}"


def _fail(result: RunResult, flags: CommandFlags) -> int:
    """There was no batch. With --json that is still a list, so that a script can read every ending in one way."""
    if flags.as_json:
        print_json([{**result.to_json(), "input": None}])
    elif flags.text_format:
        write_output(result.to_text())
    else:
        say(result.message, colour="red")
    return exit_code_of(result)
