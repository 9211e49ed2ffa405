"""One change: its name, whatever stands in its way, and its content in the form that suits it."""

from __future__ import annotations

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QWidget

from helse_desktop.base.errors import HelseError
from helse_desktop.base.text import count
from helse_desktop.service.exports.outputs import is_for_viewing
from helse_desktop.service.exports.reviews import (
    DiffPage,
    FileChange,
    MergePage,
    Outcome,
    PageKind,
    Resolution,
    describe,
    is_file,
)
from helse_desktop.service.reviews import ReviewItem
from helse_desktop.ui.review.choices import Choices
from helse_desktop.ui.review.diff_view import DiffView
from helse_desktop.ui.review.document_view import DocumentView
from helse_desktop.ui.review.file_tree import KIND_ROLES
from helse_desktop.ui.review.image_view import ImageView, Picture
from helse_desktop.ui.review.nodes import Node
from helse_desktop.ui.review.overlap_view import OverlapView
from helse_desktop.ui.review.renames_view import RenamesView
from helse_desktop.ui.review.table_view import TableView, summary_of
from helse_desktop.ui.theme.roles import Role, Tone
from helse_desktop.ui.widgets.buttons import Button, IconButton, Kind, Segmented
from helse_desktop.ui.widgets.labels import SMALL, ElidedLabel, IconLabel, Label
from helse_desktop.ui.widgets.layout import Panel, column, row, stack
from helse_desktop.ui.widgets.notices import Banner, EmptyState
from helse_desktop.ui.widgets.plain import restyle, set_tooltip

_ICONS = {PageKind.BINARY: "binary", PageKind.LINK: "link", PageKind.FOLDER: "folder", PageKind.NOT_KEPT: "eye-off"}
_LAYOUTS = (("table", "Table", "table"), ("unified", "Unified", "rows"), ("split", "Side by side", "columns"))
_RESOLUTIONS = {
    Resolution.MERGE: ("Merge", "Write one file with your edits and the run's. Undo brings yours back"),
    Resolution.KEEP_MINE: ("Keep mine", "Leave your file as it is, and drop this change"),
    Resolution.USE_RUN: ("Use the run's", "Replace your file. Undo brings it back"),
    Resolution.SAVE_COPY: ("Save a copy", "Keep your file, and save the run's version beside it"),
}
_ROOMY_WIDTH = 640


class PageView(QWidget):
    resolved = Signal(object)  # a Resolution
    next_requested = Signal(bool)  # backwards
    open_requested = Signal()
    view_requested = Signal()
    comparison_changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.page: DiffPage | None = None
        self._sides = ("Before", "After")
        self.diff, self.table, self.images = DiffView(), TableView(), ImageView()
        self._facts = EmptyState("diff", "")
        self._table_summary = ElidedLabel(role=Role.MUTED, scale=SMALL)
        footer = Panel(row(self._table_summary, margins=(12, 4)), edge="top")
        self._table_page = Panel(column(self.table, footer, spacing=0, grow=self.table))
        self.overlaps, self.document = OverlapView(), DocumentView()
        self._stack = stack(self._facts, self.diff, self._table_page, self.images, self.overlaps, self.document)
        self._stack.setMinimumHeight(40)
        self._kind = IconLabel("modified")
        self._name = ElidedLabel(mode=Qt.TextElideMode.ElideMiddle, bold=True)
        self._about = ElidedLabel(role=Role.MUTED, scale=SMALL)
        self._layouts = Segmented("Layout of the differences")
        for value, label, icon in _LAYOUTS:
            set_tooltip(self._layouts.add(value, label, icon), label)
        self._text_layout, self._wants_table = "unified", True
        self._layouts.chosen.connect(self._choose_layout)
        self._compare = IconButton("compare", "Compare with the file that the run started from", checkable=True)
        self._compare.clicked.connect(self.comparison_changed)
        self._open = IconButton("external", "Open the project's file", self.open_requested.emit)
        self._view = IconButton("eye", "Open the run's version", self.view_requested.emit)
        previous = IconButton("arrow-up", "Previous hunk", lambda: self.next_requested.emit(True))
        following = IconButton("arrow-down", "Next hunk", lambda: self.next_requested.emit(False))
        tools = row(self._layouts, 4, self._compare, previous, following, self._view, self._open, spacing=2)
        header = Panel(
            row(self._kind, self._name, self._about, tools, margins=(12, 0, 6, 0), grow=self._about), edge="bottom"
        )
        header.setFixedHeight(38)
        self._notice = Banner()
        self._buttons = {how: self._resolution_button(how) for how in Resolution}
        self.overlaps.picked.connect(lambda: self._buttons[Resolution.MERGE].setEnabled(bool(self.overlaps.picks)))
        reason = self._conflict_reason = Label(wrap=True)
        warning = IconLabel("warning", Role.WARNING)
        line = row(warning, reason, *self._buttons.values(), spacing=6, margins=(12, 5, 8, 5), grow=reason)
        self._conflict = Panel(line)
        restyle(self._conflict, banner="square", tone=Tone.WARNING.value)
        self._conflict.hide()
        self.renames = RenamesView()
        self._one_change = Panel(column(header, self._conflict, self._notice, self._stack, spacing=0, grow=self._stack))
        self.setLayout(column(self._one_change, self.renames, spacing=0))
        self.renames.hide()

    @property
    def compares_with_project(self) -> bool:
        """Whether a conflict is shown against the file as it is now, which is what the person has to weigh."""
        return not self._compare.isChecked()

    def show_renames(self, group: Node, choices: Choices) -> None:
        self.page = None
        self.document.show_page(None)
        self._one_change.hide()
        self.renames.show()
        self.renames.show_group(group, choices)

    def show_loading(self, item: ReviewItem) -> None:
        self.page = None
        self._show_heading(item)
        self._about.setText("")
        for widget in (self._conflict, self._notice):
            widget.hide()
        self._facts.show_message("diff", "", "Comparing…")
        self._stack.setCurrentWidget(self._facts)

    def show_error(self, error: HelseError) -> None:
        self.page = None
        self._facts.show_message("danger", error.problem, error.fix, role=Role.DANGER)
        self._stack.setCurrentWidget(self._facts)

    def show_page(
        self, item: ReviewItem, page: DiffPage, pictures: list[Picture | None], merge: MergePage, *, keep_place: bool
    ) -> None:
        self.page = page
        self.overlaps.show_page(merge)
        against_project = item.conflict is not None and self.compares_with_project
        self._sides = ("Yours", "The run's") if against_project else ("Before", "After")
        self._show_heading(item)
        self._show_conflict(item, merge)
        self._show_notices(item, page)
        self.diff.show_page(page.text, keep_place=keep_place)
        self.images.show_pictures(self._sides, pictures)
        self.document.show_page(page, self._sides)
        if page.table is not None:
            self.table.show_table(page.table)
        entries = page.change.before, page.change.after
        facts = [f"{side}: {describe(entry)}" for side, entry in zip(self._sides, entries, strict=True) if entry]
        facts += _metadata_in_words(item.change)
        # A link's target is the run's own text, and must not be able to add lines of its own.
        detail = "\n".join(filter(None, [*(fact.replace("\n", "\\n") for fact in facts), page.detail]))
        title = page.title if page.text is None else "No differences in the lines that were compared"
        self._facts.show_message(_ICONS.get(page.kind, "file"), title, detail)
        self._show_content()

    def next_hunk(self, backwards: bool) -> bool:
        if self._stack.currentWidget() is self.overlaps:
            return self.overlaps.sides.next_hunk(backwards)
        return self._stack.currentWidget() is self.diff and self.diff.next_hunk(backwards)

    def resizeEvent(self, event: QResizeEvent) -> None:
        for value, label, _ in _LAYOUTS:
            self._layouts.buttons[value].setText(label if self.width() >= _ROOMY_WIDTH else "")
            self._layouts.buttons[value].setAccessibleName(label)

    def _resolution_button(self, how: Resolution) -> Button:
        label, tooltip = _RESOLUTIONS[how]
        kind: Kind = "primary" if how is Resolution.MERGE else "default"
        return Button(label, lambda: self.resolved.emit(how), kind=kind, small=True, tooltip=tooltip)

    def _show_heading(self, item: ReviewItem) -> None:
        self.renames.hide()
        self._one_change.show()
        change = item.change
        self._view.setVisible(is_file(change.after) and is_for_viewing(change.path))
        self._kind.set_icon(change.kind.value, KIND_ROLES[change.kind])
        self._name.setText(change.name if change.old_path is None else f"{change.old_path} → {change.name}")
        self._open.setEnabled(is_file(change.after if item.outcome is Outcome.APPLIED else change.before))
        self._compare.setVisible(item.conflict is not None)

    def _show_conflict(self, item: ReviewItem, merge: MergePage) -> None:
        self._conflict.setVisible(item.conflict is not None)
        if (conflict := item.conflict) is None:
            return
        overlaps = self.overlaps.total
        about = f"The edits overlap in {count(overlaps, 'place')}" if overlaps else "The edits do not overlap"
        sentences = [conflict.reason, *[merge.obstacle or about] * conflict.may_merge]
        self._conflict_reason.setText(f"{'. '.join(sentences)}.")
        self._buttons[Resolution.MERGE].setVisible(conflict.may_merge and not merge.obstacle)
        self._buttons[Resolution.USE_RUN].setVisible(conflict.can_overwrite)
        self._buttons[Resolution.SAVE_COPY].setVisible(item.change.after is not None)

    def _show_notices(self, item: ReviewItem, page: DiffPage) -> None:
        notes = []
        if item.change.secrets:
            notes.append((Tone.DANGER, "key", f"This file holds the secret {', '.join(item.change.secrets)}."))
        if item.change.held_back and item.outcome is None:
            how = "" if item.conflict else " Tick its box to apply it."
            notes.append((Tone.WARNING, "lock", f"Held back. {item.change.held_back}.{how}"))
        if item.outcome in (Outcome.KEPT_MINE, Outcome.SAVED_COPY):
            saved = f" The run's version is saved as {item.saved_as}." if item.saved_as else ""
            notes.append((Tone.INFO, "info", f"You kept your version.{saved}"))
        if item.is_merged:
            notes.append((Tone.INFO, "info", "This change was merged with your own edits."))
        if page.text is not None and page.title:
            notes.append((Tone.INFO, "info", f"{page.title}. {page.detail}"))
        if notes:
            self._notice.show_message(notes[0][0], " ".join(words for _, _, words in notes), icon=notes[0][1])
        else:
            self._notice.hide()

    def _choose_layout(self, value: str) -> None:
        if self.page is not None and self.page.table is not None:
            self._wants_table = value == "table"
        if value != "table":
            self._text_layout = value
        self._show_content()

    def _show_content(self) -> None:
        if (page := self.page) is None:
            return
        if self.overlaps.total and self.compares_with_project:
            self._layouts.hide()
            self._about.setText("Choose a side of each overlap, then Merge")
            self._stack.setCurrentWidget(self.overlaps)
            return
        table = page.table if self._wants_table else None
        has_lines = page.text is not None and bool(page.text.unified)
        has_both_sides = page.change.before is not None and page.change.after is not None
        self._layouts.setVisible(has_lines and (has_both_sides or page.table is not None))
        self._layouts.buttons["split"].setVisible(has_both_sides)
        self._layouts.buttons["table"].setVisible(page.table is not None)
        self._layouts.set_value("table" if table else self._text_layout if has_both_sides else "unified")
        # A file that was added or deleted has nothing to put on its other side.
        self.diff.set_side_by_side(self._text_layout == "split" and has_both_sides)
        views = {PageKind.IMAGE: self.images, PageKind.WORKBOOK: self.document, PageKind.PDF: self.document}
        other = views.get(page.kind, self._facts)
        self._stack.setCurrentWidget(self._table_page if table else self.diff if has_lines else other)
        before, after = page.change.before, page.change.after
        self._table_summary.setText(summary_of(table) if table else "")
        about = ["From your file to the run's version"] if self._sides[0] == "Yours" else []
        if before and after and before.kind is after.kind and before.mode != after.mode:
            about.append(f"Permissions {before.mode:03o} → {after.mode:03o}")
        elif after and not before and is_file(after) and after.mode & 0o111:
            about.append("Executable")
        if self._stack.currentWidget() is not self._facts:
            about += _metadata_in_words(page.change)
        self._about.setText("  ·  ".join(about))


def _metadata_in_words(change: FileChange) -> list[str]:
    return [words[0].upper() + words[1:] for words in change.metadata_in_words]
