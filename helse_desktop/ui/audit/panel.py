"""The "Before you run" panel. It shows the audit that it is given, and sends what the person asks for as signals."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtWidgets import QWidget

from helse_desktop.model.findings import Audit, Finding, Severity
from helse_desktop.model.policy import Policy
from helse_desktop.model.results import Lack
from helse_desktop.service.exports.audit import RULES, Reach, host_grant, secret_grant
from helse_desktop.ui.audit.finding_row import FindingRow, Offer, breakable
from helse_desktop.ui.audit.needs_list import NeedsList
from helse_desktop.ui.theme.roles import Role, Tone
from helse_desktop.ui.widgets.buttons import Button, IconButton
from helse_desktop.ui.widgets.labels import SMALL, ElidedLabel, Heading, Label
from helse_desktop.ui.widgets.layout import STRETCH, Panel, column, row, scrolling, stack
from helse_desktop.ui.widgets.notices import Banner, EmptyState

if TYPE_CHECKING:
    from helse_desktop.service.exports.audit import Revision

_PAGE = 20  # rows are made on demand, so that thousands of findings cannot stall typing
_REMEDY_OPTIONS = {
    Reach.OUTSIDE_READ: ("read", "project"),
    Reach.PROJECT_READ: ("read",),  # through a link
    Reach.LEFT_OUT: ("env",),
    Reach.ENVIRONMENT: ("env",),
}


class AuditPanel(QWidget):
    line_requested = Signal(int)
    host_requested = Signal(str)
    package_requested = Signal(str)
    secret_requested = Signal(str)
    remedy_chosen = Signal(object)  # Remedy

    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Before you run")
        self.rows: list[FindingRow] = []
        self._findings: list[Finding] = []
        self._revision: Revision | None = None
        self._audit: Audit | None = None
        self._policy = Policy()
        self._lacks: Sequence[Lack] = ()
        self._first, self._current = 0, -1

        self.summary = ElidedLabel(role=Role.MUTED, scale=SMALL)
        self._previous = IconButton("chevron-up", "Previous finding", lambda: self.next_finding(backwards=True))
        self._next = IconButton("chevron-down", "Next finding", self.next_finding)
        title = column(Heading("Before you run"), self.summary, spacing=1)
        header = row(title, self._previous, self._next, spacing=0, margins=(14, 10, 8, 6), grow=title)

        self.empty = EmptyState("shield", "")
        self.refusal, self.gap, self.audit_misses = (Banner(rounded=True) for _ in range(3))
        self.revision = Label(wrap=True, scale=SMALL)
        self.changes_button = Button("Show what changed", self._show_changes, small=True)
        revised = column(Label("Since it last ran", bold=True, scale=SMALL), self.revision, spacing=2)
        self._revised = Panel(column(revised, self.changes_button, spacing=6, margins=(12, 8)), "card")
        self.quiet = Label(role=Role.MUTED, wrap=True)
        self.quiet.setContentsMargins(8, 2, 8, 0)
        self._row_column = column(spacing=1)
        self.more_button = Button("", self._turn_page, kind="link", small=True)
        self.needs = NeedsList()
        self.needs.host_requested.connect(self.host_requested)
        self.needs.package_requested.connect(self.package_requested)
        self.needs.secret_requested.connect(self.secret_requested)
        notices = column(self.refusal, self.gap, self.audit_misses, self._revised, spacing=6, margins=(6, 0, 6, 4))
        more = row(self.more_button, STRETCH, margins=(29, 0))
        parts = (notices, self.quiet, self._row_column, more, self.needs, STRETCH)
        content = Panel(column(*parts, spacing=2, margins=(6, 2, 6, 10)))
        self._scroll = scrolling(content, "Findings and needs")
        self._scroll.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._pages = stack(self.empty, self._scroll)
        self.setLayout(column(header, self._pages, spacing=0, grow=self._pages))
        self.show_empty()

    def show_empty(self) -> None:
        self._show_message("code", "No script yet", "Paste code or a whole chat answer to read what it will do.")

    def show_busy(self) -> None:
        self._show_message("search", "Reading the script…", "")

    def show_problem(self, message: str) -> None:
        self._show_message("question", "This cannot run yet", message, Role.WARNING)

    def show_audit(
        self, audit: Audit, policy: Policy, revision: Revision | None = None, lacks: Sequence[Lack] = ()
    ) -> None:
        self._lacks = lacks
        findings = sorted(audit.findings, key=lambda finding: (-finding.severity.rank, finding.line))
        if findings != self._findings:
            self._first, self._current = 0, -1
        self._findings, self._revision, self._audit = findings, revision, audit
        self._policy = replace(policy, allowed_hosts=policy.allowed_hosts + audit.allowed_hosts)
        self.summary.setText(audit.summary)
        self.refusal.hide()
        self.gap.hide()
        if audit.refusal:
            self.refusal.show_message(Tone.DANGER, "It will be refused", audit.refusal, icon="blocked")
        if not audit.analysed:
            self.gap.show_message(Tone.WARNING, "Not fully analysed", "It may do more than is listed here.")
        self._revised.setVisible(bool(revision and revision.is_changed))
        self.revision.setText(revision.summary if revision else "")
        self.quiet.setVisible(not findings and audit.analysed)
        self.quiet.setText(
            "The audit saw no use of files, the network or other programs. It is advice, and can miss things."
            if audit.validated
            else "Limits and allowed imports still hold."
        )
        self.needs.show_needs(audit.needs, self._policy)
        self._show_rows()
        self._pages.setCurrentWidget(self._scroll)

    def show_unforeseen(self, sentences: Sequence[str]) -> None:
        """What the last run did that its audit did not foresee. It stays until it is replaced by an empty list."""
        self.audit_misses.hide()
        if sentences:
            detail = "\n".join(map(breakable, sentences))
            self.audit_misses.show_message(Tone.WARNING, "The audit did not foresee this", detail, icon="eye")

    def next_finding(self, backwards: bool = False) -> None:
        if self._findings:
            following = max(self._current, 0) - 1 if backwards else self._current + 1
            self._activate(following % len(self._findings))

    def _show_message(self, icon: str, title: str, detail: str, role: Role = Role.FAINT) -> None:
        self._findings = []
        self._show_rows()
        self.summary.setText("")
        self.empty.show_message(icon, title, detail, role=role)
        self._pages.setCurrentWidget(self.empty)

    def _show_rows(self) -> None:
        page = self._findings[self._first : self._first + _PAGE]
        new = set(self._revision.new_findings) if self._revision else set()
        while len(self.rows) < len(page):
            self._add_row()
        for index, finding_row in enumerate(self.rows):
            finding_row.setVisible(index < len(page))
            if index < len(page):
                finding_row.show_finding(page[index], is_new=page[index] in new)
                finding_row.show_offer(self._offer_for(page[index]))
                finding_row.set_current(self._first + index == self._current)
        left = self._findings[self._first + _PAGE :]
        weighty = sum(finding.severity is not Severity.INFO for finding in left)
        more = f"{len(left):,} more" + (f", {weighty:,} to weigh" if weighty else "")
        self.more_button.setText(more if left else "Back to the first")
        self.more_button.setVisible(len(self._findings) > _PAGE)
        for button in (self._previous, self._next):
            button.setVisible(bool(self._findings))

    def _offer_for(self, finding: Finding) -> Offer | None:
        return (self._grant_for(finding) or self._remedy_for(finding)) if finding.rule in RULES else None

    def _remedy_for(self, finding: Finding) -> Offer | None:
        """For a path or a variable that the finding's line reads, and that only the run lacks."""
        options = _REMEDY_OPTIONS.get(RULES[finding.rule].reach, ())
        for lack in (lack for lack in self._lacks if finding.line in lack.lines):
            for remedy in (remedy for remedy in lack.remedies if remedy.options.keys() & options):
                return Offer(remedy.label, remedy.label, lack.problem, partial(self.remedy_chosen.emit, remedy))
        return None

    def _grant_for(self, finding: Finding) -> Offer | None:
        """The first host or secret that the finding names and the run lacks. The needs below list all of them."""
        if self._audit is None:
            return None
        needs, named = self._audit.needs, {word.rstrip(".,") for word in finding.action.split()}
        kinds = {
            Reach.NETWORK: ("host", needs.hosts, host_grant, self.host_requested),
            Reach.ENVIRONMENT: ("secret", needs.secrets, secret_grant, self.secret_requested),
        }
        if (reach := RULES[finding.rule].reach) not in kinds:
            return None
        noun, names, grant_of, requested = kinds[reach]
        for name in sorted(named.intersection(names)):
            if (grant := grant_of(name, self._policy)).value:
                label = f"{grant.label} {noun}"
                return Offer(label, f"{label} {name}", grant.explanation, partial(requested.emit, grant.value))
        return None

    def _add_row(self) -> None:
        index, finding_row = len(self.rows), FindingRow()
        finding_row.activated.connect(lambda: self._activate(self._first + index))
        finding_row.stepped.connect(lambda step: self._focus(self._first + index + step))
        self._row_column.addWidget(finding_row)
        self.rows.append(finding_row)

    def _turn_page(self) -> None:
        self._first = self._first + _PAGE if self._first + _PAGE < len(self._findings) else 0
        self._show_rows()
        self._scroll.verticalScrollBar().setValue(0)

    def _reveal(self, index: int) -> FindingRow:
        self._first = index - index % _PAGE
        self._show_rows()
        finding_row = self.rows[index % _PAGE]
        QTimer.singleShot(0, self, lambda: self._scroll.ensureWidgetVisible(finding_row, 0, 24))  # once it is laid out
        return finding_row

    def _focus(self, index: int) -> None:
        if 0 <= index < len(self._findings):
            self._reveal(index).setFocus()

    def _activate(self, index: int) -> None:
        self._current = index
        self._reveal(index)
        self.line_requested.emit(self._findings[index].line)

    def _show_changes(self) -> None:
        from helse_desktop.ui.audit.changes_dialog import ChangesDialog

        if self._revision and self._audit:
            ChangesDialog(self._revision, self._audit.language, self).open()
