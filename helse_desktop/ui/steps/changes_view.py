"""Changes that are only to be read: a step's own, or the difference between two attempts."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace
from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QStackedWidget

from helse_desktop.base.errors import HelseError
from helse_desktop.service.core import Service
from helse_desktop.service.exports.reviews import MergePage
from helse_desktop.service.reviews import Review, ReviewItem
from helse_desktop.ui.review.choices import Choices
from helse_desktop.ui.review.file_tree import FileTree
from helse_desktop.ui.review.image_view import decode_picture
from helse_desktop.ui.review.nodes import Node, arrange
from helse_desktop.ui.review.page_view import PageView
from helse_desktop.ui.theme.roles import Role
from helse_desktop.ui.widgets.layout import splitter
from helse_desktop.ui.widgets.notices import EmptyState
from helse_desktop.ui.widgets.tasks import Tasks

_MAX_COUNTED = 200  # files whose lines are counted


class ChangesView(QStackedWidget):
    file_requested = Signal(Path)

    def __init__(self, service: Service) -> None:
        super().__init__()
        self._service = service
        self.review: Review | None = None
        self._item: ReviewItem | None = None
        self._arriving: bool | None = None  # whether the next page is entered backwards, when by "next hunk"
        self._tasks = Tasks(self, self._show_error)
        self.tree, self.pages = FileTree(), PageView()
        self.tree.setMinimumSize(160, 40)
        self._message = EmptyState("diff", "")
        self._panes = splitter({self.tree: 230, self.pages: 600}, grow=self.pages)
        self.addWidget(self._message)
        self.addWidget(self._panes)
        self.tree.item_chosen.connect(self._choose)
        self.pages.next_requested.connect(self.next_hunk)
        self.pages.open_requested.connect(self._open_file)
        self.pages.view_requested.connect(self._view_file)
        self.tree.renames_chosen.connect(self._choose_renames)

    def show_changes(self, read: Callable[[], Awaitable[Review]], if_none: str) -> None:
        self._tasks.cancel()
        self.review = None
        self._tasks.start(self._load(read, if_none))

    def next_hunk(self, backwards: bool = False) -> None:
        if self._item is None or self.review is None or self.pages.next_hunk(backwards):
            return
        self._arriving = backwards
        if len(self.review.items) == 1:
            self._choose(self._item)
        else:
            self.tree.step(self._item.change.name, -1 if backwards else 1)

    async def _load(self, read: Callable[[], Awaitable[Review]], if_none: str) -> None:
        review = await read()
        items = tuple(replace(item, conflict=None) for item in review.items)  # They are settled in the review.
        root = await asyncio.to_thread(arrange, items, {})
        self.review = review
        if not items:
            self._message.show_message("diff", if_none)
            self.setCurrentWidget(self._message)
            return
        self.tree.set_counts({})
        self.tree.show_nodes(root, list(root.leaves()), Choices())
        self.tree.select(self._item.change.name if self._item else None)
        self.setCurrentWidget(self._panes)
        self.tree.set_counts(await self._service.reviews.line_counts([item.change for item in items[:_MAX_COUNTED]]))

    def _choose(self, item: ReviewItem) -> None:
        self._item, arriving, self._arriving = item, self._arriving, None
        if self.review is not None:
            self._tasks.start(self._load_page(self.review, item, arriving), key="page")

    def _choose_renames(self, group: Node) -> None:
        self._tasks.cancel("page")
        self._item = None
        self.pages.show_renames(group, Choices())

    async def _load_page(self, review: Review, item: ReviewItem, arriving: bool | None) -> None:
        try:
            page = await self._service.reviews.page(review, item)
            pictures = [None if data is None else await asyncio.to_thread(decode_picture, data) for data in page.images]
        except HelseError as error:
            self.pages.show_loading(item)
            self.pages.show_error(error)
            return
        self.pages.show_page(item, page, pictures, MergePage(), keep_place=False)
        if arriving is not None:
            self.pages.next_hunk(arriving)

    def _view_file(self) -> None:
        from helse_desktop.ui.outputs.file_view import show_runs_version

        if self._item is not None and self.review is not None:
            self._tasks.start(show_runs_version(self, self._service, self._item.change, self.review.project))

    def _open_file(self) -> None:
        if self._item is not None and self.review is not None and self.review.project is not None:
            self.file_requested.emit(Path(self.review.project, self._item.change.source))

    def _show_error(self, error: HelseError) -> None:
        self._message.show_message("danger", error.problem, error.fix, role=Role.DANGER)
        self.setCurrentWidget(self._message)
