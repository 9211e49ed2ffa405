"""A run's report as a file, with its figures in a folder beside it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

from helse_desktop.base.disk import replace_users_file
from helse_desktop.base.errors import HelseError
from helse_desktop.files.outputs.reading import without_repeats
from helse_desktop.files.outputs.saving import check_destination, save_all
from helse_desktop.model.artifact import Artifact


def figures_among(artifacts: Sequence[Artifact]) -> list[Artifact]:
    return [each for each in without_repeats(artifacts) if each.media_type.startswith(("image/", "text/html"))]


def save_report(markdown: str, artifacts: Sequence[Artifact], path: Path) -> tuple[str, list[Path]]:
    """Blocks. Returns the text as it was written, and where each figure is. No figure replaces another file."""
    figures, folder = figures_among(artifacts), path.with_name(f"{path.stem}-figures")
    is_stream = path.exists() and not path.is_file() and not path.is_dir()  # such as /dev/stdout
    saved: list[Path] = []
    if figures and path.parent.is_dir() and not path.is_dir() and not is_stream:
        check_destination(folder)
        saved = save_all(figures, folder)
        links = (_link(figure, file.relative_to(path.parent)) for figure, file in zip(figures, saved, strict=True))
        markdown += "\n## Figures\n\n" + "\n\n".join(links) + "\n"
    try:
        if is_stream:
            path.write_bytes(markdown.encode())
        else:
            replace_users_file(path.resolve(), markdown.encode())
    except OSError as error:
        raise HelseError(f"The report cannot be written to {path}: {error.strerror}.") from error
    return markdown, saved


def _link(figure: Artifact, relative: Path) -> str:
    """The code chose the name, so nothing in it may become markup."""
    caption = re.sub(r"[^\w. -]", " ", relative.name)
    mark = "!" if figure.media_type.startswith("image/") else ""
    return f"{mark}[{caption}]({quote(relative.as_posix(), errors='replace')})"
