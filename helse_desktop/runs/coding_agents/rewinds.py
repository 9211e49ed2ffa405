"""How any Helse process has a live agent rewound. Only the process that runs the agent can move its files."""

from __future__ import annotations

import asyncio
import os
import time
from collections.abc import Sequence

from helse_desktop.base.errors import HelseError, InputError, UnavailableError
from helse_desktop.base.threads import uncancellable
from helse_desktop.runs.parts import Parts
from helse_desktop.store.mailbox import Mailbox

_PATIENCE_S = 15  # for it to begin. Moving the files takes as long as it takes.


class Rewinds:
    """Every method but `ask` blocks."""

    def __init__(self, parts: Parts) -> None:
        self._agents = Mailbox(parts.database, "coding-agents/1", parts.owner)
        self._requests = Mailbox(parts.database, "coding-agent-rewinds/1", parts.owner)
        self.withdraw = self._agents.delete

    def publish(self, run_id: str, own: Sequence[str], earlier: Sequence[str]) -> None:
        """Say which steps the agent has made, and which it started from."""
        self._agents.post(run_id, own=list(own), earlier=list(earlier))

    def take(self, run_id: str) -> dict[str, str]:
        """The steps that the agent is asked to go back to, by ticket. Each must be answered."""
        letters = self._requests.letters().items()
        waiting = {key: each["step"] for key, each in letters if each["run"] == run_id and "is_taken" not in each}
        for ticket in waiting:
            self._requests.update(ticket, lambda letter: {**letter, "is_taken": True}, {"owner": ""})
        return waiting

    def answer(self, ticket: str, outcome: Sequence[str] | HelseError) -> None:
        is_error = isinstance(outcome, HelseError)
        self._requests.answer(ticket, {"error": str(outcome)} if is_error else {"notices": outcome})

    async def ask(self, step: str) -> tuple[str, ...] | None:
        """Returns the agent's notices once its files have moved, or None if no live agent has that step."""
        agents = await asyncio.to_thread(self._agents.letters)
        run_id = next((run for key in ("own", "earlier") for run, each in agents.items() if step in each[key]), None)
        if run_id is None:
            return None
        ticket, deadline = os.urandom(8).hex(), time.monotonic() + _PATIENCE_S
        try:
            await uncancellable(asyncio.to_thread(lambda: self._requests.post(ticket, run=run_id, step=step)))
            while True:
                is_live = run_id in await asyncio.to_thread(self._agents.letters)
                if "answer" in (letter := await asyncio.to_thread(self._requests.get, ticket, {})):
                    break
                if not is_live:
                    raise InputError("The agent ended just now, so nothing was rewound.", "Try again.")
                if "is_taken" not in letter and time.monotonic() > deadline:
                    problem = f"The Helse that runs this agent (run {run_id}) does not answer, so nothing was rewound."
                    raise UnavailableError(problem, "If it is suspended, resume it.")
                await asyncio.sleep(0.05)
        finally:
            await uncancellable(asyncio.to_thread(self._requests.delete, ticket))
        if "error" in letter["answer"]:
            raise InputError(letter["answer"]["error"])
        return tuple(letter["answer"]["notices"])
