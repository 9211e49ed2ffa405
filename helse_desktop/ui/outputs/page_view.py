"""A Markdown output. It is given every picture beforehand, and can load nothing."""

from __future__ import annotations

from collections.abc import Sequence

from PySide6.QtCore import Qt, QUrl
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QTextEdit

from helse_desktop.service.exports.outputs import PICTURE_SCHEME, HtmlPage
from helse_desktop.ui.theme.current import color, theme
from helse_desktop.ui.theme.fonts import mono_font
from helse_desktop.ui.theme.roles import Role

_STYLE = """
table {{ border-collapse: collapse; margin-top: 6px; margin-bottom: 6px; }}
td, th {{ border: 1px solid {border}; padding: 4px 10px; }}
th, pre, code {{ background-color: {fill}; }}
pre, code, kbd {{ font-family: "{mono}"; white-space: pre-wrap; }}
blockquote, small, caption {{ color: {muted}; }}
"""


class PageView(QTextEdit):
    def __init__(self) -> None:
        super().__init__(readOnly=True, tabChangesFocus=True)
        self._html = ""
        self._pictures: dict[str, QImage] = {}
        self.setAccessibleName("Page")
        self.setTextInteractionFlags(self.textInteractionFlags() | Qt.TextInteractionFlag.TextSelectableByKeyboard)
        self.document().setDocumentMargin(14)
        theme().changed.connect(self._lay_out)

    def show_page(self, page: HtmlPage, pictures: Sequence[QImage | None]) -> None:
        self._html, self._pictures = page.html, {}
        for number, picture in enumerate(pictures):
            if picture is None:
                self._html = self._html.replace(f'<img src="{PICTURE_SCHEME}:{number}">', "<small>[picture]</small>")
            else:
                self._pictures[f"{PICTURE_SCHEME}:{number}"] = picture
        self._lay_out()

    def loadResource(self, kind: int, name: QUrl | str) -> QImage:
        # Given no answer, Qt would look for a file of that name.
        blank = QImage(1, 1, QImage.Format.Format_ARGB32)
        blank.fill(Qt.GlobalColor.transparent)
        return self._pictures.get(QUrl(name).toString(), blank)

    def _lay_out(self) -> None:
        colours = {"border": Role.BORDER_STRONG, "fill": Role.HOVER, "muted": Role.MUTED}
        style = _STYLE.format(mono=mono_font().family(), **{name: color(role).name() for name, role in colours.items()})
        self.document().clear()  # It also forgets the last page's pictures.
        self.document().setDefaultStyleSheet(style)
        self.setHtml(self._html)
