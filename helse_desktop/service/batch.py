"""Batches, for the window and the command line."""

from __future__ import annotations

import asyncio
from dataclasses import replace

from helse_desktop.errors import HelseError
from helse_desktop.parts import Parts
from helse_desktop.runner.batch import Batch, BatchPlan, Item, StartRun, plan_batch
from helse_desktop.runner.plan import Plan
from helse_desktop.service.reviews import ReviewService


class BatchService:
    def __init__(self, parts: Parts, start: StartRun, reviews: ReviewService) -> None:
        self._parts = parts
        self._start = start
        self._reviews = reviews
        self._live: set[Batch] = set()

    async def prepare(self, plan: Plan, pattern: str, jobs: int | None = None) -> BatchPlan:
        """Raises InputError when no file matches. `pattern` is relative to the project."""
        return await asyncio.to_thread(lambda: plan_batch(plan, pattern, jobs, self._parts.home))

    def start(self, plan: BatchPlan, approval: str | None) -> Batch:
        """`approval` is the digest of the batch plan that a person approved, if one did."""
        batch = Batch(plan, approval, self._start)
        self._live.add(batch)
        batch.when_ended(self._live.discard)
        return batch

    async def apply(self, batch: Batch) -> list[Item]:
        """Apply each run that ended well, in the files' order, held-back paths aside.

        Returns those that could not be applied. Each is left whole, with the reason added to its message.
        """
        refused = []
        for item in await batch.wait():
            if item.result and item.result.can_be_applied_unseen:
                try:
                    item.result = await self._reviews.apply(item.result.id)
                except HelseError as error:
                    item.result = replace(item.result, message=f"{item.result.message} {error}")
                    refused.append(item)
        return refused

    def stop_all(self) -> list[Batch]:
        for batch in self._live:
            batch.stop()
        return list(self._live)
