"""The tools that one agent or one run may call. Each call is checked, bounded and logged here."""

from __future__ import annotations

import asyncio
import json
import logging
import time
from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import replace

from helse_desktop.access.credentials.redaction import Redactor, redact_patterns
from helse_desktop.access.tools.tool import Arguments, Offer, Tool, ToolResult, unknown_name
from helse_desktop.base.errors import HelseError, InputError
from helse_desktop.base.text import format_size
from helse_desktop.base.threads import uncancellable
from helse_desktop.model.events import CallStatus, ToolCall

MAX_ARGUMENT_BYTES = 8 << 20
_MAX_LOGGED_CHARACTERS = 1000
_MAX_NAME_LENGTH = 80
Record = Callable[[ToolCall], Awaitable[None]]


class Toolbox:
    def __init__(
        self,
        offers: Iterable[Offer],
        record: Record,
        secret_values: Callable[[], Mapping[str, str]],
        *,
        guide: str = "",
    ) -> None:
        """`record` is told of a call before it is made, and again when it has ended."""
        self._offers = {offer.tool.name: offer for offer in offers}
        self._record = record
        self._redactor = Redactor(secret_values)
        self._guide = guide
        self._calls = 0

    async def list(self) -> list[Tool]:
        """This starts no server and opens no connection."""
        return [offer.tool for offer in self._offers.values()]

    async def guide(self) -> str:
        """What an agent should know about these tools, in Markdown."""
        return self._guide

    def summary_of(self, name: str, untrusted_arguments: Arguments) -> str:
        """What a call asks for, as the log has it."""
        return self._for_log(_asked(self._offers.get(name), untrusted_arguments))

    async def call(self, name: str, untrusted_arguments: Arguments | None) -> ToolResult:
        """Whatever goes wrong comes back as a result with `is_error`, in words that the caller can act on."""
        arguments = untrusted_arguments or {}
        offer = self._offers.get(name)
        self._calls += 1
        call = ToolCall(self._calls, self._for_log(name)[:_MAX_NAME_LENGTH], self.summary_of(name, arguments))
        began = time.monotonic()
        result = _failure("Cancelled.")
        try:
            await self._record(call)  # What cannot be logged is not done.
            if offer is None:
                raise unknown_name("tool", name, self._offers, "Grant one with --tool or --database.")
            result = await offer.run(
                await asyncio.to_thread(checked_arguments, offer.tool, arguments, offer.checks_itself)
            )
        except HelseError as error:
            result = _failure(self._redactor.text(str(error)))
        except Exception as error:
            logging.getLogger(__name__).exception("A tool failed inside Helse")
            result = _failure(f"Helse has a fault: {type(error).__name__}. Please report it.")
        finally:
            ended = replace(
                call,
                status=CallStatus.FAILED if result.is_error else CallStatus.OK,
                detail=self._for_log(result.summary),
                duration_ms=round((time.monotonic() - began) * 1000),
            )
            await uncancellable(self._record_end(ended))
        return result

    async def _record_end(self, call: ToolCall) -> None:
        try:
            await self._record(call)
        except HelseError as error:
            logging.getLogger(__name__).warning("The end of a tool call could not be logged. %s", error)

    def _for_log(self, untrusted_text: str) -> str:
        # Known values go before any cut, which could otherwise leave half of one.
        text = redact_patterns(self._redactor.text(untrusted_text)[: 4 * _MAX_LOGGED_CHARACTERS])
        return text if len(text) <= _MAX_LOGGED_CHARACTERS else text[:_MAX_LOGGED_CHARACTERS] + "..."


def _failure(message: str) -> ToolResult:
    return ToolResult(message.encode(errors="replace").decode(), is_error=True, summary=message)


def _asked(offer: Offer | None, arguments: Arguments) -> str:
    try:
        if offer and offer.logged:
            return " ".join(str(arguments[name]) for name in offer.logged if arguments.get(name) is not None)
        return json.dumps(arguments, ensure_ascii=False, default=str)
    except RecursionError:
        return "(nested too deeply)"


def checked_arguments(tool: Tool, arguments: Arguments, checks_itself: bool = False) -> Arguments:
    """Raises InputError, in words that say how to call the tool."""
    try:
        size_bytes = len(json.dumps(arguments, ensure_ascii=False, allow_nan=False).encode())
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError("The arguments are not valid JSON text.") from error
    if size_bytes > MAX_ARGUMENT_BYTES:
        raise InputError(f"The arguments are too large: the limit is {format_size(MAX_ARGUMENT_BYTES)}.")
    if checks_itself:
        return arguments
    from jsonschema import Draft202012Validator
    from jsonschema.exceptions import best_match

    schema = tool.input_schema
    given = {name: value for name, value in arguments.items() if value is not None}  # Agents send null for "none".
    if problem := best_match(Draft202012Validator(schema).iter_errors(given)):
        place = f"{problem.path[0]}: " if problem.path else ""
        names = (name if name in schema["required"] else f"{name}?" for name in schema["properties"])
        raise InputError(
            f"The arguments cannot be used. {place}{problem.message[-200:]}.",
            f"Call {tool.name}({', '.join(names)}).",
        )
    return given
