"""The column that is read before a run: the audit, what the code can reach, and the approval."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import QEvent, QObject, QSize, Qt, Signal
from PySide6.QtWidgets import QLayout, QScrollArea, QSizePolicy, QWidget

from helse_desktop.base.text import shorten
from helse_desktop.model.levels import AUTO_LEVELS, UNISOLATED
from helse_desktop.model.policy import Level
from helse_desktop.service.exports.dockerfiles import DockerfileError
from helse_desktop.service.exports.runs import ImageAction, Plan
from helse_desktop.service.exports.settings import Settings
from helse_desktop.ui.audit.finding_row import breakable
from helse_desktop.ui.audit.panel import AuditPanel
from helse_desktop.ui.packages.facts import PackageFactsList
from helse_desktop.ui.running.controller import Controller, Phase
from helse_desktop.ui.running.preview import Reach, RunPreview, reach_of
from helse_desktop.ui.theme.roles import Role, Tone
from helse_desktop.ui.widgets.buttons import Button, IconButton
from helse_desktop.ui.widgets.labels import SMALL, ElidedLabel, IconLabel, Label, SectionLabel
from helse_desktop.ui.widgets.layout import STRETCH, Panel, clear_layout, column, row
from helse_desktop.ui.widgets.plain import restyle
from helse_desktop.ui.widgets.tasks import Tasks
from helse_desktop.ui.widgets.wording import for_window

_SAID = ("filesystem", "network")  # by the rows that Host always gets


class Preflight(Panel):
    location_requested = Signal(Path, int)
    key_requested = Signal()  # for E2B

    def __init__(self, controller: Controller, approve_keys: str) -> None:
        super().__init__(kind="window")
        self._controller = controller
        self._tasks = Tasks(self)
        self._preview: RunPreview | None = None
        self._drawn: object = None
        self.has_warning = False  # that should stay in view, such as access that has been granted
        self.has_news = False  # to read before a run
        self.audit = AuditPanel()
        self.audit.setMinimumHeight(150)
        self._rows = column(spacing=7, margins=(14, 12))
        self._prompt = Label(bold=True, wrap=True)
        self.approve = Button("Approve and run", controller.approve, kind="primary", icon="shield-check")
        self.approve.setSizePolicy(QSizePolicy.Policy.MinimumExpanding, QSizePolicy.Policy.Fixed)
        keys = ElidedLabel(approve_keys, Role.MUTED, scale=0.88)
        approving = row(self.approve, keys, spacing=10)
        self._approval = Panel(column(self._prompt, approving, margins=(14, 10)), edge="top")
        self.packages = PackageFactsList(controller.service, (14, 12, 14, 0))
        reach = _Fitted(Panel(column(self.packages, self._rows, spacing=0)), "What the code can reach")
        self.access = Panel(column(reach), edge="top")
        self.access.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Maximum)
        self.setLayout(column(self.audit, self.access, self._approval, spacing=0, grow=self.audit))
        self.setMinimumWidth(280)
        self.setFocusProxy(reach)
        controller.changed.connect(self._show_state)
        self._show_state()

    def _show_state(self) -> None:
        controller, preview = self._controller, self._controller.preview
        if preview is not self._preview:
            self._preview = preview
            self._show_audit(preview)
        document = controller.document
        ran = (document.last_run or document.past_run) if document and not controller.phase.is_busy else None
        unforeseen = ran.unforeseen if ran and preview.plan and ran.code == preview.plan.script.code else ()
        self.audit.show_unforeseen(unforeseen)
        audit, plan = preview.audit, preview.plan
        is_elsewhere = plan is not None and plan.project not in (None, controller.project)
        is_surprise = bool(unforeseen) and not (document and document.is_command)  # Nobody can foresee `make`.
        is_open = replace(preview.policy, packages=()).widened_access()  # A package opens nothing once it is installed.
        self.has_warning = any((is_surprise, is_elsewhere, is_open, preview.problem, preview.settings.untrusted))
        has_findings = audit is not None and bool(audit.findings or audit.needs.packages or not audit.analysed)
        has_caveats = plan is not None and any((*_caveats(plan), *plan.probe.not_enforced, *plan.policy.packages))
        self.has_news = has_findings or has_caveats or preview.revision is not None
        self._show_access(preview)
        self.packages.show_plan(preview.plan if controller.phase is Phase.NEEDS_APPROVAL else None)
        self._prompt.setText(controller.prompt)
        self._prompt.setVisible(bool(controller.prompt))
        restyle(self._approval, tone=Tone.WARNING.value if controller.prompt else "")
        self._approval.setVisible(controller.phase is Phase.NEEDS_APPROVAL)

    def _show_audit(self, preview: RunPreview) -> None:
        if preview.audit is not None:
            lacks = preview.plan.lacks if preview.plan else ()
            self.audit.show_audit(preview.audit, preview.policy, preview.revision, lacks)
        elif preview.problem is not None:
            self.audit.show_problem(for_window(str(preview.problem)))
        elif self._controller.is_current:
            self.audit.show_empty()
        else:
            self.audit.show_busy()

    def _show_access(self, preview: RunPreview) -> None:
        plan, settings = preview.plan, preview.settings
        project = plan.project if plan else self._controller.project
        reach = reach_of(preview.policy_with_open_hosts, has_project=project is not None, chosen=settings)
        if project is not None and project != self._controller.project:
            reach.insert(0, Reach("folder-open", f"Another project: {project}", Role.WARNING))
        if plan is not None and plan.base is not None and (step := plan.base.step) is not None:
            name = self._controller.name_of_step(step.id)
            reach.insert(0, Reach("steps", f"The pending changes of {name}: {shorten(step.title, 60)}", Role.ACCENT))
        caveats = list(_caveats(plan)) if plan else []
        probe = plan.probe if plan and not plan.probe.available else None
        drawn = (
            reach,
            caveats,
            probe,
            settings.untrusted,
            settings.project_digest,
            preview.policy.level,
            project,
            preview.problem,
            len(self._controller.probes),
        )
        if drawn == self._drawn:
            return
        self._drawn = drawn
        clear_layout(self._rows)
        if settings.untrusted and project is not None:
            self._rows.addWidget(self._trust_card(project, settings))
        if isinstance(error := preview.problem, DockerfileError):
            go_there = Button("Open it", lambda: self.location_requested.emit(error.path, error.line or 1))
            self._rows.addWidget(
                _card(Tone.DANGER, f"{error.path.name} cannot be used", for_window(error.problem), go_there)
            )
        if plan is not None and probe is not None:
            self._rows.addWidget(self._unavailable_card(plan))
            return
        if not preview.policy.level.traits.isolates:
            self._rows.addWidget(_card(Tone.DANGER, "No isolation", "The code can do anything that you can."))
        self._add_section("Can reach", reach)
        if plan is not None and plan.policy.level.traits.is_remote and (plan.workspace or plan.staged_project):
            see = Button("See what is uploaded", lambda: self._show_upload(plan), icon="upload", small=True)
            self._rows.addLayout(row(see, STRETCH))
        if plan is not None and preview.policy.level.traits.isolates:
            self._add_section(
                "Not enforced", [Reach("shield-off", words, Role.WARNING) for words in plan.probe.not_enforced.values()]
            )
        self._add_section("Also", caveats)

    def _show_upload(self, plan: Plan) -> None:
        from helse_desktop.ui.e2b.upload import show_upload

        self._tasks.start(show_upload(self, self._controller.service, plan))

    def _add_section(self, title: str, rows: list[Reach]) -> None:
        if rows:
            self._rows.addSpacing(4 if self._rows.count() else 0)
            self._rows.addWidget(SectionLabel(title))
        for reach in rows:
            self._rows.addLayout(line := reach_line(reach))
            if reach.without is not None:
                withdraw = partial(self._controller.set_options, dict([reach.without]), for_tab=True)
                line.addWidget(remove := IconButton("close", f"Remove: {reach.words}", withdraw))
                remove.setProperty("closes", True)
                remove.setFixedSize(24, 20)
                remove.setIconSize(QSize(14, 14))
                line.setAlignment(remove, Qt.AlignmentFlag.AlignTop)

    def _unavailable_card(self, plan: Plan) -> QWidget:
        controller, level = self._controller, plan.policy.level
        buttons = [Button("Check again", controller.check_levels, icon="refresh")]
        if level.traits.is_remote:
            buttons.insert(0, Button("Enter a key…", self.key_requested.emit))
        host = controller.probes.get(UNISOLATED)
        if level is Level.AUTO and (host is None or host.available):
            choose_host = partial(controller.set_options, {"level": UNISOLATED.value})
            buttons.append(Button(f"Use {UNISOLATED.label}", choose_host, tooltip="No isolation"))
        title = "No isolated level works here" if level is Level.AUTO else f"{level.label} is not available"
        local = [probe for probe in controller.probes.values() if probe.level in AUTO_LEVELS]
        reasons = column(spacing=3)
        for probe in (local if level is Level.AUTO else []) or [plan.probe]:
            if probe is not plan.probe:
                reasons.addSpacing(4)
                reasons.addWidget(Label(probe.level.label, bold=True, scale=SMALL))
            reasons.addWidget(Label(probe.summary, wrap=True, selectable=True, scale=SMALL))
            reasons.addWidget(Label(for_window(probe.fix), Role.MUTED, wrap=True, selectable=True, scale=SMALL))
        return _card(Tone.WARNING, title, reasons, *buttons)

    def _trust_card(self, project: Path, settings: Settings) -> QWidget:
        async def trust() -> None:
            try:
                await self._controller.service.settings.trust_project(project, settings.project_digest)
            finally:
                self._controller.refresh()

        lines = "\n".join(f"•  {line}" for line in settings.untrusted)
        button = Button("Trust these settings", lambda: self._tasks.start(trust()))
        return _card(
            Tone.INFO,
            "This project asks for more access",
            f"Helse ignores these lines of its .env until you trust them:\n{lines}",
            button,
        )


def _caveats(plan: Plan) -> Iterable[Reach]:
    if plan.upload is not None:
        yield Reach("upload", plan.upload.summary, Role.WARNING)
    if plan.image is not None and plan.image.action is not ImageAction.NONE:
        yield Reach("build", plan.image.summary, Role.WARNING)
    if not plan.policy.level.traits.isolates:
        yield from (Reach("shield-off", words) for key, words in plan.probe.not_enforced.items() if key not in _SAID)
    yield from (Reach("warning", caution, Role.WARNING) for caution in map(for_window, plan.probe.cautions))
    on_trust_card = plan.settings.notices if plan.settings.untrusted else ()
    shorter = {lack.notice: lack.problem for lack in plan.lacks if lack.remedies}  # Buttons stand for their flags.
    yield from (
        Reach("info", for_window(shorter.get(notice, notice))) for notice in plan.notices if notice not in on_trust_card
    )


def reach_line(reach: Reach) -> QLayout:
    words = Label(breakable(reach.words), Role.MUTED if reach.icon == "info" else Role.TEXT, wrap=True, scale=0.96)
    line = row(icon := IconLabel(reach.icon, reach.role, 15), words, grow=words)
    line.setAlignment(icon, Qt.AlignmentFlag.AlignTop)
    return line


def _card(tone: Tone, title: str, detail: str | QLayout, *buttons: Button) -> QWidget:
    heading = Label(title, bold=True, wrap=True)
    top = row(IconLabel(tone.icon_name, tone.role), heading, grow=heading)
    words = Label(detail, wrap=True, selectable=True, scale=SMALL) if isinstance(detail, str) else detail
    body = column(top, words, spacing=6, margins=(12, 10))
    if buttons:
        body.addLayout(row(*buttons, STRETCH, spacing=6, margins=(0, 4, 0, 0)))
    card = Panel(body)
    restyle(card, tone=tone.value, banner="rounded")
    return card


class _Fitted(QScrollArea):
    """As tall as its content, and scrolling only when the window is too short for that."""

    def __init__(self, content: QWidget, name: str) -> None:
        super().__init__(widgetResizable=True)
        self._content = content
        self.setAccessibleName(name)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setWidget(content)
        content.setAutoFillBackground(False)

    def sizeHint(self) -> QSize:
        return QSize(0, max(0, self._content.heightForWidth(self.viewport().width())))

    def minimumSizeHint(self) -> QSize:
        return QSize(0, 60)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() in (QEvent.Type.LayoutRequest, QEvent.Type.Resize):
            self.updateGeometry()
        return super().eventFilter(watched, event)
