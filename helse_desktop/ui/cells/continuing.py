"""What a tab runs when it builds on earlier code: a follow-up, one cell, or the earlier steps again."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject

from helse_desktop.model.languages import USUAL
from helse_desktop.model.results import RunResult
from helse_desktop.service.exports.cells import CODE
from helse_desktop.service.exports.runs import Plan, Request, Run
from helse_desktop.ui.cells.bar import CellBar
from helse_desktop.ui.editor.document import Document
from helse_desktop.ui.running.controller import Controller
from helse_desktop.ui.running.grants import is_revision
from helse_desktop.ui.running.runner import Runner
from helse_desktop.ui.shell.documents import Documents
from helse_desktop.ui.theme.roles import Tone
from helse_desktop.ui.widgets.notices import Banner
from helse_desktop.ui.widgets.tasks import Tasks

if TYPE_CHECKING:
    from helse_desktop.service.cells import Again

_REMEMBERED_RUNS = 8
_SHOWN_NAMES = 4


@dataclass
class _Tab:
    banner: Banner
    bar: CellBar
    part: str | None = None  # what runs next in place of its whole text, with its lines where they are
    part_follows: bool = False
    again: Again | None = None
    last_cell: str | None = None  # the run that its cells go on from
    alone: str | None = None  # the text that the person chose to run by itself
    said: object = None


class Continuing(QObject):
    def __init__(self, controller: Controller, documents: Documents) -> None:
        super().__init__(documents)
        self._controller = controller
        self._tabs: dict[Document, _Tab] = {}
        self._recent: list[tuple[RunResult, Document]] = []  # Python runs, the newest first
        self._tasks = Tasks(self)
        documents.added.connect(self._watch)
        documents.tabs.removed.connect(lambda page: self._tabs.pop(page, None))
        controller.shapers.append(self._shape)
        controller.changed.connect(self._show)
        controller.runner_added.connect(self._follow)

    def _watch(self, document: Document) -> None:
        tab = self._tabs[document] = _Tab(Banner(), CellBar(document.edit))
        document.add_strip(tab.banner)
        document.add_strip(tab.bar)
        tab.bar.cell_wanted.connect(partial(self._run_cells, document, follows=True))
        tab.bar.restart_wanted.connect(partial(self._run_cells, document, follows=False))
        document.edit.textChanged.connect(partial(self._run_whole, tab))

    def _follow(self, runner: Runner) -> None:
        if isinstance(document := runner.tab, Document):
            runner.run_started.connect(partial(self._started, document))
            runner.run_ended.connect(partial(self._ended, document))

    def _shape(self, document: Document, request: Request) -> Request:
        tab = self._tabs.get(document)
        if tab is None or request.is_command:
            return request
        if tab.part is not None:
            last = tab.last_cell if tab.part_follows else None
            follows = last and self._controller.service.cells.latest(last)
            here, options = document.path and document.path.parent, {**request.options, "language": USUAL}
            one = replace(request, code=tab.part, path=None, name="cell.py", here=here, options=options)
            return replace(one, keeps_variables=True, follows=follows)
        if tab.again is not None:
            return replace(request, keeps_variables=True, after=tab.again.after)
        is_free = request.path is None and tab.alone != request.code
        return replace(request, may_be_followed=True, may_follow=self._candidates(document, request) if is_free else ())

    def _candidates(self, document: Document, request: Request) -> tuple[str, ...]:
        """Never the script's own earlier version, whose variables would hide a line that is now missing."""
        place = str(request.project) if request.project else None
        runs = [
            result.id
            for result, source in self._recent
            if (result.started_in or result.project, result.workspace) == (place, request.workspace)
            and (source is not document or result.follows or not is_revision(result.code, request.code))
        ]
        return tuple(dict.fromkeys(map(self._controller.service.cells.latest, runs))) if runs else ()

    def _run_whole(self, tab: _Tab) -> None:
        tab.part = tab.again = None

    def _run_cells(self, document: Document, *, follows: bool) -> None:
        tab = self._tabs[document]
        cells, index = tab.bar.current()
        cell = cells[index]
        if self._controller.is_busy(document):
            return
        if not follows:
            end = cells[index + 1].line - 2 if index + 1 < len(cells) else None
            tab.part = "\n".join(document.edit.code().split("\n")[:end])
        elif cell.kind == CODE and cell.source.strip():
            tab.part = "\n" * (cell.line - 1) + cell.source
        else:
            tab.bar.go_to_next()
            return
        tab.part_follows = follows
        self._controller.start()

    def _started(self, document: Document, _run: Run) -> None:
        if tab := self._tabs.get(document):
            if tab.part is not None and tab.part_follows:
                tab.bar.go_to_next()
            self._run_whole(tab)

    def _ended(self, document: Document, result: RunResult) -> None:
        has_run = result.exit_code is not None or (result.is_cell and self._controller.service.cells.has_run(result.id))
        if has_run and result.language and result.language.traits.has_cells:
            self._recent = [(result, document), *self._recent][:_REMEMBERED_RUNS]
            if result.is_cell and document in self._tabs:
                self._tabs[document].last_cell = result.id
            if document is self._controller.document:
                self._controller.refresh()

    def _show(self) -> None:
        controller = self._controller
        document, plan = controller.document, controller.preview.plan
        if document is None or (tab := self._tabs.get(document)) is None or not controller.is_current:
            return
        is_busy = controller.is_busy(document)
        gone = controller.service.cells.why_gone(plan) if plan and plan.script.follows and not is_busy else ""
        said = (plan and plan.script.names, gone, is_busy)
        if said == tab.said:
            return
        tab.said = said
        if plan and gone:
            self._offer_again(document, plan, gone)
        elif plan and plan.script.names:
            tab.banner.show_message(
                Tone.INFO, f"This code uses {_named(plan)} from the code that ran before it.", icon="link"
            )
            alone = tab.banner.add_button("Run by itself", partial(self._run_alone, document), kind="ghost")
            go_on = tab.banner.add_button("Continue", controller.start, kind="primary", icon="play")
            for button in (alone, go_on):
                button.setEnabled(not is_busy)
        else:
            tab.banner.hide()

    def _offer_again(self, document: Document, plan: Plan, reason: str) -> None:
        tab = self._tabs[document]
        if tab.part is not None:
            tab.banner.show_message(Tone.WARNING, "The variables of the earlier cells are gone.", f"{reason}.")
            again = partial(self._run_cells, document, follows=False)
            tab.banner.add_button("Run the earlier cells again", again, kind="primary")
            return
        tab.banner.show_message(
            Tone.WARNING, "The earlier variables are gone.", f"{reason}. This code needs {_named(plan)}."
        )
        tab.banner.add_button("Run by itself", partial(self._run_alone, document), kind="ghost")
        tab.banner.add_button(
            "Run the earlier code again", lambda: self._tasks.start(self._run_again(document)), kind="primary"
        )

    def _run_alone(self, document: Document) -> None:
        self._tabs[document].alone = document.edit.code()
        self._controller.refresh()
        self._controller.start()

    async def _run_again(self, document: Document) -> None:
        """The earlier code goes into the tab, above its own, so that what runs is still what it shows."""
        controller = self._controller
        again = await controller.service.cells.again(await controller.service.prepare(controller.request(document)))
        if document is controller.document and document in self._tabs:
            document.options.update({"with": again.packages} if again.packages else {})
            document.edit.replace_code(again.code)
            self._tabs[document].again = again
            controller.refresh()
            controller.start()


def _named(plan: Plan) -> str:
    names = [f"“{name}”" for name in plan.script.names]
    if len(names) > _SHOWN_NAMES:
        names[_SHOWN_NAMES - 1 :] = [f"{len(names) - _SHOWN_NAMES + 1} more names"]
    return " and ".join(filter(None, (", ".join(names[:-1]), *names[-1:])))
