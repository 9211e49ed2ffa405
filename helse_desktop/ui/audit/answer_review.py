"""Shows what was made of a chat answer's files and patches, and lets the person correct it."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Collection
from dataclasses import replace

from PySide6.QtCore import QSignalBlocker, QSize, Qt
from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QLineEdit, QListWidget, QListWidgetItem, QWidget

from helse_desktop.base.errors import HelseError
from helse_desktop.base.text import count, printable, some_paths
from helse_desktop.model.answers import Choices
from helse_desktop.service.exports.answers import Item, Understanding, Use
from helse_desktop.ui.audit.package_choices import PackageChoices
from helse_desktop.ui.editor.code_edit import CodeEdit
from helse_desktop.ui.theme.icons import icon
from helse_desktop.ui.theme.roles import Role, Tone
from helse_desktop.ui.theme.syntax import find_lexer
from helse_desktop.ui.widgets.dialogs import Dialog
from helse_desktop.ui.widgets.labels import ElidedLabel, Label
from helse_desktop.ui.widgets.layout import Panel, column, row
from helse_desktop.ui.widgets.notices import Banner
from helse_desktop.ui.widgets.plain import plain_tooltip
from helse_desktop.ui.widgets.tasks import Tasks
from helse_desktop.ui.widgets.wording import for_window

AS_SCRIPT = "script"
_TYPING_PAUSE_S = 0.2
_WORDS = {
    Use.NEW: "New file",
    Use.REPLACED: "Replaces the file",
    Use.PATCHED: "Patches the file",
    Use.RENAMED: "Moves the file",
    Use.DELETED: "Deletes the file",
    Use.SAME: "Already there",
    Use.RUN: "Runs",
    Use.READ: "Read",
    Use.LEFT_OUT: "Left out",
    Use.REFUSED: "Refused",
}
_DETAIL = "When you press Run, these changes become a step."


class AnswerReview(Dialog):
    """Once it is accepted, `choices` and `packages.ticked` hold what the person wants."""

    def __init__(
        self,
        understood: Understanding,
        choices: Choices,
        understand: Callable[[Choices], Awaitable[Understanding]],
        added: Collection[str] = (),
        parent: QWidget | None = None,
        outcome: str = "",
    ) -> None:
        """`added` are the packages that the run has already, and `outcome` says what becomes of the step."""
        super().__init__(parent, "What the answer changes", f"{_DETAIL} {outcome}".strip(), width=900)
        self.choices, self.understood, self._understand = choices, understood, understand
        self._tasks = Tasks(self)
        self._unticked: dict[int, str] = {}  # the names that the person had given them

        self.blocks = QListWidget()
        self.blocks.setAccessibleName("Code blocks")
        self.blocks.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        for _ in understood.answer.blocks:
            self.blocks.addItem(item := QListWidgetItem())
            item.setSizeHint(QSize(0, 48))
        self.path = QLineEdit(placeholderText="Type a path, such as src/app.py, to make a file of this block")
        self.path.setAccessibleName("The selected block's file")
        self.remark = Banner(rounded=True)
        self.preview = CodeEdit("The selected block")
        self.preview.setReadOnly(True)
        self.preview.set_wrapping(True)
        self.preview.setTabChangesFocus(True)
        self.preview.setMinimumHeight(150)
        listed, shown = Panel(column(self.blocks, margins=4), "card"), Panel(column(self.preview, margins=4), "card")
        listed.setFixedWidth(300)
        listed.setMinimumHeight(310)
        side = column(row(Label("File"), self.path, grow=self.path), self.remark, shown, spacing=8, grow=shown)
        self.add(row(listed, side, spacing=10, grow=side), 1)
        self.command = QLineEdit()
        self.command.setAccessibleName("The command to run afterwards")
        self.add(row(Label("Then run"), self.command, grow=self.command))
        self.packages = PackageChoices()
        self.add(self.packages)

        self.status = ElidedLabel(role=Role.MUTED)
        self.buttons.insertWidget(0, self.status, 100)
        if understood.answer.scripts:
            self.add_button("Make one script instead…", AS_SCRIPT, kind="ghost")
        self.add_button("Cancel")
        self.use_button = self.add_button("Use these changes", "use", kind="primary")
        self._show(understood)
        for name in self.packages.boxes.keys() & added:
            self.packages.boxes[name].setChecked(True)
        self.blocks.currentRowChanged.connect(self._select)
        self.blocks.itemChanged.connect(self._tick)
        self.path.textEdited.connect(self._name)
        self.command.textEdited.connect(lambda text: self._correct(replace(self.choices, command=text)))
        first = understood.problems or [item for item in understood.items if item.path] or understood.items
        self.blocks.setCurrentRow(first[0].number - 1)
        self.blocks.setFocus()

    def _items(self, index: int) -> list[Item]:
        return [item for item in self.understood.items if item.number == index + 1]

    def _tick(self, item: QListWidgetItem) -> None:
        number, paths = self.blocks.row(item) + 1, dict(self.choices.paths)
        if item.checkState() is Qt.CheckState.Unchecked:
            self._unticked[number], paths[number] = paths.get(number, ""), ""
        elif paths.pop(number, None) is None or self._unticked.get(number):  # It takes a name to become a file.
            paths[number] = self._unticked.get(number) or self._items(number - 1)[0].path
        self.blocks.setCurrentItem(item)
        if not paths.get(number) and number not in self.choices.paths and item.checkState() is Qt.CheckState.Checked:
            self.path.setFocus()
        self._correct(replace(self.choices, paths=paths), delay_s=0)

    def _name(self, text: str) -> None:
        self._correct(replace(self.choices, paths={**self.choices.paths, self.blocks.currentRow() + 1: text.strip()}))

    def _correct(self, choices: Choices, delay_s: float = _TYPING_PAUSE_S) -> None:
        async def read_again() -> None:
            await asyncio.sleep(delay_s)
            try:
                self._show(await self._understand(choices))
            except HelseError as error:
                self.status.setText(for_window(str(error)))
                self.status.set_role(Role.WARNING)

        self.choices = choices
        self.use_button.setEnabled(False)
        self._tasks.start(read_again(), key="read")

    def _show(self, understood: Understanding) -> None:
        self.understood, entry = understood, understood.entry
        with QSignalBlocker(self.blocks):
            for index in range(self.blocks.count()):
                self._describe(self.blocks.item(index), index)
        if self.choices.command is None or not self.command.hasFocus():
            self.command.setText(entry.command if entry else "")
        self.command.setPlaceholderText(entry.in_words.capitalize() if entry and not entry.command else "Nothing")
        self.packages.offer(understood.packages_for(entry.language) if entry else ())
        is_empty = not entry and not any(item.use.is_kept for item in understood.items)
        if problems := understood.problems:
            self.status.setText(f"Block {problems[0].number} is refused. Correct its file, or untick it.")
        else:
            self.status.setText(
                "Name the file of at least one block."
                if is_empty
                else f"{count(len(understood.edits), 'file')} to change"
            )
        self.status.set_role(Role.WARNING if problems or is_empty else Role.MUTED)
        self.use_button.setEnabled(not problems and not is_empty)
        if self.blocks.currentRow() >= 0:
            self._select(self.blocks.currentRow())

    def _describe(self, listed: QListWidgetItem, index: int) -> None:
        block, items = self.understood.answer.blocks[index], self._items(index)
        use = Use.REFUSED if any(item.use is Use.REFUSED for item in items) else items[0].use
        paths = list(dict.fromkeys(item.path for item in items if item.path))
        title = some_paths(paths) or block.description[0].upper() + block.description[1:]
        words = count(len(paths), "file") if len(paths) > 1 and use is not Use.REFUSED else _WORDS[use]
        listed.setText(f"{block.number}. {title}\u2028{words}, {count(block.text.count(chr(10)), 'line')}")
        listed.setToolTip(plain_tooltip(title))
        listed.setCheckState(Qt.CheckState.Unchecked if use is Use.LEFT_OUT else Qt.CheckState.Checked)
        listed.setIcon(icon(Tone.DANGER.icon_name, Tone.DANGER.role) if use is Use.REFUSED else QIcon())

    def _select(self, index: int) -> None:
        block, items = self.understood.answer.blocks[index], self._items(index)
        paths = list(dict.fromkeys(item.path for item in items if item.path))
        if not self.path.hasFocus() or not self.path.isModified():
            self.path.setText(printable(", ".join(paths)))
        self.path.setReadOnly(len(paths) > 1)
        self.remark.hide()
        if remarks := [item.remark for item in items if item.remark]:
            is_refused = any(item.use is Use.REFUSED for item in items)
            self.remark.show_message(Tone.DANGER if is_refused else Tone.INFO, "\n".join(remarks[:3]))
        name = "a.diff" if block.is_patch else paths[0] if paths else f"a.{block.label}"
        self.preview.highlighter.set_lexer(find_lexer(name, block.language))
        self.preview.set_code(block.text.rstrip("\n"))
