"""The options that say what to make of a chat answer."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar

import click

from helse_desktop.model.answers import Choices

if TYPE_CHECKING:
    from helse_desktop.service.exports.runs import Request

F = TypeVar("F", bound=Callable[..., Any])


def answer_options(command: F) -> F:
    number = {"type": click.IntRange(1), "multiple": True, "metavar": "N"}
    for name, settings, words in (
        ("--then", {"metavar": "COMMAND"}, "Run this on a chat answer's files. With an empty one, nothing runs."),
        ("--skip", number, "Leave this block of a chat answer out. Repeatable."),
        ("--save", {"multiple": True, "metavar": "N=PATH"}, "Make this file of a chat answer's block. Repeatable."),
        ("--block", number, "Take this block of a chat answer as the script. Repeatable."),
    ):
        command = click.option(name, help=words, **settings)(command)
    return command


def take_answer_options(options: dict[str, Any]) -> Callable[[Request], Request]:
    """Removes them from `options`, and returns what adds them to a request."""
    paths = dict.fromkeys(options.pop("skip"), "")
    for given in options.pop("save"):
        number, _, path = (part.strip() for part in given.partition("="))
        if not (number.isdecimal() and len(number) < 10 and path):
            raise click.UsageError("--save takes a block's number and a path, such as 2=src/app.py.")
        paths[int(number)] = path
    blocks, choices = options.pop("block") or None, Choices(paths, options.pop("then"))
    return lambda request: replace(request, blocks=blocks, choices=choices)
