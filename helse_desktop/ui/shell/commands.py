"""What each command in the table of actions does, and when it can be used."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Coroutine
from functools import partial
from typing import TYPE_CHECKING, Any

from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QApplication, QLineEdit, QPlainTextEdit, QWidget

from helse_desktop.base.errors import InputError
from helse_desktop.base.launching import bundle_folder, is_frozen
from helse_desktop.base.version import __version__
from helse_desktop.model.languages import Language
from helse_desktop.ui.editor.document import Document
from helse_desktop.ui.running.controller import Phase
from helse_desktop.ui.shell.actions import MENUS, key_text
from helse_desktop.ui.shell.files_tree import file_icon_name, list_files
from helse_desktop.ui.shell.palette import PaletteEntry, offer
from helse_desktop.ui.shell.top_bar import short_path
from helse_desktop.ui.terminal import HAS_TERMINAL
from helse_desktop.ui.theme.current import Appearance, theme
from helse_desktop.ui.theme.icons import icon
from helse_desktop.ui.widgets import dialogs

if TYPE_CHECKING:
    from helse_desktop.ui.shell.window import MainWindow

_ZOOM_STEP = 0.1
_TEXT_METHODS = {"undo_edit": "undo", "redo_edit": "redo", "cut": "cut", "copy": "copy"}


class Commands:
    def __init__(self, window: MainWindow) -> None:
        self._window = window
        self._controller, self._documents, self._results = window.controller, window.documents, window.results

    def handlers(self) -> dict[str, Callable[[], object]]:
        window, controller, documents, results = self._window, self._controller, self._documents, self._results
        later, here = self._later, self._in_document
        return {
            "new": documents.new,
            "open_file": later(self._open_file),
            "open_project": later(self._open_project),
            "close_project": later(window.projects.open, None),
            "save": here(lambda document: window.tasks.start(documents.save(document))),
            "save_as": here(lambda document: window.tasks.start(documents.save(document, rename=True))),
            "close_tab": lambda: self.close_page(window.tabs.current),
            "rename_tab": lambda: window.tab_menu.rename(window.tabs.current),
            "close_other_tabs": lambda: window.tab_menu.close_others(window.tabs.current),
            "close_all_tabs": window.tab_menu.close_all,
            "list_tabs": window.tab_menu.list_tabs,
            "audit": window.room.toggle_audit,
            "enlarge": window.room.toggle_results,
            "settings": window.pages.open_settings,
            "quit": window.close,
            **{name: partial(_edit_focused_text, method) for name, method in _TEXT_METHODS.items()},
            "paste": self._paste,
            "paste_plain": here(self._paste_exactly),
            "paste_new": lambda: window.pasting.paste_as_new(QGuiApplication.clipboard().text()),
            "find": self._find,
            "replace": here(lambda document: document.find_bar.open(replace=True)),
            "go_to_line": here(lambda document: window.tasks.start(self._go_to_line(document))),
            "comment": here(lambda document: document.edit.toggle_comment()),
            "palette": later(self._palette),
            "quick_open": later(self._quick_open),
            "files": partial(self._open_sidebar, "files"),
            "steps": partial(self._open_sidebar, "steps"),
            "runs": partial(self._open_sidebar, "runs"),
            "workspaces": partial(self._open_sidebar, "workspaces"),
            "new_workspace": window.workspaces.create,
            "save_workflow": window.workspaces.save_as_workflow,
            "agents": window.agents.open,
            "images": window.pages.open_images,
            "sandboxes": window.pages.open_e2b,
            "sidebar": lambda: window.sidebar.toggle(),
            "next_pane": self._next_pane,
            "next_tab": partial(window.tabs.step, 1),
            "previous_tab": partial(window.tabs.step, -1),
            "wrap": lambda: documents.set_wrapping(not documents.wraps),
            "zoom_in": lambda: documents.set_zoom(documents.zoom + _ZOOM_STEP),
            "zoom_out": lambda: documents.set_zoom(documents.zoom - _ZOOM_STEP),
            "zoom_reset": partial(documents.set_zoom, 1),
            **{f"theme_{appearance}": later(self._set_theme, appearance) for appearance in Appearance},
            "run": controller.start,
            "approve": controller.approve,
            "command": window.command_bar.setFocus,
            "shell": window.terminals.open_shell,
            "coding_agent": later(window.terminals.start_agent),
            "other_way": window.terminals.run_the_other_way,
            "run_each": later(window.pages.run_for_each),
            "stop": controller.stop,
            "more_time": lambda: results.panel.give_more_time(),
            "build_on": lambda: window.steps.set_building(not window.steps.builds_on),
            "go_back": later(window.steps.go_back),
            "policy": later(self._edit_policy),
            "check_levels": controller.check_levels,
            "next": partial(self._step, backwards=False),
            "previous": partial(self._step, backwards=True),
            "review": self._review,
            "apply": lambda: results.review.apply_selected() if results.review else None,
            "undo_apply": lambda: results.review.undo() if results.review else None,
            "copy_report": later(results.copy_report),
            "save_output": later(results.save_output),
            "manual": later(window.help.open_manual),
            "keys": later(window.help.open_keys),
            "welcome": window.help.open_welcome,
            "example": later(window.help.open_example),
            "about": later(self._about),
        }

    def enable(self) -> None:
        phase, document = self._controller.phase, self._documents.current
        review, result = self._results.review, self._results.panel.result
        step = self._window.steps.current
        is_editable = document is not None and not document.edit.isReadOnly()
        enabled = {
            "run": document is not None and not phase.is_busy,
            "other_way": document is not None and not phase.is_busy and HAS_TERMINAL,
            "approve": phase in (Phase.NEEDS_APPROVAL, Phase.READY),
            "rename_tab": document is not None and document.can_be_named,
            "stop": phase.is_busy,
            "more_time": phase is Phase.RUNNING and document is not None,
            "review": step is not None or (result is not None and bool(result.changes)),
            "build_on": step is not None,
            "go_back": step is not None and not self._window.steps.is_attempt,
            "apply": review is not None and review.can_apply,
            "undo_apply": review is not None and review.can_undo,
            **dict.fromkeys(("copy_report", "save_output"), result is not None),
            **dict.fromkeys(("close_project", "quick_open"), self._controller.project is not None),
            **dict.fromkeys(
                ("save_as", "save_workflow", "find", "go_to_line", "audit", "enlarge"), document is not None
            ),
            **dict.fromkeys(("save", "replace", "comment", "paste_plain"), is_editable),
        }
        for name, is_enabled in enabled.items():
            self._window.action[name].setEnabled(is_enabled)
        self._window.action["other_way"].setText(self._window.terminals.describe_other_way())

    def close_page(self, page: QWidget | None) -> None:
        if page is not None and self._controller.is_busy(page):
            self._window.tasks.start(self._stop_and_close(page))
        elif page is not None:
            self._close(page)

    async def _stop_and_close(self, page: QWidget) -> None:
        tabs = self._window.tabs
        tabs.select(page)
        question = f"“{tabs.title_of(page)}” is still running. Stop it?"
        detail = "What it has printed and changed so far is kept under Runs."
        if await dialogs.confirm(tabs, question, detail, "Stop and close", danger=True) and page in tabs.pages:
            self._close(page)

    def _close(self, page: QWidget) -> None:
        if isinstance(page, Document):
            self._window.tasks.start(self._documents.close(page))
        else:
            self._window.tabs.remove(page)

    async def grant_secret(self, name: str) -> None:
        from helse_desktop.ui.secrets.form import add_secret

        service, audit = self._window.service, self._controller.preview.audit
        hosts = audit.needs.hosts if audit else ()
        known = (entry.secret for entry in await service.secrets.entries() if entry.secret.name == name)
        if (secret := next(known, None) or await add_secret(self._window, service, name, hosts)) is not None:
            self._controller.add_options({"secret" if secret.hosts else "env_secret": [secret.name]})

    def _later(self, work: Callable[..., Coroutine[Any, Any, object]], *arguments: object) -> Callable[[], object]:
        return lambda: self._window.tasks.start(work(*arguments))

    def _in_document(self, act: Callable[[Document], object]) -> Callable[[], object]:
        return lambda: self._documents.current and act(self._documents.current)

    async def _open_file(self) -> None:
        if path := await dialogs.pick_file(self._window, "Open file", self._controller.project):
            await self._window.projects.open_paths([path])

    async def _open_project(self) -> None:
        if folder := await dialogs.pick_folder(self._window, "Open project", self._controller.project):
            await self._window.projects.open(folder)

    def _paste(self) -> None:
        if self._window.help.is_welcoming and not isinstance(self._window.focusWidget(), QLineEdit):
            self._window.action["paste_new"].trigger()
        else:
            _edit_focused_text("paste")

    def _paste_exactly(self, document: Document) -> None:
        text = QGuiApplication.clipboard().text()
        if not self._window.pasting.paste(document, text, exactly=True):
            document.edit.insert_code(text)

    def _review(self) -> None:
        """The changes of the tab in front if they wait, or else the pending ones."""
        result, step = self._results.panel.result, self._window.steps.current
        self._results.open_review(step.id if step and not (result and result.review.is_open) else None)

    def _find(self) -> None:
        focused, panel = self._window.focusWidget(), self._results.panel
        if focused is not None and self._window.runs.isAncestorOf(focused):
            self._window.runs.focus_search()
        elif focused is not None and panel.isAncestorOf(focused) and panel.console.isVisible():
            panel.open_find()
        elif self._documents.current is not None:
            self._documents.current.find_bar.open()

    async def _go_to_line(self, document: Document) -> None:
        lines = f"From 1 to {document.edit.blockCount():,}."
        if (answer := await dialogs.ask_text(self._window, "Go to line", lines, action="Go")) is None:
            return
        if not (digits := answer.strip().replace(",", "")).isdecimal():
            raise InputError(f'"{answer[:40]}" is not a line number.')
        document.edit.go_to_line(int(digits[:12]))

    async def _palette(self) -> None:
        window, choose = self._window, self._controller.set_options
        usable = [action for name, action in window.action.items() if action.isEnabled() and name != "palette"]
        about_runs = [window.action[command.name] for command in MENUS["&Run"] if command.name]
        run_first = sorted(usable, key=lambda action: action not in about_runs)
        entries = [PaletteEntry(a.text(), a.trigger, a.icon(), key_text(a.shortcut())) for a in run_first]
        for level, probe in self._controller.probes.items():
            hint = "Not available" if not probe.available else "" if level.traits.isolates else "No isolation"
            entries.append(
                PaletteEntry(f"Level: {level.label}", partial(choose, {"level": level}), icon(level.traits.icon), hint)
            )
        for language in (None, *Language) if self._documents.current else ():
            label = f"Language: {language.label if language else 'detect'}"
            entries.append(PaletteEntry(label, partial(choose, {"language": language}), icon("code")))
        for path in window.projects.recent:
            act = self._later(window.projects.open, path)
            entries.append(PaletteEntry(f"Project: {path.name}", act, icon("folder"), short_path(path.parent)))
        await offer(window, "Type the name of an action", entries)

    async def _quick_open(self) -> None:
        if (project := self._controller.project) is None:
            return

        def entry(name: str) -> PaletteEntry:
            return PaletteEntry(
                name, lambda: self._later(self._documents.open, project / name)(), icon(file_icon_name(name))
            )

        await offer(
            self._window, "Type a file's name", [entry(name) for name in await asyncio.to_thread(list_files, project)]
        )

    def _open_sidebar(self, name: str) -> None:
        self._window.sidebar.open(name)
        self._window.sidebar.setFocus()

    def _next_pane(self) -> None:
        window, focused = self._window, self._window.focusWidget()
        stops = [
            (window.question, window.question),
            (window.tabs, window.tabs.current),
            (window.results, window.results.panel.focus_target()),
            (window.command_bar, window.command_bar),
            (window.preflight, window.preflight.approve if window.preflight.approve.isVisible() else window.preflight),
            (window.top, window.top.project),
            (window.sidebar, window.sidebar),
            (window.step_views.strip, window.step_views.strip),
        ]
        stops = [(pane, target) for pane, target in stops if pane.isVisible()]
        now = next((at for at, (pane, _) in enumerate(stops) if focused and pane.isAncestorOf(focused)), -1)
        # A held connection is what a person most likely wants to get to.
        wanted = 0 if window.question.isVisible() and now == 1 else (now + 1) % len(stops)
        if (target := stops[wanted][1]) is not None:
            target.setFocus()

    def _step(self, *, backwards: bool) -> None:
        if self._results.review is not None:
            self._results.review.next_hunk(backwards)
        elif (page := self._window.tabs.current) is not None and hasattr(page, "next_hunk"):
            page.next_hunk(backwards)
        else:
            if self._window.preflight.isHidden():
                self._window.room.toggle_audit()
            self._window.preflight.audit.next_finding(backwards)

    async def _set_theme(self, appearance: Appearance) -> None:
        theme().set_appearance(appearance)
        await self._window.service.settings.save({"theme": appearance.value})

    async def _edit_policy(self) -> None:
        from helse_desktop.ui.running.policy_editor import PolicyEditor, names_to_pick

        controller, document = self._controller, self._documents.current
        names = await names_to_pick(self._window.service)
        editor = PolicyEditor(self._window, controller.preview.settings, document, names)
        if await dialogs.show_dialog(editor):
            if document is not None:
                document.args, document.requirements = editor.args, editor.requirements
            controller.set_options(editor.changes)

    async def _about(self) -> None:
        words = "Run code that an AI wrote: read what it will do, isolate it, and review what it changed.\n\n"
        words += "Helse is under the MIT licence. It uses Qt and PySide6, © The Qt Company, under the LGPL, version 3."
        if is_frozen():
            words += f" The licences of all its parts are in {bundle_folder() / 'licences'}."
        dialog = dialogs.Dialog(self._window, f"Helse Desktop {__version__}", words)
        dialog.add_button("Close", "close", kind="primary")
        await dialogs.show_dialog(dialog)


def _edit_focused_text(method: str) -> None:
    window = QApplication.activeWindow()
    focused = window.focusWidget() if window else None
    is_text = isinstance(focused, QLineEdit | QPlainTextEdit) and (method == "copy" or not focused.isReadOnly())
    if is_text or (focused is not None and focused.inherits("TerminalView") and method in ("copy", "paste")):
        getattr(focused, method)()
