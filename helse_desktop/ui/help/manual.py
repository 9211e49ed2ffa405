"""The manual that ships with Helse, and the list of keys, as a page of the window."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from PySide6.QtCore import Qt, QUrl
from PySide6.QtGui import QDesktopServices, QImage, QTextBlock, QTextCursor, QTextDocument, QTextFrameFormat, QTextTable
from PySide6.QtWidgets import QListWidget, QTextBrowser

from helse_desktop.base.bundled import bundled
from helse_desktop.ui.shell.actions import MENUS, keys_of
from helse_desktop.ui.theme.current import color, theme
from helse_desktop.ui.theme.fonts import mono_font, ui_font
from helse_desktop.ui.theme.roles import Role
from helse_desktop.ui.widgets.forms import text_field
from helse_desktop.ui.widgets.labels import Label
from helse_desktop.ui.widgets.layout import Panel, column, row

KEYS = "keys"
_WIDTH = 820
_OTHER_KEYS = {
    "Shift+Enter": "Run the current cell of a notebook",
    "Ctrl+D": "End a program's input",
    "Ctrl+Shift+C": "Copy from a terminal",
    "Up, Down": "Recall an earlier command in the command bar",
    "Tab, Shift+Tab": "Go to the next or the previous control",
}


@dataclass(frozen=True)
class Manual:
    pages: dict[str, str]  # Markdown by the file's name: the guide, the keys, and the rest as the README lists them
    pictures: dict[str, bytes]


async def read_manual() -> Manual:
    return await asyncio.to_thread(_read, _keys_page())


def _read(keys: str) -> Manual:
    readme = bundled("README.md").read_text(encoding="utf-8")
    table = re.findall(r"\(docs/([\w-]+\.md)\)", readme.partition("## Documentation")[2])
    files = {path.name: path for path in sorted(bundled("docs").glob("*.md"))}
    pages = {name: files[name].read_text(encoding="utf-8") for name in ("guide.md", *table, *files) if name in files}
    first = dict(list(pages.items())[:1])
    pictures = {path.name: path.read_bytes() for path in bundled("docs").glob("*.png")}
    return Manual({**first, KEYS: keys, **pages, "README.md": readme}, pictures)


def _keys_page() -> str:
    groups = {menu.lstrip("&"): {keys_of(c.name): c.label for c in each if c.keys} for menu, each in MENUS.items()}
    lines = ["# Keys"]
    for title, keys in {"Run": {}, **groups, "Elsewhere": _OTHER_KEYS}.items():
        lines += [f"\n## {title}\n", "| Keys | What they do |", "|---|---|"]
        lines += [f"| `` {key} `` | {label.rstrip('…')} |" for key, label in keys.items()]
    return "\n".join(lines)


class ManualPage(Panel):
    def __init__(self, manual: Manual) -> None:
        super().__init__(kind="surface")
        self._pages = manual.pages
        self._names = list(self._pages)
        self.search = text_field("Search the manual", "Search the manual")
        self.contents = QListWidget()
        self.contents.setAccessibleName("Pages of the manual")
        self.contents.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.contents.ensurePolished()  # or its rows would be measured without their padding
        self.contents.addItems([text.partition("\n")[0].lstrip("# ") for text in self._pages.values()])
        self.text = _Text(manual.pictures)
        self._nothing = Label("No page has these words.", Role.MUTED, wrap=True)
        self._nothing.hide()
        side = Panel(column(self.search, self._nothing, self.contents, margins=8), "window", edge="right")
        side.setFixedWidth(220)
        self.setLayout(row(side, self.text, spacing=0, grow=self.text))
        self.setFocusProxy(self.text)
        self.contents.currentRowChanged.connect(self._show_current)
        self.text.anchorClicked.connect(self._follow)
        self.search.textChanged.connect(self._filter)
        self.search.returnPressed.connect(self._find_next)
        theme().changed.connect(self._show_current)
        self.contents.setCurrentRow(0)

    def show_page(self, name: str, anchor: str = "") -> None:
        self.search.clear()
        self.contents.setCurrentRow(self._names.index(name))
        for block in _blocks(self.text.document()):
            slug = re.sub(r"[^\w -]", "", block.text().lower()).replace(" ", "-")
            if block.blockFormat().headingLevel() and slug == anchor:
                top = self.text.document().documentLayout().blockBoundingRect(block).top()
                self.text.verticalScrollBar().setValue(int(top))
                return

    def _show_current(self) -> None:
        self.text.show_markdown(self._pages[self._names[self.contents.currentRow()]])
        self._find_next()

    def _follow(self, link: QUrl) -> None:
        if link.scheme() == "https":
            QDesktopServices.openUrl(link)
        elif (name := link.fileName() or self._names[self.contents.currentRow()]) in self._pages:
            self.show_page(name, link.fragment())

    def _filter(self, query: str) -> None:
        hits = [" ".join(text.casefold().split()).count(query.casefold().strip()) for text in self._pages.values()]
        for position, number in enumerate(hits):
            self.contents.setRowHidden(position, not number)
        self._nothing.setVisible(not any(hits))
        if query.strip() and any(hits):
            self.contents.setCurrentRow(hits.index(max(hits)))
            self.text.moveCursor(QTextCursor.MoveOperation.Start)
            self._find_next()

    def _find_next(self) -> None:
        if (query := self.search.text().strip()) and not self.text.find(query):
            self.text.moveCursor(QTextCursor.MoveOperation.Start)
            self.text.find(query)


class _Text(QTextBrowser):
    def __init__(self, pictures: Mapping[str, bytes]) -> None:
        super().__init__(openLinks=False)
        self._pictures = pictures
        self.setAccessibleName("The manual")
        self.setFont(ui_font(1.05))
        self.document().setDocumentMargin(24)

    def show_markdown(self, markdown: str) -> None:
        """Qt's own rendering is cramped, and has fixed colours."""
        self.setMarkdown(markdown)
        for block in _blocks(self.document()):
            cursor, form = QTextCursor(block), block.blockFormat()
            if form.headingLevel():
                form.setTopMargin(20)
                form.setBottomMargin(8)
            elif form.nonBreakableLines():  # code
                form.setBackground(color(Role.WINDOW))
                form.setNonBreakableLines(False)
            cursor.setBlockFormat(form)
            for part in block.textFormats():
                if part.format.fontFixedPitch():
                    part.format.setFont(mono_font(0.98))
                elif part.format.isAnchor():
                    part.format.setForeground(color(Role.ACCENT))
                else:
                    continue
                cursor.setPosition(block.position() + part.start)
                cursor.setPosition(block.position() + part.start + part.length, QTextCursor.MoveMode.KeepAnchor)
                cursor.setCharFormat(part.format)
        for table in self.document().rootFrame().childFrames():
            if isinstance(table, QTextTable):
                borders = table.format()
                borders.setBorderBrush(color(Role.BORDER_STRONG))
                borders.setBorderStyle(QTextFrameFormat.BorderStyle.BorderStyle_Solid)
                borders.setBorder(1)
                borders.setTopMargin(8)
                borders.setBottomMargin(8)
                borders.setBorderCollapse(True)
                borders.setCellSpacing(0)
                borders.setCellPadding(6)
                table.setFormat(borders)

    def loadResource(self, kind: int, name: QUrl | str) -> Any:
        picture = QImage.fromData(self._pictures.get(QUrl(name).fileName(), b""))
        if picture.isNull():
            return None
        width = min(_WIDTH, max(400, self.window().width() - 580), picture.width())
        ratio = self.devicePixelRatioF()
        picture = picture.scaledToWidth(int(width * ratio), Qt.TransformationMode.SmoothTransformation)
        picture.setDevicePixelRatio(ratio)
        return picture


def _blocks(document: QTextDocument) -> Iterator[QTextBlock]:
    return map(document.findBlockByNumber, range(document.blockCount()))
