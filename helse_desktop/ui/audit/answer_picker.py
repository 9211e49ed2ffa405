"""Lets a person choose or join the blocks of a pasted chat answer."""

from __future__ import annotations

from PySide6.QtCore import QSize, Qt
from PySide6.QtWidgets import QListWidget, QListWidgetItem, QWidget

from helse_desktop.base.errors import InputError
from helse_desktop.base.text import count, printable
from helse_desktop.service.exports.answers import AnswerScript, Block, ChatAnswer
from helse_desktop.ui.audit.package_choices import PackageChoices
from helse_desktop.ui.editor.code_edit import CodeEdit
from helse_desktop.ui.theme.current import color
from helse_desktop.ui.theme.roles import Role
from helse_desktop.ui.theme.syntax import find_lexer
from helse_desktop.ui.widgets.dialogs import Dialog
from helse_desktop.ui.widgets.labels import ElidedLabel
from helse_desktop.ui.widgets.layout import Panel, column, row
from helse_desktop.ui.widgets.plain import plain_tooltip
from helse_desktop.ui.widgets.wording import for_window

AS_FILES = "files"


class AnswerPicker(Dialog):
    """Once it is accepted, `script` holds the joined blocks and the packages that were ticked."""

    def __init__(self, answer: ChatAnswer, parent: QWidget | None = None) -> None:
        detail = f"The answer has {count(len(answer.blocks), 'code block')}. Those that you tick are joined in order."
        super().__init__(parent, "Choose the code to use", detail, width=860)
        self._answer = answer
        self.script: AnswerScript | None = None

        self.blocks = QListWidget()
        self.blocks.setAccessibleName("Code blocks")
        self.blocks.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        suggested = answer.suggested
        for block in answer.blocks:
            self.blocks.addItem(_item(block, block.number in suggested))
        self.preview = CodeEdit("The selected block")
        self.preview.setReadOnly(True)
        self.preview.set_wrapping(True)
        self.preview.setTabChangesFocus(True)
        self.preview.setMinimumHeight(300)
        listed, shown = Panel(column(self.blocks, margins=4), "card"), Panel(column(self.preview, margins=4), "card")
        listed.setFixedWidth(300)
        self.add(row(listed, shown, spacing=10, grow=shown), 1)

        self._suggestions = PackageChoices()
        self.add(self._suggestions)
        self._suggestions.offer(answer.python_packages + answer.npm_packages)
        self._suggestions.changed.connect(self._update)
        self.packages = self._suggestions.boxes

        self.status = ElidedLabel(role=Role.MUTED)
        self.buttons.insertWidget(0, self.status, 100)
        self.add_button("Save as files instead…", AS_FILES, kind="ghost")
        self.add_button("Cancel")
        self.use_button = self.add_button("Use this code", "use", kind="primary")
        self.blocks.currentRowChanged.connect(self._show_block)
        self.blocks.itemChanged.connect(self._update)
        self.blocks.setCurrentRow(suggested[0] - 1 if suggested else 0)
        self.blocks.setFocus()
        self._update()

    def _show_block(self, index: int) -> None:
        block = self._answer.blocks[index]
        self.preview.highlighter.set_lexer(find_lexer(language=block.language) if block.language else None)
        self.preview.set_code(block.code.rstrip("\n"))

    def _update(self) -> None:
        items = (self.blocks.item(index) for index in range(self.blocks.count()))
        numbers = [number for number, item in enumerate(items, 1) if item.checkState() == Qt.CheckState.Checked]
        self.script = None
        try:
            if not numbers:
                can_choose = any(block.language for block in self._answer.blocks)
                raise InputError("Tick a block." if can_choose else "None of these is in a language that Helse runs.")
            script = self._answer.script(numbers)
        except InputError as error:
            self.status.setText(for_window(str(error)))
            self._suggestions.offer(())
        else:
            self._suggestions.offer(script.packages)
            self.script = script._replace(packages=self._suggestions.ticked)
            lines = count(script.code.count("\n"), "line")
            self.status.setText(f"{script.language.label}, {lines} from {count(len(numbers), 'block')}")
        self.status.set_role(Role.MUTED if self.script else Role.WARNING)
        self.use_button.setEnabled(self.script is not None)


def _item(block: Block, is_ticked: bool) -> QListWidgetItem:
    description = block.description[0].upper() + block.description[1:]
    first_line = printable(block.code.strip().partition("\n")[0][:80])
    lines = count(block.code.count("\n"), "line")
    item = QListWidgetItem(f"{block.number}. {description}\u2028{lines}: {first_line}")
    item.setToolTip(plain_tooltip(description))
    item.setSizeHint(QSize(0, 48))
    item.setCheckState(Qt.CheckState.Checked if is_ticked else Qt.CheckState.Unchecked)
    if block.language is None:
        item.setFlags(item.flags() & ~Qt.ItemFlag.ItemIsUserCheckable)
        item.setForeground(color(Role.FAINT))
    return item
