"""The events of one live run, for any number of readers.

A slow reader never holds the run up and never misses anything: past a small amount, the log lives in a nameless
temporary file.
"""

from __future__ import annotations

import asyncio
import os
import pickle
import tempfile
import weakref
from collections.abc import AsyncIterator
from pathlib import Path

from helse_desktop.model.events import Event, Output, SetupOutput

_PAGE_BYTES = 256 * 1024
_PAGE_EVENTS = 1000
_PAGES_IN_MEMORY = 4


class EventLog:
    def __init__(self, spill_folder: Path) -> None:
        self._spill_folder = spill_folder
        self._spill: int | None = None
        self._spill_bytes = 0
        self._open_page: list[Event] = []
        # A page is its events, or else where they are in the spill file. The last one is the open one.
        self._pages: list[list[Event] | tuple[int, int]] = [self._open_page]
        self._open_bytes = 0
        self._changed = asyncio.Event()
        self._closed = False

    def append(self, event: Event) -> None:
        self._open_page.append(event)
        if isinstance(event, Output):
            self._open_bytes += len(event.untrusted_data)
        elif isinstance(event, SetupOutput):
            self._open_bytes += len(event.untrusted_text)
        if self._open_bytes >= _PAGE_BYTES or len(self._open_page) >= _PAGE_EVENTS:
            self._open_page, self._open_bytes = [], 0
            self._pages.append(self._open_page)
            if len(self._pages) > _PAGES_IN_MEMORY:
                self._spill_page(len(self._pages) - _PAGES_IN_MEMORY - 1)
        self._wake()

    def close(self) -> None:
        self._closed = True
        self._wake()

    async def follow(self) -> AsyncIterator[list[Event]]:
        """Yield every event from the first, in batches, until the log is closed."""
        number = position = 0
        while True:
            if batch := self._page(number)[position:]:
                position += len(batch)
                yield batch
                await asyncio.sleep(0)  # A reader that is far behind must not keep the loop to itself.
            elif number + 1 < len(self._pages):
                number, position = number + 1, 0
            elif self._closed:
                return
            else:
                await self._changed.wait()

    def _wake(self) -> None:
        self._changed.set()
        self._changed.clear()

    def _page(self, number: int) -> list[Event]:
        page = self._pages[number]
        if isinstance(page, list):
            return page
        assert self._spill is not None
        os.lseek(self._spill, page[0], os.SEEK_SET)
        events: list[Event] = pickle.loads(os.read(self._spill, page[1]))  # Only this process can reach the file.
        return events

    def _spill_page(self, number: int) -> None:
        data = pickle.dumps(self._pages[number])
        try:
            if self._spill is None:
                with tempfile.TemporaryFile(dir=self._spill_folder) as file:
                    self._spill = os.dup(file.fileno())
                weakref.finalize(self, os.close, self._spill)
            os.lseek(self._spill, self._spill_bytes, os.SEEK_SET)
            written = os.write(self._spill, data)
        except OSError:
            return  # On a full disk the page stays in memory, which the output limit bounds.
        if written == len(data):
            self._pages[number] = (self._spill_bytes, written)
            self._spill_bytes += written
