"""One step in full: its code and output, and what there is to weigh when it waits for approval."""

from __future__ import annotations

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QSplitter, QWidget

from helse_desktop.model.agent_steps import Answer, Question, Step
from helse_desktop.model.events import Status
from helse_desktop.ui.agents.rows import standing_of
from helse_desktop.ui.audit.finding_row import FindingRow, breakable
from helse_desktop.ui.console.view import Console
from helse_desktop.ui.editor.code_edit import CodeEdit
from helse_desktop.ui.theme.roles import Role
from helse_desktop.ui.theme.syntax import find_lexer
from helse_desktop.ui.widgets.buttons import Button
from helse_desktop.ui.widgets.labels import SMALL, Badge, ElidedLabel, Heading, IconLabel, Label, SectionLabel
from helse_desktop.ui.widgets.layout import STRETCH, Panel, clear_layout, column, row, scrolling
from helse_desktop.ui.widgets.wording import ending_in_words, for_window

# The agent decides when a question appears. A click that was meant for whatever stood here must not approve it.
_SETTLE_MS = 500
_MAX_FINDINGS = 50
_MAX_MESSAGE_LENGTH = 600


class StepView(QWidget):
    answered = Signal(object, object)  # the Step as it was shown, and the Answer
    run_requested = Signal(str)

    def __init__(self) -> None:
        super().__init__()
        self.step: Step | None = None
        self._title = ElidedLabel(bold=True, scale=1.08)
        self._badge = Badge()
        self._about = ElidedLabel(role=Role.MUTED, scale=SMALL, mode=Qt.TextElideMode.ElideMiddle)
        self._message = Label(wrap=True, selectable=True)
        self._stop = Button("Stop", lambda: self._answer(Answer.STOP), icon="stop")
        self._open = Button("Open the run", self._request_run, icon="history")
        first = row(self._title, self._badge, STRETCH, self._stop, self._open)
        first.addStrut(30)  # The heading keeps its height when the buttons come and go.
        heading = Panel(column(first, self._about, self._message, spacing=3, margins=(16, 8, 16, 10)), edge="bottom")

        self.code = CodeEdit("The agent's code")
        self.code.setReadOnly(True)
        self.code.set_wrapping(True)  # Nothing may hide beyond the edge.
        self.output = Console("The step's output")
        panes = QSplitter(Qt.Orientation.Vertical, childrenCollapsible=False, handleWidth=1)
        panes.addWidget(self.code)
        panes.addWidget(self.output)

        self._weighing = column(spacing=8, margins=(14, 12))
        self._deny = Button("Deny", lambda: self._answer(Answer.DENY))
        self._approve = Button("Approve and run", lambda: self._answer(Answer.APPROVE), kind="primary", icon="play")
        facts = scrolling(Panel(column(self._weighing, STRETCH)), "Before it runs")
        buttons = Panel(row(STRETCH, self._deny, self._approve, margins=(14, 10)), edge="top")
        self._question = Panel(column(facts, buttons, spacing=0, grow=facts), "window", edge="left")
        self._question.setFixedWidth(310)
        self._settling = QTimer(self, singleShot=True, interval=_SETTLE_MS)
        self._settling.timeout.connect(lambda: self._approve.setEnabled(True))

        body = Panel(column(panes), "surface")
        main = column(heading, body, spacing=0, grow=body)
        self.setLayout(row(main, self._question, spacing=0, grow=main))

    def show_step(self, step: Step, *, is_open: bool) -> None:
        """`is_open` says that its question has yet to be answered."""
        before, self.step = self.step if self.step and self.step.id == step.id else None, step
        words, _, tone = standing_of(step)
        self._title.setText(step.title)
        self._badge.setText(words)
        self._badge.set_tone(tone)
        self._about.setText(f"{step.tool}  ·  {step.agent}  ·  {step.place}")
        self._message.setText(breakable(ending_in_words(step.message[:_MAX_MESSAGE_LENGTH]), 60))
        self._message.setVisible(bool(step.message) and not is_open)
        self._stop.setVisible(step.status is Status.RUNNING and not step.is_waiting)
        self._open.setVisible(bool(step.run_id and step.code) and step.status is not Status.RUNNING)
        if before is None or before.code != step.code:
            self.code.set_code(step.code)
            self.code.highlighter.set_lexer(find_lexer("", step.language))
        if before is None or before.output != step.output:
            self.output.clear()
            self.output.write(step.output)
        self.code.setVisible(bool(step.code))
        self.output.setVisible(bool(step.output))
        if before is None or before.question != step.question:
            self.code.set_findings(step.question.findings if step.question else ())
            self._show_question(step.question)
        self._question.setVisible(is_open)

    def showEvent(self, event: QShowEvent) -> None:
        self._settle()

    def _show_question(self, question: Question | None) -> None:
        clear_layout(self._weighing)
        if question is None:
            return
        self._settle()
        self._weighing.addWidget(Heading("Before it runs"))
        self._weighing.addWidget(Label(question.terms, Role.MUTED, wrap=True))
        for line in map(for_window, (*question.access, *question.cautions, *question.notices)):
            words = Label(breakable(line), wrap=True)
            line_row = row(words, spacing=6, grow=words)
            line_row.insertWidget(0, IconLabel("warning", Role.WARNING, 15), alignment=Qt.AlignmentFlag.AlignTop)
            self._weighing.addLayout(line_row)
        self._weighing.addSpacing(4)
        self._weighing.addWidget(SectionLabel("Findings"))
        gravest_first = sorted(question.findings, key=lambda finding: -finding.severity.rank)
        for finding in gravest_first[:_MAX_FINDINGS]:
            shown = FindingRow()
            self._weighing.addWidget(shown)
            shown.show_finding(finding, is_new=False)
            shown.show_offer(None)
            shown.activated.connect(lambda line=finding.line: self.code.go_to_line(line))
        more = len(question.findings) - _MAX_FINDINGS
        rest = f"{more:,} more are marked in the code" if more > 0 else question.summary
        self._weighing.addWidget(Label(f"{rest}. The audit is advice, and can miss things.", Role.MUTED, wrap=True))

    def _settle(self) -> None:
        self._approve.setEnabled(False)
        self._settling.start()

    def _answer(self, answer: Answer) -> None:
        self.answered.emit(self.step, answer)

    def _request_run(self) -> None:
        if self.step:
            self.run_requested.emit(self.step.run_id)
