"""The latest steps of every agent, and the person's answers to them, in the database that all processes share."""

from __future__ import annotations

from dataclasses import replace

from helse_desktop.base.owner import Owner
from helse_desktop.model.agent_steps import Answer, Step
from helse_desktop.model.events import Status
from helse_desktop.store.database import Database, outlasts_damage
from helse_desktop.store.encoding import pack_json, unpack_json
from helse_desktop.store.mailbox import Mailbox
from helse_desktop.store.markers import touch

KEPT_STEPS = 300
_LOST = "The agent's server ended during this step."
_UPSERT = """
    INSERT INTO agent_steps (id, owner, is_running, revision, step)
    VALUES (?, ?, ?, (SELECT coalesce(max(revision), 0) + 1 FROM agent_steps), ?)
    ON CONFLICT (id) DO UPDATE SET is_running = excluded.is_running, revision = excluded.revision, step = excluded.step
"""
_TRIM = "DELETE FROM agent_steps WHERE NOT is_running AND number <= (SELECT max(number) FROM agent_steps) - ?"


class StepLog:
    def __init__(self, database: Database, owner: Owner) -> None:
        self._database = database
        self._owner = owner
        self._windows = Mailbox(database, "agent-windows/2", owner)
        self._running = Mailbox(database, "agent-steps/1", owner)  # a letter for each step that can be answered
        # Written after every change. A window watches this file, and so has no need to poll.
        self.change_marker = database.home.state / "agents.changed"

    @outlasts_damage
    def save(self, step: Step) -> None:
        is_running = step.status is Status.RUNNING
        (self._running.post if is_running else self._running.delete)(step.id)
        row = (step.id, self._owner.id, is_running, pack_json(step.to_json()))
        with self._database.write() as connection:
            connection.execute(_UPSERT, row)
            connection.execute(_TRIM, (KEPT_STEPS,))
        touch(self.change_marker)

    @outlasts_damage
    def since(self, revision: int) -> tuple[list[Step], int]:
        """The steps that have changed since `revision`, oldest first, and the revision to ask with next time."""
        self._end_orphans()
        with self._database.read() as connection:
            (newest,) = connection.execute("SELECT coalesce(max(revision), 0) FROM agent_steps").fetchone()
            since = revision if revision <= newest else 0  # The database may have been started afresh.
            rows = connection.execute("SELECT step FROM agent_steps WHERE revision > ? ORDER BY id", (since,))
            return [Step.from_json(unpack_json(packed)) for (packed,) in rows], newest

    def answer(self, step: Step, answer: Answer) -> None:
        """An approval names the plan that was shown."""
        self._running.answer(step.id, _approval_of(step) if answer is Answer.APPROVE else answer)

    def answer_to(self, step: Step) -> Answer | None:
        if (said := self._running.answer_to(step.id)) == _approval_of(step) and step.question:
            return Answer.APPROVE
        return Answer(said) if said in (Answer.DENY, Answer.STOP) else None

    def attend(self, *, present: bool) -> None:
        """Say whether this process has a window in which a person can be asked."""
        (self._windows.post if present else self._windows.delete)(self._owner.id)

    def is_attended(self) -> bool:
        return bool(self._windows.letters())

    def _end_orphans(self) -> None:
        with self._database.read() as connection:
            running = connection.execute("SELECT id, owner FROM agent_steps WHERE is_running").fetchall()
        for step_id in [step_id for step_id, owner_id in running if not self._owner.is_alive(owner_id)]:
            with self._database.read() as connection:  # Its owner may have ended it between our two looks.
                row = connection.execute("SELECT step FROM agent_steps WHERE id = ? AND is_running", (step_id,))
                packed = row.fetchone()
            if packed:
                step = Step.from_json(unpack_json(packed[0]))
                self.save(replace(step, status=Status.INTERRUPTED, message=_LOST, question=None))


def _approval_of(step: Step) -> str:
    return f"{Answer.APPROVE} {step.question.digest if step.question else ''}"
